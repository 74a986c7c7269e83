"""Why a firm has its score, and what would change it."""
