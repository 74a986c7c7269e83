"""Which model is active, who decided so, and analysts' overrides."""
