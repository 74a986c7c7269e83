"""Queueing, leasing and supervising jobs, whatever they do."""
