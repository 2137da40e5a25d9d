"""Private: stencils over MPI."""
