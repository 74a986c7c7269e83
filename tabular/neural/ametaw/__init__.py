"""Adaptive meta-weighting: a model that learns how much to trust each training row."""

from tabular.neural.ametaw.model import AMetaW

__all__ = ["AMetaW"]
