"""The book's claims as facilities, each with the terms that a loan tape gives it.

`words` knows the tape's columns and words, `terms` reads their values, and `book` joins them to
the claims of `portfolio.exposure`.
"""
