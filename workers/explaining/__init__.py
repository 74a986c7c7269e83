"""Explaining one firm's score, and asking what would change it."""
