"""Correlated defaults, then the cascade, over many scenarios."""
