"""Knockon: which firms are likely to fail, why, and who gets hit when they do."""
