"""Private: the host side of ``ragged.h``."""
