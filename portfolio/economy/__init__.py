"""A seeded synthetic economy. It shows mechanics and speed, and says nothing about accuracy."""

from knockon.portfolio.economy.generator import generate, true_ties

__all__ = ["generate", "true_ties"]
