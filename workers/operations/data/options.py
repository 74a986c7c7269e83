"""What a user can say about a portfolio's data."""

from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from knockon.portfolio.errors import InputError
from knockon.workers.operations.options import AS_OF, DEVICE, FIRM, SEED, Options, Subgraph, option

if TYPE_CHECKING:
    from knockon.portfolio.files import ReadOptions

REPLACE: bool = option(False, "Allow retiring most of what is stored.")

_reading = partial(option, panel="Reading files")


class FileFormat(Options, frozen=True):
    """The answers to whatever a file leaves open."""

    columns: dict[str, str] = _reading(
        {}, "Your header for one of Knockon's columns.", "--map", metavar="NAME=HEADER"
    )
    encoding: str | None = _reading(None, "The text encoding, such as cp1252 or gbk.")
    decimal: Literal[".", ","] | None = _reading(None, "The decimal mark: . or ,")

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        self.reading()

    def reading(self) -> "ReadOptions":
        from knockon.portfolio.files import ReadOptions
        from knockon.portfolio.tables import Kind

        answers = self.model_dump(include=set(TablesFormat.model_fields) - {"forget"})
        kinds = {column: Kind(kind) for column, kind in answers.pop("kinds", {}).items()}
        return ReadOptions(**answers, kinds=kinds)


class DatedFileFormat(FileFormat, frozen=True):
    date_order: Literal["dmy", "mdy"] | None = _reading(
        None, "dmy or mdy, for dates such as 01/02/2024."
    )


class TablesFormat(DatedFileFormat, frozen=True):
    id: str | None = _reading(None, "A flat table's id column.")
    date: str | None = _reading(None, "A flat table's date column.")
    label: str | None = _reading(None, "A flat table's label column.")
    positive: str | None = _reading(None, "The label value that means that a firm fails.")
    kinds: dict[str, Literal["number", "category", "text", "date", "timestamp"]] = _reading(
        {}, "Read a column as number, category, text or date.", "--kind", metavar="COLUMN=KIND"
    )
    unit: str | None = _reading(
        None, "The unit of amounts that state none, such as 'EUR thousands'."
    )
    read_as: dict[str, str] = _reading(
        {}, "Which table a file or sheet is, or none.", "--read", metavar="FILE=TABLE"
    )
    relation_type: str | None = _reading(None, "The type of every relation, such as lends_to.")
    where: dict[str, str] = _reading(
        {}, "Read only the rows with this value.", "--where", metavar="HEADER=VALUE"
    )
    skip: tuple[str, ...] = _reading((), "Leave out this column.", metavar="HEADER")
    item: str | None = _reading(None, "A long table's column of item names.")
    value: str | None = _reading(None, "A long table's column of figures.")
    matrix_rows: str | None = _reading(
        None, "What a matrix's rows are: lenders, borrowers, suppliers, customers or owners."
    )
    forget: bool = _reading(False, "Drop what the portfolio remembers of how its files were read.")


class LoadOptions(TablesFormat, frozen=True):
    """Make a portfolio equal to these tables, as a new revision."""

    append: bool = option(False, "Merge into the portfolio instead of matching it.")
    replace: bool = REPLACE
    dry_run: bool = option(False, "Check and compare, but write nothing.")
    as_new: bool = option(False, "Append rows even if they look like stored ones under other ids.")

    def model_post_init(self, context: Any) -> None:
        if self.append and self.replace:
            raise InputError(
                "Choose one: --append merges, and --replace makes the portfolio equal."
            )
        super().model_post_init(context)


class UndoOptions(Options, frozen=True):
    """Undo the last load, as a new revision that holds what was there before it."""

    revision: int = option(
        ..., "The revision to undo, which must be the latest.", "revision", ge=1, le=2**31 - 1
    )
    reason: str | None = option(None, "Why, for the audit trail.")


class ImputeOptions(Subgraph, frozen=True):
    """Fill the gaps in firms' numbers, each with an interval, apart from the reported values."""

    as_of: date | None = AS_OF
    seed: int = SEED
    device: str = DEVICE


class SimilarOptions(Options, frozen=True):
    """List the firms whose statements most resemble this one's, and what became of them."""

    firm: str = FIRM
    as_of: date | None = AS_OF
