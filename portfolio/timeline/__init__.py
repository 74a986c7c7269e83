"""The time rules: what was known when, which outcomes count, and how data is split."""

HORIZON_MONTHS = 12
"""A default within this time after a score counts against it, unless the user says otherwise."""
