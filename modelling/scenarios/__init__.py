"""Named scenarios, and what they do to accounts, PDs and expected loss."""
