"""Private: the host side of ``hash.h``."""
