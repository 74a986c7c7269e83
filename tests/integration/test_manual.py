"""The manual's commands and queries, run as a reader would type them, on generated data.

The tutorial is followed to the letter, and must print what it shows. Each other page starts from
the example portfolio, and a command that several pages show runs once.
"""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from knockon.graphstore.query import read_only
from tests.test_docs import (
    MANUAL,
    ROOT,
    blocks,
    commands,
    commands_in,
    options_of,
    parse,
    resolve,
    title,
    tokens,
)
from tests.transactions import payments

PORTFOLIO = "book"
TUTORIAL = ROOT / "docs/tutorial.md"
GUIDES = [ROOT / f"docs/{name}.md" for name in ("provisions", "remedies", "scenarios", "suppliers")]
"""Like the tutorial, they bring their own files. Their subjects' tests follow them."""
EXAMPLE = ROOT / "docs/methods/synthetic-economy.md"
NEEDS_PUBLIC_DATA = ROOT / "docs/benchmarks.md"
COOKBOOK = ROOT / "docs/cypher.md"
"""Its queries are run by test_main_job.py."""

NOT_RUN = {"serve", "worker", "up", "down", "demo", "jobs cancel", "undo", "enrich", "check-gpu"}
"""They never end, stop or start the shared services, or need a job's id, a revision's number, a
register's files or a GPU. `demo` is too slow."""
NAMED_BY_A_PATH = {"run", "load", "restore"}
CHEAP = {"--budget": "1", "--seeds": "1", "--rows": "100"}
NETWORKS = {"maml", "protonet", "ametaw", "hgnn-ebp", "tgcn"}


class Reader:
    """Types the manual's commands into a store that other tests share."""

    def __init__(self, knockon):
        self.knockon, self.typed = knockon, set()
        self.others = self.portfolios()

    def portfolios(self):
        return {row["name"] for row in self.knockon.json("portfolios")}

    def follow(self, page):
        for program, *arguments in commands(page):
            if program == "knockon" and tuple(arguments) not in self.typed:
                self.typed.add(tuple(arguments))
                self.type(arguments)

    def type(self, arguments):
        command, names, _ = resolve(arguments)
        # An example's address names a server that is not ours to reach.
        if " ".join(names) in NOT_RUN or any("://" in word for word in arguments):
            return
        given = parse(arguments)
        extra = self.extra_options(names[0], given, options_of(command))
        added = [word for option in extra for word in option]
        done = self.knockon.run(*arguments, *added)
        assert done.returncode == 0, f"{shlex.join(done.args)}\n{done.stderr}"
        for written in filter(None, (given.get("out"), given.get("report"))):
            assert Path(written).exists(), shlex.join(done.args)

    def extra_options(self, name, given, takes):
        """Those that keep a command cheap, and away from other tests' portfolios."""
        yield from ((option, value) for option, value in CHEAP.items() if option in takes)
        if given.get("model") in NETWORKS and "--set" in takes:
            yield "--set", "epochs=2"
        if given.get("model") == "ametaw" and "--set" in takes:
            yield "--set", "width=8"
        if name == "impute":
            yield "--around", "F000199", "--hops", "1"
        if "--portfolio" in takes and not given["portfolio"] and name not in NAMED_BY_A_PATH:
            yield "--portfolio", PORTFOLIO
        if given.get("new_name") in self.others:
            yield "--as", f"{given['new_name']}-of-the-manual"


def write_the_readers_files():
    """What the manual takes the reader to have, beside `book/`."""
    statements, events = pd.read_csv("book/statements.csv"), pd.read_csv("book/events.csv")
    newest = statements[statements["id"].str.startswith("F")].groupby("id").tail(1)
    failed = newest["id"].isin(events.loc[events["type"] == "default", "id"]).astype(int)
    flat = newest[["id", "date", "total_assets", "total_liabilities", "cash"]].assign(label=failed)
    current = newest[newest["date"] == newest["date"].max()]
    transactions = payments(count=800)[0]["transactions"]
    tables = {
        "yearly.csv": flat.rename(columns={"id": "Firm", "date": "Year", "label": "Failed"}),
        "cases.csv": current[["id"]].head(6).assign(label=[1, 0] * 3),
        "q3/statements.csv": current.drop(columns="available").assign(date="2025-09-30"),
        "payments/transactions.csv": transactions[:-50],
        "today/transactions.csv": transactions[-50:].drop(columns="label"),
    }
    for name, table in tables.items():
        Path(name).parent.mkdir(exist_ok=True)
        table.to_csv(name, index=False)
    sheet = flat.drop(columns="date").rename(columns={"id": "Firm No", "label": "Bust"})
    sheet.to_excel("firms.xlsx", index=False)
    (shock,) = blocks(ROOT / "docs/contagion.md", "csv")
    Path("shock.csv").write_text(shock)


@pytest.fixture(scope="module")
def reader(knockon, tmp_path_factory):
    reader = Reader(knockon)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("manual"))
        reader.follow(EXAMPLE)
        write_the_readers_files()
        yield reader
    for name in reader.portfolios() - reader.others:
        knockon("portfolios", "delete", name, "--yes")


def has_examples(page):
    typed = any(words[0] == "knockon" for words in commands(page))
    return typed and page not in (TUTORIAL, *GUIDES, NEEDS_PUBLIC_DATA)


@pytest.mark.parametrize("page", list(filter(has_examples, MANUAL)), ids=title)
def test_the_examples_run(reader, store, page):
    reader.follow(page)
    for query in blocks(page, "cypher") if page != COOKBOOK else []:
        assert read_only(store, query, {"portfolio": PORTFOLIO}).rows, query


def is_printed(line, output):
    """Whatever the spacing, and with anything in place of an ellipsis."""
    pattern = r"\s+".join(".*" if word == "…" else re.escape(word) for word in line.split())
    return re.search(rf"^\s*{pattern}\s*$", output, re.MULTILINE)


def follow_to_the_letter(page, knockon):
    """Write a guide's files here, run its commands, and find in their output what it shows."""
    named, output = [], ""
    for token in tokens(page):
        named += [span.content for span in token.children or [] if span.type == "code_inline"]
        match token.info:
            case "sh":
                output = "".join(knockon(*words[1:]).stdout for words in commands_in(token.content))
            case "python":
                exec(token.content, {})
            case "csv":
                Path(named[-1]).parent.mkdir(exist_ok=True)
                Path(named[-1]).write_text(token.content)
            case "text":
                for line in filter(None, token.content.splitlines()):
                    assert is_printed(line, output), f"{line}\nis not in\n{output}"
    assert not [
        name for name in named if name.endswith((".csv", ".html")) and not Path(name).exists()
    ]


def test_the_tutorial_prints_what_it_shows(knockon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow_to_the_letter(TUTORIAL, knockon)
    knockon("portfolios", "delete", "loans", "--yes")
    assert "ranks firms well, and its mean PD agrees" in Path("march/report.html").read_text()
