"""Fills the gaps in entities and statements, each with an interval, and measures its own error."""

from knockon.gnn.imputation.imputer import Imputation, impute

__all__ = ["Imputation", "impute"]
