"""How tables were read, as plain data, so that the next of each form is read alike."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from knockon.portfolio.files.names import squash, to_name
from knockon.portfolio.files.options import NO_TABLE
from knockon.portfolio.files.problems import flag, pair
from knockon.portfolio.files.sheet import Sheet

Form: TypeAlias = dict[str, Any]
"""A sheet's `table`, `title`, `headers` and `delimiter`, and the `answers` that reading it took."""

MOST_FORMS = 50
ALIKE = 2 / 3
"""Two sheets are of one form if they share this much of all their headers."""

_OF_THE_PROGRAM = ("decimal", "date_order")
"""These hold only while files are saved with the same delimiter."""
_OF_THE_TITLE = ("relation_type", "matrix_rows")
"""Loans and supplies may come under the same headers, so these need the same file name too."""
_OF_THE_FORM = ("unit", "where", "positive")
"""These need the same headers, or the same file name and no header gone."""
_YEAR = re.compile(r"(19|20)\d\d")
_PERIOD = re.compile(
    r"\d+|(?<![a-z])(q|h|fy|v|(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)"
    r"(uary|ruary|ch|il|e|y|ust|ember|ober)?)(?![a-z])|_"
)
_PAIRS = {"columns": "--map", "kinds": "--kind", "where": "--where"}


def form_of(sheet: Sheet, title: str, table: str) -> Form:
    """Its `answers` are the sheet's, which fill as it is read."""
    return {
        "table": table,
        "title": _stem(title),
        "headers": sorted(_plain(sheet.headers)),
        "delimiter": sheet.delimiter,
        "answers": sheet.answers,
    }


def left_out(origin: str) -> Form:
    """Stands for a file or sheet that the user said was no table."""
    return {"table": NO_TABLE, "title": origin, "headers": [], "delimiter": None, "answers": {}}


def tables_titled(forms: Sequence[Form], title: str) -> set[str]:
    """The tables that files of this name, but for its period, were read as."""
    return {form["table"] for form in forms if form["title"] == _stem(title)} - {NO_TABLE}


def knows(forms: Sequence[Form], headers: Sequence[str]) -> bool:
    plain = _plain(headers) if forms else set()
    return any(likeness(form, plain) >= ALIKE for form in forms)


def likeness(form: Form, headers: Iterable[str]) -> float:
    known, seen = set(form["headers"]), set(headers)
    return len(known & seen) / max(1, len(known | seen))


def closest(forms: Sequence[Form], new: Form) -> Form | None:
    """The remembered form that a sheet has. A `table` that is not known yet is empty."""
    fitting = [
        form
        for form in forms
        if likeness(form, new["headers"]) >= ALIKE and new["table"] in ("", form["table"])
    ]
    return max(
        fitting,
        key=lambda form: (form["title"] == new["title"], likeness(form, new["headers"])),
        default=None,
    )


def recalled(old: Form, new: Form) -> dict[str, Any]:
    """The old form's answers, less those that the new one gives cause to doubt."""
    doubted: set[str] = set()
    if old["delimiter"] != new["delimiter"]:
        doubted.update(_OF_THE_PROGRAM)
    dropped = set(old["headers"]) - set(new["headers"])
    added = set(new["headers"]) - set(old["headers"])
    if old["title"] != new["title"] or "type" in added:
        doubted.update(_OF_THE_TITLE)
    is_other = bool(dropped or (added and old["title"] != new["title"]))
    if is_other:
        doubted.update(_OF_THE_PROGRAM)
    answers = {name: value for name, value in old["answers"].items() if name not in doubted}
    maps = answers.get("columns", {})
    if old["headers"] == new["headers"]:
        answers["table"] = old["table"]
    maps = {name: header for name, header in maps.items() if squash(name) not in added}
    return answers | {"columns": maps, "in doubt": is_other}


def doubt(sheet: Sheet) -> str | None:
    """To use such an answer for another form, or to drop it, might both misread the sheet."""
    risky = {name: sheet.reused[name] for name in _OF_THE_FORM if name in sheet.reused}
    if not risky or not sheet.recalled["in doubt"]:
        return None
    return (
        "has nearly the columns of a table that was read with options. If they hold here too, "
        f"give {as_options(risky)}. If not, give --forget."
    )


def completed(form: Form, recalled: Mapping[str, Any]) -> Form:
    """With the answers for which this sheet had no use, and the next one may."""
    answers = form["answers"]
    own = answers.get("columns", {})
    unused = {n: h for n, h in recalled.get("columns", {}).items() if h not in own.values()}
    kept = {name: recalled[name] for name in (*_OF_THE_PROGRAM, "encoding") if name in recalled}
    return form | {"answers": kept | answers | {"columns": unused | own}}


def merged(old: Sequence[Form], new: Sequence[Form], read: Iterable[str]) -> list[Form]:
    """The new forms, and the old ones that none of them replaces. `read` are the new origins."""
    replaced = [
        earlier
        for form in new
        if (earlier := closest(old, form))
        and (earlier["title"] == form["title"] or not _depends_on_title(earlier, form))
    ]
    replaced += [*new, *map(left_out, read)]
    return [*new, *(form for form in old if form not in replaced)][:MOST_FORMS]


def _depends_on_title(old: Form, new: Form) -> bool:
    """Whether the old form has answers that the new one, under another name, would not get."""
    return old["headers"] != new["headers"] or bool(old["answers"].keys() & _OF_THE_TITLE)


def as_options(answers: Mapping[str, Any]) -> str:
    """Answers as they would be typed."""
    typed = []
    for name, value in answers.items():
        if name in _PAIRS:
            typed += [pair(_PAIRS[name], key, each) for key, each in value.items()]
        else:
            values = value if isinstance(value, list) else [value]
            typed += [flag(f"--{name.replace('_', '-')}", each) for each in values]
    return " ".join(typed)


def _stem(title: str) -> str:
    return _PERIOD.sub("", to_name(title))


def _plain(headers: Sequence[str]) -> set[str]:
    """Without years, which move on."""
    return {_YEAR.sub("", squash(header)) for header in headers} - {""}
