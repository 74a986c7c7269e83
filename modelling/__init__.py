"""Training, scoring and explaining from a snapshot, with no service."""
