"""Loading, exporting and backing up portfolios, and filling in what they lack."""
