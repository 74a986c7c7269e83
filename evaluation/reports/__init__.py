"""Figures and validation tables as self-contained HTML pages."""
