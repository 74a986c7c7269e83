"""Supplier risk: what stops when a supplier does, for the whole network and for one buyer."""
