"""From the cells of a sheet to typed columns, with a problem for each cell that does not fit."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knockon.portfolio.files import cells as cell
from knockon.portfolio.files import inference, limits, vocabulary
from knockon.portfolio.files.conventions import Readings
from knockon.portfolio.files.dates import NO_DATE, SERIAL, looks_like_dates, read_dates
from knockon.portfolio.files.fields import Field
from knockon.portfolio.files.names import squash
from knockon.portfolio.files.numbers import read_numbers, read_plain
from knockon.portfolio.files.options import ReadOptions, map_option
from knockon.portfolio.files.problems import Mask, counted, flag, listing
from knockon.portfolio.files.settling import Spelled, bounded, settle
from knockon.portfolio.files.sheet import Sheet
from knockon.portfolio.tables import ENTITY_TYPES, SPLITS, TRUSTED, Kind, Layout

_IDS = ("id", "source", "target", "beneficiary", "entity", "key")
_LABELS_REMEMBERED = 100
_MOMENTS = (Kind.DATE, Kind.TIMESTAMP)
_NO_LABEL = tuple(word for word in cell.NO_VALUE if word != "none")
"""A label "none" may as well mean that the firm did not fail."""

Values: TypeAlias = NDArray[Any] | pd.Series | Spelled


class Converter:
    """Converts the columns of one sheet: `add` each, then `finish`.

    With `verbatim`, text is taken as the exporter wrote it.
    """

    def __init__(self, sheet: Sheet, layout: Layout, options: ReadOptions, verbatim: bool) -> None:
        self.kinds: dict[str, Kind] = {}
        self._values: dict[str, Values] = {}
        self._absent: dict[str, pa.Array] = {}
        self._sheet, self._layout = sheet, layout
        self._options, self._verbatim = options, verbatim

    def add(self, field: Field, kind: Kind | None) -> None:
        """Convert a column to `kind`, or to the kind that its cells suggest."""
        cells = field.column.array()
        if not cell.is_usable(cells):
            field.refuse(f"holds values of type {cells.type}. Use numbers, text or dates.")
            kind = kind or Kind.TEXT
            self.kinds[field.name] = kind
            self._values[field.name] = pd.Series(index=range(len(cells)), dtype=kind.dtype)
            return
        if kind is None and not cell.is_text(cells):
            kind = inference.kind_of_typed(cells)
            kind = Kind.TIMESTAMP if field.role == "time" and kind is Kind.DATE else kind
        self.kinds[field.name], self._values[field.name] = self._convert(field, cells, kind)

    def finish(self) -> pd.DataFrame:
        """The converted columns, indexed by row number."""
        if self._absent:
            words = pa.chunked_array(self._absent.values())
            self._sheet.notes.append(
                f"Read {listing(words.unique().to_pylist())} as missing, in "
                f"{counted(len(words), 'cell')} of {listing(list(self._absent), most=6)}."
            )
        spelled = [values for values in self._values.values() if isinstance(values, Spelled)]
        columns = {**self._values, **settle(self._sheet, spelled, self._options)}
        frame = pd.DataFrame(columns, index=range(len(self._sheet.rows)), copy=False)
        return frame.set_axis(self._sheet.rows)

    def _convert(self, field: Field, cells: pa.Array, kind: Kind | None) -> tuple[Kind, Values]:
        if field.role == "label":
            return Kind.NUMBER, self._labels(field, cell.narrow(cell.trim(cell.to_text(cells))))
        if field.role == TRUSTED:
            return Kind.NUMBER, _trust(field, cell.narrow(cell.trim(cell.to_text(cells))))
        if kind is Kind.NUMBER and cell.is_numeric(cells):
            exact = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells
            numbers = exact.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            self._require(field, ~np.isnan(numbers))
            return kind, bounded(field, numbers, cells)
        if kind in _MOMENTS and pa.types.is_timestamp(cells.type):
            self._require(field, cell.filled(cells))
            moments = pc.local_timestamp(cells).cast(pa.date32()) if kind is Kind.DATE else cells
            return kind, moments.to_numpy(zero_copy_only=False).astype(kind.dtype)
        text = cell.to_text(cells)
        if kind in (None, Kind.NUMBER) and field.role != "time" and field.column.numbers is None:
            plain = read_plain(text)
            if plain is not None and (kind or not inference.is_code(text, plain)):
                self._require(field, plain.readable())
                # The sheet's own cells, so that no copy of each column is held to the end.
                held = field.column.cells if field.column.cells.type == text.type else text
                return Kind.NUMBER, Spelled(field, held, plain, plain=True)
        if kind in (Kind.TEXT, Kind.CATEGORY):
            return kind, self._words(field, text, kind)
        return self._measures(field, text, kind)

    def _measures(self, field: Field, raw: pa.Array, kind: Kind | None) -> tuple[Kind, Values]:
        """Numbers and dates that need more than a cast, and columns of unknown kind."""
        text = cell.narrow(cell.unwrap(cell.trim(raw)))
        absent = cell.among(text, cell.NO_VALUE)
        if kind in _MOMENTS or (kind is None and _has_dates_and_zeros(text)):
            absent |= cell.matches(text, NO_DATE) & (field.role != "time")
        values = cell.blank(text, absent)
        numbers = None if kind in _MOMENTS else _numbers(values, field.column.numbers)
        if kind is None:
            assert numbers is not None
            kind = _inferred(field, text, values, numbers)
        if kind in (Kind.TEXT, Kind.CATEGORY):
            return kind, self._words(field, raw, kind)
        self._require(field, cell.filled(values))
        self._count_absent(field, text, absent)
        readings = numbers if numbers and kind is Kind.NUMBER else read_dates(values, kind)
        return kind, Spelled(field, values, readings)

    def _words(self, field: Field, text: pa.Array, kind: Kind) -> pd.Series:
        if self._verbatim:
            text = cell.unescape(text) if self._sheet.delimiter else cell.drop_empty(text)
        else:
            text = cell.trim(text)
            text = cell.compose(cell.unwrap(text) if self._sheet.delimiter else text)
            absent = cell.among(text, self._words_for_nothing(field))
            self._count_absent(field, text, absent)
            text = cell.blank(text, absent)
            if kind is Kind.CATEGORY and not field.role:
                text = cell.with_plain_flags(text)
        self._require(field, cell.filled(text))
        if field.role in _IDS:
            self._check_ids(field, text)
        else:
            field.reject(
                cell.flags(pc.greater(pc.utf8_length(text), limits.CELL_CHARACTERS)),
                f"is over the limit of {limits.CELL_CHARACTERS:,} characters. Shorten it.",
                text,
            )
        if field.role == "split":
            message = f"is not a split. Use {', '.join(SPLITS)}."
            text = _translated(field, text, vocabulary.split_name, message)
        elif field.role == "type" and "industry" not in self._layout.columns:
            message = f"is not a type. Use words, of {limits.NAME_CHARACTERS} characters at most."
            text = _translated(field, text, vocabulary.type_name, message)
        elif field.role == "type":
            message = (
                f"is not an entity type. Use {', '.join(ENTITY_TYPES)}; or keep the column as a "
                f"feature, with {map_option('entities', 'category', field.header)}."
            )
            text = _translated(field, text, vocabulary.entity_types, message)
        elif kind is Kind.CATEGORY:
            _note_spellings(field, text)
        return cell.to_series(text)

    @staticmethod
    def _words_for_nothing(field: Field) -> tuple[str, ...]:
        if field.role in ("key", "split", "type"):
            return cell.NO_VALUE
        return () if field.role in _IDS else cell.NOT_TEXT

    def _check_ids(self, field: Field, text: pa.Array) -> None:
        field.reject(
            cell.flags(pc.greater(pc.binary_length(text), limits.ID_BYTES)),
            f"is over the limit of {limits.ID_BYTES:,} bytes for an id. Shorten it.",
            text,
        )
        if not self._verbatim:
            field.reject(
                cell.matches(text, r"^(\d([.,]\d+)?[eE]\+\d\d|#(N/A|REF!|VALUE!|NAME\?))$"),
                "is an id that a spreadsheet has spoiled. Store the column as text, and fill it "
                "again from its source.",
                text,
            )

    def _labels(self, field: Field, text: pa.Array) -> NDArray[np.float64]:
        text = cell.blank(text, cell.among(text, _NO_LABEL))
        distinct = cell.Distinct.of(text)
        positive, outcomes = self._outcomes(field, distinct.values)
        labels = distinct.spread(outcomes, "float64")
        if None in outcomes and positive is not None:
            field.refuse(
                f"has no label {positive!r} (--positive), only {listing(distinct.values)}."
            )
        elif None in outcomes:
            failing = vocabulary.likely_failure(cell.to_series(text).value_counts().index.tolist())
            field.reject(
                cell.filled(text) & np.isnan(labels),
                "is a label of unknown meaning. Correct it, or name the value that means failure, "
                f"as with {flag('--positive', failing)}.",
                text,
            )
        elif positive is not None or not set(distinct.values) <= {"0", "1", "0.0", "1.0"}:
            meanings = []
            for outcome, meaning in ((1.0, "1 (fails)"), (0.0, "0")):
                words = [v for v, o in zip(distinct.values, outcomes, strict=True) if o == outcome]
                meanings += [f"{listing(words)} as {meaning}"] if words else []
            field.note(f"read {'; '.join(meanings) or 'no labels'}.")
        return labels

    def _outcomes(self, field: Field, values: list[str]) -> tuple[str | None, list[float | None]]:
        """A recalled --positive holds for the same column, and new words put it in doubt."""
        sheet, words = self._sheet, set(map(vocabulary.label_word, values))
        before = sheet.recalled.get("labels", {})
        known = set(before.get("words", ()))
        if self._options.positive is not None:
            known = set()
        elif before.get("header") != squash(field.header):
            return None, vocabulary.outcomes(values, None)
        elif not words <= known:
            is_usual = vocabulary.outcomes([sheet.recalled["positive"]], None) == [1.0]
            return None, vocabulary.outcomes(values, None) if is_usual else [None] * len(values)
        positive = sheet.answer("positive", self._options.positive)
        known |= {*words, vocabulary.label_word(positive)}
        if len(known) <= _LABELS_REMEMBERED:
            sheet.answers["labels"] = {"header": squash(field.header), "words": sorted(known)}
        unseen = [] if self._options.positive is not None else sorted(known)
        return positive, vocabulary.outcomes([*values, *unseen], positive)[: len(values)]

    def _count_absent(self, field: Field, text: pa.Array, absent: Mask) -> None:
        if absent.any():
            self._absent[field.header] = text.filter(absent)

    def _require(self, field: Field, present: Mask) -> None:
        if field.role in self._layout.required:
            field.reject(~present, f"has no value. Every row needs its {field.name}.")


def _trust(field: Field, text: pa.Array) -> NDArray[np.float64]:
    text = cell.blank(text, cell.among(text, cell.NO_VALUE))
    distinct = cell.Distinct.of(text)
    marks = distinct.spread([vocabulary.trust(value) for value in distinct.values], "float64")
    field.reject(
        cell.filled(text) & np.isnan(marks),
        "does not say whether the label is sure. Write yes, no or nothing. If the column means "
        f"something else, rename it, as with {flag('--map', f'trust_level={field.header}')}.",
        text,
    )
    return marks


def _has_dates_and_zeros(text: pa.Array) -> bool:
    """Whether a column of unknown kind is dates, apart from zeros that stand for none."""
    if not (zeros := cell.matches(text, NO_DATE)).any():
        return False
    others = cell.blank(text, zeros | cell.matches(text, r"^[^-/.]*([-/.][^-/.]*)?$"))
    written_out = 2 * cell.filled(others).sum() > (cell.filled(text) & ~zeros).sum()
    return bool(written_out and looks_like_dates(others))


def _inferred(field: Field, text: pa.Array, values: pa.Array, numbers: Readings) -> Kind:
    if field.role == "time":
        if len(values) and cell.matches(values, SERIAL).all():
            field.refuse(
                "may count seconds, or days as Excel does. Give --kind time=number for seconds, "
                "or --kind time=date."
            )
        return inference.kind_of_time(values, numbers)
    kind = inference.kind_of_text(field.name, text, values, numbers)
    if kind in (Kind.TEXT, Kind.CATEGORY) and inference.may_be_meant_as_numbers(values, numbers):
        field.note(f"read as {kind}, since not all of its cells are written as numbers.")
    return kind


def _note_spellings(field: Field, text: pa.Array) -> None:
    values = cell.to_series(pc.unique(text).drop_null())
    alike = values[values.str.normalize("NFKC").str.lower().str.rstrip(".").duplicated(keep=False)]
    if len(alike):
        spellings = sorted(alike, key=str.casefold)
        field.note(f"{listing(spellings, most=6)} are spelled differently, so they stay apart.")


def _numbers(text: pa.Array, stored: NDArray[np.float64] | None) -> Readings:
    """A cell that a workbook stores as a number is that number, whatever the decimal mark."""
    if stored is None or np.isnan(stored).all():
        return read_numbers(text)
    spelled = np.isnan(stored)
    readings = read_numbers(cell.blank(text, ~spelled)).by_convention
    return Readings({mark: np.where(spelled, values, stored) for mark, values in readings.items()})


def _translated(
    field: Field, text: pa.Array, translate: Callable[[str], str | None], message: str
) -> pa.Array:
    distinct = cell.Distinct.of(text)
    words = distinct.spread_text([translate(value) for value in distinct.values])
    field.reject(cell.filled(text) & ~cell.filled(words), message, text)
    return words
