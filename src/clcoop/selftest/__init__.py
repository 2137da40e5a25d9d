"""Private: the trials of ``clcoop check``."""
