"""The SEC's companyfacts files: who the filer is, and the facts that it has filed."""

import datetime as dt
import json
import re
from collections.abc import Container, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import ijson

from knockon.portfolio.files.problems import InvalidInput, quote, refusal
from knockon.portfolio.sources.downloads import Download

FILE_BYTES = 64_000_000
DEPTH = 20

_TAXONOMIES = ("us-gaap", "ifrs-full")
_PERIODIC = re.compile(r"(10-[KQ]T?|20-F|40-F|6-K)(/A)?")
"""Other forms, such as a proxy statement, quote figures out of their context."""
_LARGEST = 1e30
_HEAD_BYTES = 1024


@dataclass(frozen=True)
class Filer:
    cik: str
    """Ten digits."""
    name: str | None
    download: Download


class Fact(NamedTuple):
    """One figure of one filing. A balance has no `start`."""

    filed: dt.date
    filing: str
    form: str
    tag: str
    currency: str
    start: dt.date | None
    end: dt.date
    value: float


def filer_of(download: Download) -> Filer | None:
    """From the start of the file alone. None for an empty one, of which the bulk zip has some."""
    head: dict[str, Any] = {}
    with _as_json(download), closing(_top_level(download)) as pairs:
        for key, value in pairs:
            head[key] = value
            if "cik" in head and "entityName" in head:
                break
    if not head:
        return None
    cik, name = str(head.get("cik")), head.get("entityName")
    if not re.fullmatch(r"[0-9]{1,10}", cik):
        raise _foreign(download, "it has no `cik`")
    return Filer(cik.zfill(10), (name.strip() or None) if isinstance(name, str) else None, download)


def facts_of(filer: Filer, tags: Container[str]) -> list[Fact]:
    """The amounts under these tags in periodic reports, in the order of filing."""
    download = filer.download
    with _as_json(download):
        content = json.loads(b"".join(_limited(download, 2**20)))
    if not isinstance(content.get("facts"), dict):
        raise _foreign(download, "it has no `facts`")
    facts, tag = [], "facts"
    try:
        for taxonomy in _TAXONOMIES:
            for tag, concept in content["facts"].get(taxonomy, {}).items():
                for unit, rows in concept["units"].items() if tag in tags else ():
                    if re.fullmatch(r"[A-Z]{3}", unit):
                        facts += [_fact(tag, unit, row) for row in rows if _is_periodic(row)]
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error)[:100]
        raise _foreign(download, f"a fact of {quote(tag)} is malformed: {cause}") from None
    return sorted((fact for fact in facts if fact.end <= fact.filed), key=lambda fact: fact[:2])


def _is_periodic(row: dict[str, Any]) -> bool:
    return bool(_PERIODIC.fullmatch(row["form"] or ""))


def _fact(tag: str, currency: str, row: dict[str, Any]) -> Fact:
    value, day = row["val"], dt.date.fromisoformat
    if type(value) not in (int, float) or not abs(value) < _LARGEST:
        raise ValueError(f"{quote(value)} is no amount")
    start = None if row.get("start") is None else day(row["start"])
    filing = str(row.get("accn"))
    return Fact(
        day(row["filed"]), filing, row["form"], tag, currency, start, day(row["end"]), float(value)
    )


def _top_level(download: Download) -> Generator[tuple[str, Any], None, None]:
    """Each key of the outermost object, with its value unless that is nested."""
    events = ijson.sendable_list()
    parser, depth, key = ijson.basic_parse_coro(events), 0, ""
    for block in _limited(download, _HEAD_BYTES):
        parser.send(block)
        for event, value in events:
            if depth == 0 and event != "start_map":
                raise _foreign(download, "it is no JSON object")
            if depth == 1 and event == "map_key":
                key = value
            elif depth == 1 and event != "end_map":
                yield key, value
            depth += event.startswith("start_") - event.startswith("end_")
            if depth > DEPTH:
                raise RecursionError
        events.clear()
    parser.close()


def _limited(download: Download, size: int) -> Iterator[bytes]:
    total = 0
    for block in download.blocks(size):
        if (total := total + len(block)) > FILE_BYTES:
            raise refusal(download.origin, f"is over the limit of {FILE_BYTES:,} bytes a filer.")
        yield block


@contextmanager
def _as_json(download: Download) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise _foreign(download, "it is nested too deeply") from None
    except (ijson.JSONError, ValueError, ArithmeticError):
        raise refusal(download.origin, "is not JSON, or is cut short. Download it again.") from None


def _foreign(download: Download, why: str) -> InvalidInput:
    return refusal(download.origin, f"is not a companyfacts file as the SEC gives it: {why}.")
