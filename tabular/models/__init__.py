"""The models that read a table of features."""
