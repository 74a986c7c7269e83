"""Tables as files that load back equal, and that a spreadsheet can open safely."""

from knockon.portfolio.files.writing.delimited import csv_bytes
from knockon.portfolio.files.writing.saving import FORMATS, write_csv, write_tables
from knockon.portfolio.files.writing.workbooks import xlsx_bytes

__all__ = ["FORMATS", "csv_bytes", "write_csv", "write_tables", "xlsx_bytes"]
