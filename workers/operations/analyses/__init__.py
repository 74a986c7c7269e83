"""Stored analyses: reopening, rerunning and comparing them, and how long they are kept."""
