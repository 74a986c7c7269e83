"""Comparing models on few examples, and what AMetaW made of each label."""
