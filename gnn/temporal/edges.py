"""What a similarity edge holds. Its readers import this, and not the compiled search."""

METHOD = 2
"""Raise this with any change to the edges, so that stored ones are rebuilt."""
WEIGHTS = ["kernel", "weight", "uncertainty"]
MARKS = ["chosen", "nearest"]
"""Whether a pair is among a report's peers of the highest weight, and of the highest kernel."""
