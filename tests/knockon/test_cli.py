import subprocess
import sys

import pandas as pd

from knockon.cli.terminal import show_json, show_table


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "knockon", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "cypher" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "dgl", "pandas", "sklearn", "numba", "celery", "neo4j"}


def test_a_name_is_neither_markup_nor_a_terminal_command(capsys):
    show_table([{"name": "[bold]Acme[/oops] \x1b[2J"}])
    assert "[bold]Acme[/oops] \ufffd[2J" in capsys.readouterr().out


def test_json_has_null_for_what_is_missing(capsys):
    show_json(pd.DataFrame({"pd": [float("nan")], "date": [pd.NaT], "day": [pd.Timestamp("2020")]}))
    assert (
        "".join(capsys.readouterr().out.split()) == '[{"pd":null,"date":null,"day":"2020-01-01"}]'
    )


def test_quick_commands_import_no_model_and_no_compiler():
    operations = ["contagion.orders", "score.orders", "data.overview", "governance.registry"]
    modules = ["contagion.rules", "modelling.explain.story", "cli.model_output", "analysis"]
    modules += [f"workers.operations.{name}" for name in operations]
    code = f"import sys, {', '.join(f'knockon.{name}' for name in modules)}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "knockon.analysis" in imported
    heavy = {"lightgbm", "matplotlib", "numba", "scipy.sparse", "scipy.stats", "sklearn", "torch"}
    assert not heavy.intersection(imported)
