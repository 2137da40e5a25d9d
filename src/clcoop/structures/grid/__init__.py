"""Private: the host side of ``grid.h``."""
