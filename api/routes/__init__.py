"""The routes of `/v1`, by subject. They translate HTTP to the use cases, and decide nothing."""
