"""Two stress tests side by side."""

from typing import Any

import pandas as pd

from knockon.contagion.result import Result

FIGURES = [
    *("direct_loss", "knock_on_loss", "lenders_knock_on_loss"),
    *("direct_failures", "knock_on_failures"),
]
_SIDES = ("first", "second")


def compare(first: Result, second: Result) -> Result:
    """The table `entities` has those that either test hits, the largest `change` first.

    A `change` is the second less the first. Losses of different things, or in different units,
    have none.
    """
    summaries = first.summary, second.summary
    incomparable = _incomparable(*summaries)
    figures = [_figure(key, *summaries, in_like_terms=not incomparable) for key in FIGURES]
    other_data = any(first.summary.get(key) != second.summary.get(key) for key in _OF_THE_DATA)
    cautions = [incomparable, other_data and _other_data(*summaries)]
    summary = {"figures": figures, "cautions": [said for said in cautions if said]}
    return Result({"entities": _entities(first.main, second.main, not incomparable)}, summary)


_OF_THE_DATA = ("revision", "as_of")


def _incomparable(first: dict[str, Any], second: dict[str, Any]) -> str | None:
    if (first["measure"] == "output") != (second["measure"] == "output"):
        return (
            f"The first counts lost {first['measure']} and the second lost {second['measure']}, so"
            " their losses cannot be subtracted."
        )
    units = first.get("unit"), second.get("unit")
    if all(units) and units[0] != units[1]:
        return f"The first is in {units[0]} and the second in {units[1]}."
    return None


def _other_data(*summaries: dict[str, Any]) -> str:
    first, second = (
        f"revision {each['revision']}" + (f" as of {each['as_of']}" if each.get("as_of") else "")
        for each in summaries
    )
    return f"The first saw {first}, and the second {second}. The data may explain some differences."


def _figure(
    key: str, first: dict[str, Any], second: dict[str, Any], *, in_like_terms: bool
) -> dict[str, Any]:
    """Lost output says nothing of what lenders lose."""
    one, other = (
        None if key.startswith("lenders") and each["measure"] == "output" else each.get(key)
        for each in (first, second)
    )
    subtracts = None not in (one, other) and (in_like_terms or key.endswith("failures"))
    change = second[key] - first[key] if subtracts else None
    return {"figure": key, "first": one, "second": other, "change": change}


def _entities(first: pd.DataFrame, second: pd.DataFrame, subtracts: bool) -> pd.DataFrame:
    """A firm that one test does not have is missing there, not unharmed."""
    one, other = (_outcomes(rows, side) for rows, side in zip((first, second), _SIDES, strict=True))
    both = one.join(other, how="outer")
    both = both[both.filter(regex="^(loss|fails)_").astype(float).gt(0).any(axis="columns")]
    losses = both[["loss_first", "loss_second"]]
    change = (both["loss_second"] - both["loss_first"]) * (1 if subtracts else float("nan"))
    table = pd.concat(
        [
            both["name_second"].fillna(both["name_first"]).rename("name"),
            losses,
            change.rename("change"),
            both[["fails_first", "fails_second"]],
        ],
        axis="columns",
    )
    order = change.abs().fillna(losses.max(axis="columns"))
    return table.loc[order.sort_values(ascending=False, kind="stable").index].reset_index()


def _outcomes(entities: pd.DataFrame, side: str) -> pd.DataFrame:
    rows = entities.set_index("id").reindex(
        columns=["name", "direct_loss", "knock_on_loss", "round"]
    )
    outcomes = {
        "name": rows["name"].astype("str"),
        "loss": rows["direct_loss"] + rows["knock_on_loss"],
        "fails": rows["round"].notna().astype("boolean"),
    }
    return pd.DataFrame(outcomes).add_suffix(f"_{side}")
