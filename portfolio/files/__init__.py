"""Users' files and DataFrames in, validated `Tables` out.

`sources` finds the tables; `delimited`, `workbooks` and `typed_sources` read each as a `Sheet` of
cells; `stacked` and `margins` deal with what frames it; `memory` recalls how the last one like it
was read; `shapes` says which table it is and has it reshaped; `headers` names its columns, by
options and `synonyms`; `conversion` and `settling` type them; `amounts` and `denomination` bring
their money to one unit; `dates`, `balance` and `netting` undo other systems' habits; `naming`
gives a firm's names one id; `checks` and `references` validate the rows. `reader` runs these steps
for one table, and `reading` for all.
"""

from knockon.portfolio.files.options import ReadOptions, Stored
from knockon.portfolio.files.previews import SheetPreview
from knockon.portfolio.files.problems import InvalidInput, Problem
from knockon.portfolio.files.reading import Reading, read_side_table, read_tables
from knockon.portfolio.files.table import Summary

__all__ = [
    "InvalidInput",
    "Problem",
    "ReadOptions",
    "Reading",
    "SheetPreview",
    "Stored",
    "Summary",
    "read_side_table",
    "read_tables",
]
