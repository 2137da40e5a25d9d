"""Private: the host side of what kernels share."""
