"""What users can ask for. An operation pulls a snapshot, calls a library and publishes."""
