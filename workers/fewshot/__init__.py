"""Jobs for the models that learn from few failures."""
