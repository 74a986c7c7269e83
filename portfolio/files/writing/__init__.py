"""Tables as files that load back equal, and that a spreadsheet can open safely."""

from portfolio.files.writing.delimited import csv_bytes
from portfolio.files.writing.saving import FORMATS, write_csv, write_tables
from portfolio.files.writing.workbooks import xlsx_bytes

__all__ = ["FORMATS", "csv_bytes", "write_csv", "write_tables", "xlsx_bytes"]
