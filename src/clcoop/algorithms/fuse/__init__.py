"""Private: ``fuse``."""
