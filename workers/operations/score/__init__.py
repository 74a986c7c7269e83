"""Scoring a portfolio, or what is not in it, with a saved model."""
