"""Users' files and DataFrames in, validated `Tables` out."""

from graphstore.inputs.options import ReadOptions, Stored
from graphstore.inputs.reading import Reading, read_tables

__all__ = ["ReadOptions", "Reading", "Stored", "read_tables"]
