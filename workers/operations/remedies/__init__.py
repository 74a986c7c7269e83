"""Reverse stress, support, mitigation and reconstruction on stored portfolios."""
