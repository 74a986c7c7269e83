"""What a model scores: firms, or transactions."""
