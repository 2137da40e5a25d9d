"""Private: a stencil's kernels, each beside its host side."""
