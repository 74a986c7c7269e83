"""What to do about a shock: how large it may be, whom to support, and which exposure to shed."""
