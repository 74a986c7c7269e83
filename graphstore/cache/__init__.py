"""Arrays on this machine's disk, shared by its processes. They may be deleted at any time."""
