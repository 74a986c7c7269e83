"""The manual against the product, without services: its links resolve and its commands parse."""

import ast
import re
import shlex
from collections import Counter
from itertools import groupby, pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from knockon.cli.app import app
from tests.plugins import FOREST

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
KNOCKON = get_command(app)


def title(page):
    return str(page.relative_to(ROOT)).removeprefix("docs/")


every_page = pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=title)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def inline(page, *kinds):
    return [part for token in tokens(page) for part in token.children or [] if part.type in kinds]


def blocks(page, language):
    return [token.content for token in tokens(page) if token.info == language]


def commands(page):
    return commands_in("".join(blocks(page, "sh")))


def commands_in(script):
    """The words of each command, without the variables that it is given."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;>")
        lexer.whitespace_split = True
        for operator, group in groupby(lexer, lambda word: re.fullmatch("[&|;>]+", word)):
            words = list(group)
            while words and re.match(r"[A-Z_0-9]+=", words[0]):
                del words[0]
            if words and not operator:
                yield words


def resolve(arguments):
    """The command that `knockon`'s arguments name, the words that name it, and the rest."""
    command, named = KNOCKON, 0
    for word in arguments:
        if not hasattr(command, "commands") or not re.fullmatch("[a-z][a-z-]*", word):
            break
        assert word in command.commands, f"There is no command `{word}`: {arguments}"
        command, named = command.commands[word], named + 1
    return command, arguments[:named], arguments[named:]


def options_of(command):
    return {name for option in command.params for name in option.opts + option.secondary_opts}


def parse(arguments):
    """The command's parameters, as the real command line reads and checks them."""
    command, names, rest = resolve(arguments)
    return command.make_context(" ".join(names), list(rest)).params


def anchors(page):
    """As GitHub makes them from headings."""
    seen = Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def links(page):
    """The file and the anchor of each relative link."""
    for link in inline(page, "link_open", "image"):
        url = urlsplit(link.attrs.get("href") or link.attrs["src"])
        if not url.scheme:
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, url.fragment


def check_benchmark(module, arguments):
    """From its source, since some import libraries that only benchmarks need."""
    source = (ROOT / module.replace(".", "/")).with_suffix(".py").read_text()
    known = {
        getattr(node.args[0], "value", None)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "add_argument"
    }
    assert {word for word in arguments if word.startswith("--")} <= known, module


def check_container(arguments):
    """Our image's entry point is `knockon`."""
    for service in {"api", "worker"}.intersection(arguments):
        parse(arguments[arguments.index(service) + 1 :])


@every_page
def test_links_and_anchors_resolve(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(MANUAL[1:]) <= {target for target, _ in links(MANUAL[0])}


@every_page
def test_the_source_files_that_it_names_exist(page):
    code = " ".join(span.content for span in inline(page, "code_inline"))
    sources = re.findall(r"(?<!\S)[a-z_/]+/[a-z_]+\.py", code)
    assert not [path for path in sources if not (ROOT / path).exists()]


@every_page
def test_commands_parse(page):
    for words in commands(page):
        match words:
            case ["knockon", *arguments]:
                parse(arguments)
            case ["docker", "compose", "run", *arguments]:
                check_container(arguments)
            case ["python", "-m", module, *arguments] if module.startswith("benchmarks."):
                check_benchmark(module, arguments)
            case ["make", target, *_]:
                assert f"\n{target}:" in (ROOT / "Makefile").read_text()
            case ["pip", "install", *wanted]:
                for extra in re.findall(r"(?<=[\[,])\w+(?=[\],])", " ".join(wanted)):
                    assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text()


@every_page
def test_commands_in_the_text_have_their_options(page):
    """A span may leave out `knockon`, arguments and values, so only names are checked."""
    for span in inline(page, "code_inline"):
        words = span.content.split()
        if words[0] == "knockon" or (words[0] in KNOCKON.commands and " --" in span.content):
            command, _, rest = resolve(words[words[0] == "knockon" :])
            given = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(rest)))
            assert given <= options_of(command) | {"--help"}, span.content


def test_the_worked_examples_are_code_that_runs():
    """The model is the one that the tests of plugins train."""
    option, model, _ = blocks(ROOT / "docs/architecture.md", "python")
    assert option in (ROOT / "workers/operations/contagion/options.py").read_text()
    assert model.strip() == FOREST.strip()


def test_commands_are_found_as_a_shell_would_find_them(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```sh\nA=1 knockon load 'a b' \\\n  --append && knockon score  # it's quick\n```\n"
        "```text\nknockon never\n```\n"
    )
    assert list(commands(page)) == [["knockon", "load", "a b", "--append"], ["knockon", "score"]]


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ("scor", "no command"),
        ("score --partition 2", "No such option"),
        ("score --as-of yesterday", "yesterday"),
        ("jobs cancel", "Missing"),
    ],
)
def test_a_mistaken_command_does_not_parse(typed, complaint):
    with pytest.raises(Exception, match=complaint):
        parse(typed.split())
