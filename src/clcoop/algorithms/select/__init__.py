"""Private: ``select``."""
