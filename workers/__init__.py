"""The operations behind every front door, and the runtime that runs them as jobs."""
