"""Users' files and DataFrames in, validated `Tables` out.

`sources` finds the tables; `delimited`, `workbooks` and `typed_sources` read each as a `Sheet` of
cells; `margins` drops what frames it; `headers` names its columns; `conversion` and `settling` type
them; `amounts` and `denomination` bring their money to one unit; `dates` and `balance` undo
other systems' habits; `checks` and `references` validate the rows.
`reading` runs these steps in turn.
"""

from knockon.portfolio.files.options import ReadOptions, Stored
from knockon.portfolio.files.problems import InvalidInput, Problem
from knockon.portfolio.files.reading import Reading, read_side_table, read_tables
from knockon.portfolio.files.table import Summary

__all__ = [
    "InvalidInput",
    "Problem",
    "ReadOptions",
    "Reading",
    "Stored",
    "Summary",
    "read_side_table",
    "read_tables",
]
