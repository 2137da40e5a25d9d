"""Private: ``runs``."""
