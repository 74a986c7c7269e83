"""Groups of connected clients, lenders' exposures to them, and circles of guarantees."""
