"""Risk over time: a network of similar firms from their statements, and models that follow it."""
