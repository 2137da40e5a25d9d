"""Private: the planner for ``ring.h``."""
