"""The time rules: what was known when, which outcomes count, and how data is split."""
