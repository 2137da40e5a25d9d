"""Private: choosing a stencil's depth and tiling."""
