"""Training, evaluating, refitting and adapting models."""
