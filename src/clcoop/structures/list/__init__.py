"""Private: the host side of ``list.h``."""
