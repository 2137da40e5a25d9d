"""Private: ``take``."""
