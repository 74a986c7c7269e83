"""One spelling for the names that people write in many."""

import difflib
import re
import unicodedata

from knockon.portfolio.tables import LAYOUTS

FLAT = "flat"
"""Stands for a table's name where one table holds everything."""
NAMED = {name for layout in LAYOUTS.values() for name in layout.columns}

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_BRACKET = re.compile(r"[(\[]")
_CONTRACT_NUMBER = re.compile(
    r"(loan|facility|contract|agreement|deal|exposure|loanaccount|lease|guarantee)"
    r"(id|no|nr|num|number|ref|reference|key)"
    r"|(vertrags|darlehens|kredit)(nummer|nr)|合同编号|借据号"
)
_SIGNS = {"<=": "le", ">=": "ge", "≤": "le", "≥": "ge", "<": "lt", ">": "gt", "=": "eq"}
_SIGNS |= {"%": "pct", "+": "plus", "-": "minus", "/": "over", "*": "times", "#": "count"}
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))
_DOTTED_I = "İ".casefold()

_TABLES = {
    **{table: table for table in LAYOUTS},
    **{table.removesuffix("s"): table for table in LAYOUTS if table != "entities"},
    "entity": "entities",
    "relationship": "relations",
    "relationships": "relations",
}
EVERYDAY_TITLES = {"firms": "entities", "companies": "entities", "loans": "relations"}
"""Among several files or sheets, these stand in for a table that none is named after."""


def to_name(text: str) -> str:
    """Case-folded words joined by underscores: "Total Assets" and "TotalAssets" are the same."""
    spaced = _HUMP.sub(" ", unicodedata.normalize("NFKC", text))
    folded = unicodedata.normalize("NFKC", spaced.casefold()).replace(_DOTTED_I, "i")
    gaps = {ord(sign): " " for sign in set(folded) if not _is_part_of_words(sign)}
    return "_".join(folded.translate(gaps).split())


def with_signs(header: str) -> str:
    """The name that tells "DPD<30" from "DPD>30": `dpd_lt_30`."""
    signed = unicodedata.normalize("NFKC", header)
    return to_name(_SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", signed))


def _is_part_of_words(sign: str) -> bool:
    """Letters, digits, and the marks that are the vowels of scripts such as Hindi and Thai."""
    return unicodedata.category(sign)[0] in "LNM"


def split_unit(header: str) -> tuple[str, str]:
    """The name and the unit of a header such as "Amount (EUR m)". Most have no unit."""
    header = header.strip()
    if header.endswith((")", "]")) and (bracket := _BRACKET.search(header)):
        return header[: bracket.start()], header[bracket.end() : -1]
    return header, ""


def squash(text: str) -> str:
    """What is left to compare when case and spacing do not count."""
    return to_name(text).replace("_", "")


def is_contract_number(name: str) -> bool:
    """Whether a column of relations, such as "Loan ID", numbers the contracts."""
    return bool(_CONTRACT_NUMBER.fullmatch(squash(name)))


def table_named(title: str) -> str | None:
    """The table that a file or sheet of this title is."""
    return _TABLES.get(squash(title))


def table_resembled(title: str) -> str | None:
    """The table that a title such as "relations (2)" or "relatons" may be meant as."""
    for word in re.findall(r"[a-z]+", to_name(title)):
        if close := difflib.get_close_matches(word, _TABLES, n=1, cutoff=0.85):
            return _TABLES[close[0]]
    return next((table for table in LAYOUTS if table in squash(title)), None)
