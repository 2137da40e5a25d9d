"""Private: the host side of ``arena.h``."""
