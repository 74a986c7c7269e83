"""Networks that are known only by their totals. No link estimated here is stored as a fact."""
