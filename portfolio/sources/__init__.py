"""Data that is not kept as tables in files: databases, graphs and public registers.

Each source gives DataFrames, which `portfolio.files.read_tables` validates like any others.
"""
