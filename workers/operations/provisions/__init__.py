"""Stages and lifetime expected loss for each facility."""
