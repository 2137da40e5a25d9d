"""Private: ``searchsorted``."""
