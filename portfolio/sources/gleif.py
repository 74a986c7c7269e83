"""GLEIF's golden copy: its legal entities (LEI2) and who consolidates whom (RR)."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from knockon.portfolio.files import limits
from knockon.portfolio.files.problems import listing, quote, refusal
from knockon.portfolio.sources.downloads import Download
from knockon.portfolio.tables import Kind, conform

BLOCK_BYTES = 16 * 2**20
ROW_BYTES = 1_000_000
DIRECT = "IS_DIRECTLY_CONSOLIDATED_BY"

_SLOTS = range(1, 6)
_OTHER_NAME = "Entity.OtherEntityNames.OtherEntityName.{}"
_ENTITY = {"LEI": "lei", "Entity.LegalName": "name"}
_ENTITY_DETAILS = {
    "Entity.LegalAddress.Country": "country",
    "Entity.EntityCategory": "category",
    "Entity.SuccessorEntity.1.SuccessorLEI": "successor",
    "Registration.RegistrationStatus": "registration",
    **{_OTHER_NAME.format(slot): f"name{slot}" for slot in _SLOTS},
    **{_OTHER_NAME.format(slot) + ".type": f"type{slot}" for slot in _SLOTS},
}
_LINK = {
    "Relationship.StartNode.NodeID": "child",
    "Relationship.EndNode.NodeID": "parent",
    "Relationship.RelationshipType": "type",
}
_LINK_DETAILS = {
    "Relationship.RelationshipStatus": "status",
    "Registration.RegistrationStatus": "registration",
    "Registration.LastUpdateDate": "updated",
    **{
        f"Relationship.Period.{slot}.{field}": f"{field}{slot}"
        for slot in _SLOTS
        for field in ("startDate", "endDate", "periodType")
    },
}
_PARENTS = dict.fromkeys(("child", "parent"), Kind.TEXT)
_PARENTS |= dict.fromkeys(("start", "end", "updated"), Kind.DATE)
_VOID = ("DUPLICATE", "ANNULLED")
"""A LAPSED record is only not renewed, and still counts."""
_FIRST_DAY, _LAST_DAY = "1900-01-02", "2199-12-31"


def has_parents(download: Download) -> bool:
    """Whether it is the file of relationships, and not that of entities. Any other is refused."""
    with closing(download.blocks(ROW_BYTES)) as blocks:
        headers = _split_header(download, next(blocks, b""))[0]
    for needed in (_LINK, _ENTITY):
        if needed.keys() <= {*headers}:
            return needed is _LINK
    raise refusal(
        download.origin,
        f"is neither GLEIF's LEI2 file, which has {listing([*_ENTITY])}, nor its RR file, which "
        f"has {listing([*_LINK])}. Your own tables go to `load`.",
    )


def entities(download: Download) -> Iterator[pd.DataFrame]:
    """The records, a block at a time."""
    for rows in _stream(download, _ENTITY, _ENTITY_DETAILS):
        _check_codes(download, rows["lei"])
        yield rows


def legal_names(records: pd.DataFrame) -> pd.DataFrame:
    """`id`, `lei`, `name` and `country` for each legal name of each firm, past or present.

    A duplicate's `id` is its successor. A branch is left out, since it bears its head office's
    name, and so is a trading name, which may be a whole group's.
    """
    firms = records[~records["registration"].isin(_VOID) & (records["category"] != "BRANCH")]
    names = [firms["name"]] + [
        firms[f"name{slot}"][firms[f"type{slot}"] != "TRADING_OR_OPERATING_NAME"] for slot in _SLOTS
    ]
    name = pd.concat([each.dropna() for each in names])
    described = firms.loc[name.index, ["lei", "country"]].assign(name=name.array)
    doubles = records[(records["registration"] == "DUPLICATE") & records["successor"].notna()]
    successors = doubles[["lei", "country", "name"]].assign(id=doubles["successor"])
    return pd.concat([described.assign(id=described["lei"]), successors], ignore_index=True)


def parents(downloads: Iterable[Download]) -> tuple[pd.DataFrame, Counter[str]]:
    """The `child`, `parent`, `start`, `end` and day `updated` of each direct link, in the order of
    their updates, and how many records were skipped, by cause.

    Links to the ultimate parent would count twice, and those of funds and branches are no stakes.
    """
    skipped, parts = Counter[str](), [conform(pd.DataFrame(), _PARENTS)]
    for download in downloads:
        for rows in _stream(download, _LINK, _LINK_DETAILS):
            for cause, unusable in (
                ("not to a direct parent", rows["type"] != DIRECT),
                ("annulled or duplicate", rows["registration"].isin(_VOID)),
                ("from a firm to itself", rows["child"] == rows["parent"]),
            ):
                skipped[cause] += int(unusable[rows.index].sum())
                rows = rows[~unusable[rows.index]]
            _check_codes(download, pd.concat([rows["child"], rows["parent"]]))
            parts.append(_dated(download, rows))
    links = pd.concat(parts).sort_values("updated", na_position="first", kind="stable")
    distinct = links.drop_duplicates(["child", "parent"], keep="last")
    skipped["repeated"] = len(links) - len(distinct)
    return distinct.reset_index(drop=True), +skipped


def _dated(download: Download, rows: pd.DataFrame) -> pd.DataFrame:
    """A link that is over and gives no end had ended by its last update."""
    start = end = pd.Series(index=rows.index, dtype="str")
    for slot in _SLOTS:
        is_its_own = rows[f"periodType{slot}"] == "RELATIONSHIP_PERIOD"
        start = start.mask(is_its_own, rows[f"startDate{slot}"])
        end = end.mask(is_its_own, rows[f"endDate{slot}"])
    start, end, updated = (_days(download, each) for each in (start, end, rows["updated"]))
    is_over = (rows["status"] == "INACTIVE") | (rows["registration"] == "RETIRED")
    end = end.mask(is_over & end.isna(), updated)
    links = rows[["child", "parent"]].assign(start=start, end=end.mask(end < start, start))
    return links.assign(updated=updated)[~is_over | end.notna()]


def _days(download: Download, times: pd.Series) -> pd.Series:
    """The day as it is written. One that stands for "always" or "never" is missing."""
    written = times.str.slice(0, 10)
    if len(wrong := times[times.notna() & ~written.str.fullmatch(r"\d{4}-\d\d-\d\d")]):
        message = f"has {quote(wrong.iloc[0])} for a date. Use the file as GLEIF gives it."
        raise refusal(download.origin, message, wrong.index[0])
    days = pd.to_datetime(written, format="%Y-%m-%d", errors="coerce").astype("datetime64[s]")
    return days.where(days.between(_FIRST_DAY, _LAST_DAY))


def _check_codes(download: Download, leis: pd.Series) -> None:
    """Only the form: some early LEIs fail their check digits."""
    if len(wrong := leis[~leis.str.fullmatch(r"[0-9A-Z]{20}")].fillna("")):
        message = f"has {quote(wrong.iloc[0])} for an LEI. Use the file as GLEIF gives it."
        raise refusal(download.origin, message, wrong.index[0])


def _stream(
    download: Download, needed: Mapping[str, str], optional: Mapping[str, str]
) -> Iterator[pd.DataFrame]:
    """These columns as text, under our names, indexed by record number. At least one frame."""
    wanted, blocks = {**needed, **optional}, _whole_rows(download)
    headers, first = _split_header(download, next(blocks))
    reading = arrow_csv.ReadOptions(column_names=headers, use_threads=False, block_size=2**30)
    parsing = arrow_csv.ParseOptions(newlines_in_values=True)
    converting = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(wanted, pa.string()),
        include_columns=list(wanted),
        include_missing_columns=True,
        null_values=[""],
        strings_can_be_null=True,
    )
    done = 0
    for block in chain([first], blocks):
        try:
            table = arrow_csv.read_csv(pa.py_buffer(block + b"\n"), reading, parsing, converting)
        except pa.ArrowException as error:
            cause = quote(str(error).removeprefix("CSV parse error: "))
            message = f"cannot be read after record {done:,}: {cause}. Download it again."
            raise refusal(download.origin, message) from None
        first_row, done = done + 2, done + len(table)
        if done > limits.ROWS:
            raise refusal(download.origin, f"has over {limits.ROWS:,} records, which is the limit.")
        rows = table.rename_columns(list(wanted.values())).to_pandas()
        yield rows.set_axis(pd.RangeIndex(first_row, first_row + len(rows)))


def _whole_rows(download: Download) -> Iterator[bytes]:
    """Blocks that end where a row does: at a line break after an even number of quotes."""
    rest = b""
    for block in download.blocks(BLOCK_BYTES):
        block = rest + block
        cut, quotes = len(block), block.count(b'"')
        while (line := block.rfind(b"\n", 0, cut)) >= 0:
            cut, quotes = line, quotes - block.count(b'"', line, cut)
            if quotes % 2 == 0 or len(block) - line > ROW_BYTES:
                break
        rest = block[line + 1 :]
        if len(rest) >= ROW_BYTES:
            raise refusal(
                download.origin,
                f"has an unclosed quote, or a row over the limit of {ROW_BYTES:,} bytes. "
                "Download it again.",
            )
        if line >= 0:
            yield block[: line + 1]
    if rest.count(b'"') % 2:
        raise refusal(download.origin, "ends within a quoted cell. Download it again.")
    yield rest


def _split_header(download: Download, block: bytes) -> tuple[list[str], bytes]:
    line, _, rest = block.partition(b"\n")
    try:
        headers = next(csv.reader([line.decode().strip()]), [])
    except (UnicodeError, csv.Error):
        raise refusal(download.origin, "is not CSV in UTF-8. Download it again.") from None
    limits.check_shape(download.origin, 0, len(headers))
    return headers, rest
