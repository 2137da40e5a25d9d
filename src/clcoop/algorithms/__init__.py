"""Private: whole-array algorithms, each beside its kernels."""
