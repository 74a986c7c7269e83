"""Explaining a firm's score, and a model's weights."""
