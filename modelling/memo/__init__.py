"""A credit memo: all that is known of one firm, on a page that prints."""
