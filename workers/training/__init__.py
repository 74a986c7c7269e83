"""Training, scoring and comparing default models."""
