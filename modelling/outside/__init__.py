"""Models that learned outside the book: the reference model, and another portfolio's."""
