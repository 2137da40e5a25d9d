"""Private: ``scan``."""
