"""Private: ``top_k`` and ``quantile``."""
