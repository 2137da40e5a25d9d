"""Private: the host side of ``heap.h``."""
