"""The three front doors offer each operation of the table, with the same options and defaults."""

import inspect
from datetime import date
from typing import get_type_hints

import pandas as pd
import pytest
import typer
from typer.main import get_command
from typer.testing import CliRunner

import knockon
from knockon.api.routing import STORES_NOTHING
from knockon.api.server import application
from knockon.api.settings import ApiSettings
from knockon.cli.app import app
from knockon.cli.options import command
from knockon.workers.operations import table
from knockon.workers.operations.options import Flag, Options, option
from knockon.workers.operations.table import Absent, JobOperation, Operation

OPERATIONS = [value for value in vars(table).values() if isinstance(value, Operation)]
CALLED_OTHERWISE = {
    ("python", "paths"): {"firm": "id"},
    ("http", "load"): {"map": "columns", "kind": "kinds", "read": "read_as"},
}
REQUIRED = "required"

every_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=lambda each: each.name)


@pytest.fixture(scope="module")
def openapi():
    return application(None, ApiSettings(write_token="w" * 40))._app.openapi()


def assert_level(door, operation, offered):
    """`offered` has each parameter's default, where anything empty stands for None."""
    names = CALLED_OTHERWISE.get((door, operation.name), {})
    offered = {names.get(name, name): default or None for name, default in offered.items()}
    declared = {
        name: REQUIRED if field.is_required() else field.default or None
        for name, field in operation.options.model_fields.items()
    }
    assert declared.items() <= offered.items()
    return offered.keys() - declared.keys()


@every_operation
def test_the_command_has_each_option(operation):
    if isinstance(operation.command, Absent):
        assert operation.name.replace("_", "-") not in get_command(app).commands
        return
    found = get_command(app)
    for word in (operation.command or operation.name).split():
        found = found.commands[word]
    offered = {each.name: REQUIRED if each.required else each.default for each in found.params}
    own = assert_level("command", operation, offered)
    assert own <= {"portfolio", "path", "out", "report", "as_json"} | {
        *("columns", "encoding", "decimal", "date_order", "tables", "queries")
    }
    assert found.help == operation.help


@every_operation
def test_the_function_has_each_option(operation):
    function = getattr(knockon, operation.name)
    parameters = inspect.signature(function).parameters
    offered = {
        name: REQUIRED if each.default is each.empty else each.default
        for name, each in parameters.items()
    }
    assert assert_level("python", operation, offered) <= {"portfolio", "source"}
    assert function.__doc__.startswith(operation.help)
    for name, field in operation.options.model_fields.items():
        assert field.description
        assert Flag.of(field).positional or f"{name}: {field.description}" in function.__doc__


@every_operation
def test_the_route_has_each_option(operation, openapi):
    routes = [route for methods in openapi["paths"].values() for route in methods.values()]
    if isinstance(operation.route, Absent):
        assert operation.name not in {route["operationId"] for route in routes}
        return
    method, path = operation.route.split()
    route = openapi["paths"]["/v1/portfolios/{portfolio}" + path][method.lower()]
    offered = {each["name"]: each["required"] and REQUIRED for each in route["parameters"]}
    for content in route.get("requestBody", {}).get("content", {}).values():
        body = openapi["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]
        offered |= {name: each.get("default") for name, each in body["properties"].items()}
        offered |= dict.fromkeys(body.get("required", ()), REQUIRED)
    own = assert_level("http", operation, offered)
    safe_to_repeat = method != "POST" or operation in (table.PROPOSE, table.REJECT)
    assert own - {"files", "offset", "limit", "format", "wait"} == {"portfolio"} | (
        set() if safe_to_repeat else {"idempotency-key"}
    )
    assert operation.read_only == (method == "GET" or STORES_NOTHING.items() <= route.items())


@pytest.mark.parametrize(
    "operation",
    [each for each in OPERATIONS if isinstance(each, JobOperation)],
    ids=lambda each: each.name,
)
def test_a_job_is_ordered_from_its_own_options(operation):
    _, options, *_ = get_type_hints(operation.ordered_by()).values()
    assert issubclass(operation.options, options)


def test_dir_lists_the_public_names():
    assert {each.name for each in OPERATIONS} < set(dir(knockon)) == set(knockon.__all__)


def test_one_line_makes_a_flag():
    class Example(Options, frozen=True):
        firm: str = option(..., "The firm.", "ID")
        max_hops: int = option(2, "How far.", ge=1, le=6)
        regions: tuple[str, ...] = option((), "Where.", "--region")
        values: dict[str, str] = option({}, "What.")
        day: date | None = option(None, "When.")

    example, got = typer.Typer(), []

    @example.command()
    @command
    def take(options: Example) -> None:
        got.append(options)

    typed = "a --region N --region S --values x=1=2 --day 2024-02-29"
    assert CliRunner().invoke(example, typed).exit_code == 0
    assert got == [
        Example(firm="a", regions=("N", "S"), values={"x": "1=2"}, day=date(2024, 2, 29))
    ]
    assert CliRunner().invoke(example, "a --max-hops 7").exit_code == 2


def test_a_table_is_rows_or_a_frame_and_text_is_never_a_file():
    frame = pd.DataFrame({"id": ["a"], "share": [1.0]})
    assert table.STRESS.options.of(shock=frame).shock is frame
    assert table.STRESS.options.of(shock=frame.to_dict("records")).shock[0].share == 1
    with pytest.raises(knockon.InputError, match="valid list"):
        table.STRESS.options.of(shock="shock.csv")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: knockon.override("a", grade="B"), "'reason' is required"),
        (lambda: knockon.override("a", reason="why"), "either --grade or --withdraw"),
        (lambda: knockon.evaluate(episodes=True, walk_forward=True), "Choose one"),
        (lambda: knockon.evaluate(shots=5), "belong to --episodes"),
        (lambda: knockon.train(model="forest"), "no model 'forest'"),
        (lambda: knockon.tables("book", as_of="01.04.2021"), "as_of='01.04.2021'"),
        (lambda: knockon.features("book", as_of=20210401), "as_of=20210401"),
        (lambda: knockon.train(base_rate="200%"), "such as 0.02 or 2%"),
    ],
)
def test_faulty_options_are_refused_before_any_service_starts(call, message, monkeypatch):
    monkeypatch.delattr("knockon.services.stack.Stack")
    with pytest.raises(knockon.InputError, match=message):
        call()


def test_python_takes_what_the_help_describes():
    options = table.TRAIN.options.of(base_rate="2%", exclude="revenue")
    assert (options.base_rate, options.exclude) == (0.02, ("revenue",))
