"""Checking a GPU before relying on it."""

import atexit
import gc
from typing import Annotated, Any

from typer import Exit, Option

from knockon.cli.options import Json
from knockon.cli.terminal import say, show, show_json, show_table
from knockon.portfolio.errors import Unavailable

FIRMS, EPOCHS = 2500, 30


def check_gpu(
    device: Annotated[
        str, Option(help="cuda or cuda:N. With cpu, the CPU is compared with itself.")
    ] = "cuda",
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="NAME", help="Only this torch model, or `imputer`. Repeatable."),
    ] = None,
    firms: Annotated[
        int, Option(min=300, max=1_000_000, help="The size of the synthetic economy.")
    ] = FIRMS,
    epochs: Annotated[int, Option(min=1, help="The most epochs of each fit.")] = EPOCHS,
    as_json: Json = False,
) -> None:
    """Check and time the torch models and the imputer on a GPU against the CPU."""
    atexit.unregister(gc.freeze)  # else torch's compiler lists all of its objects as leaks
    try:
        report = _checked(device, models or [], firms, epochs)
    except Unavailable as error:
        if as_json:
            show_json({"passed": False, "fault": str(error), "checks": []})
        raise
    checks = report["checks"]
    if as_json:
        show_json(report)
    else:
        title = "{name} ({device}) against {cpu_threads} CPU threads, on {firms:,} synthetic firms"
        show_table([_row(check) for check in checks], title.format_map(report))
        show(f"{sum(check['passed'] for check in checks)} of {len(checks)} checks passed.")
    for check in checks:
        for fault in check["faults"]:
            say(f"Failed: {_title(check)}: {fault}")
    if not report["passed"]:
        raise Exit(1)


def _checked(wanted: str, models: list[str], firms: int, epochs: int) -> dict[str, Any]:
    import torch

    from knockon.tabular.device import resolve_device

    device = resolve_device("cuda" if wanted == "auto" else wanted)

    from knockon.modelling.device_check import DeviceCheck

    check, checks = DeviceCheck(device, firms, epochs, models), []
    for name in check.models:
        say(f"Checking {name}")
        checks += [outcome.summary() for outcome in check.outcomes(name)]
    return {
        "passed": all(each["passed"] for each in checks),
        "device": device,
        "name": "The CPU" if device == "cpu" else torch.cuda.get_device_name(device),
        "torch": torch.__version__,
        "cpu_threads": torch.get_num_threads(),
        "firms": firms,
        "epochs": epochs,
        "checks": checks,
    }


def _row(check: dict[str, Any]) -> dict[str, Any]:
    row = {"model": _title(check), "passed": check["passed"], "PD differs": check["pd_difference"]}
    for work in ("fit", "predict"):
        seconds = check.get(f"{work}_seconds", {})
        row[f"{work}, CPU s"] = seconds.get("cpu")
        row[f"{work}, device s"] = seconds.get("device")
        row[f"{work} ratio"] = seconds.get("ratio")
    steps = check.get("steps")
    return row | {"steps": steps and "{cpu} / {device}".format_map(steps)}


def _title(check: dict[str, Any]) -> str:
    return ", ".join(filter(None, (check["model"], check["variant"])))
