"""Ring buffers that are planned ahead, and stencils that stream planes through them."""
