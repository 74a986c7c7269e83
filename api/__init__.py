"""The HTTP API under `/v1`, and the web page that is built on it."""
