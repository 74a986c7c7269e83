"""The use cases behind every front door, and the Celery jobs that run them."""
