"""Adaptive meta-weighting: a model that learns how much to trust each training row."""
