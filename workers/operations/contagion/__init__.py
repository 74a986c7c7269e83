"""The contagion analyses on stored portfolios: what front doors ask for, and what workers do."""
