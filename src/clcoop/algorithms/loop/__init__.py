"""Private: ``Loop``."""
