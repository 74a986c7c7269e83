"""Neural models on a table of features, for books with few failures."""
