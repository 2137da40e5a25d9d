"""Private: the host side of ``worklist.h``."""
