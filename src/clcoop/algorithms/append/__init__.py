"""Private: ``append``."""
