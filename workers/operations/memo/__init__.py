"""The credit memo of one firm."""
