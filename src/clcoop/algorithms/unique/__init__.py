"""Private: ``unique``."""
