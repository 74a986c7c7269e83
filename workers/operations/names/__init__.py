"""Finding firms by name, and deciding which names are one firm."""
