"""Private: the three kinds of fused kernel, which take chunks, rows or columns."""
