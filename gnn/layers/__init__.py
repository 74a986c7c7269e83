"""Message passing, and the sparse operations under it."""
