"""Private: checking arguments, ordering commands and enqueueing kernels."""
