"""Job records and their leases."""
