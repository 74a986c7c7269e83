"""Tables as files that load back equal, and that a spreadsheet can open safely."""

from graphstore.table_files.delimited import csv_bytes
from graphstore.table_files.saving import FORMATS, write_csv, write_tables
from graphstore.table_files.workbooks import xlsx_bytes

__all__ = ["FORMATS", "csv_bytes", "write_csv", "write_tables", "xlsx_bytes"]
