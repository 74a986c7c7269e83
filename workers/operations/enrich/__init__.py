"""Adding what public registers know to a portfolio."""
