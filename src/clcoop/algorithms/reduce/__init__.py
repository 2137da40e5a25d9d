"""Private: ``reduce``."""
