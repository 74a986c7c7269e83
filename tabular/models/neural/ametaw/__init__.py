"""Adaptive meta-weighting: a model that learns how much to trust each training row."""

from knockon.tabular.models.neural.ametaw.model import AMetaW

__all__ = ["AMetaW"]
