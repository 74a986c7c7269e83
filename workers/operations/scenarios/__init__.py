"""Storing scenarios, and running them."""
