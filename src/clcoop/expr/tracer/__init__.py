"""Private: tracing Python functions of arrays and scalars into typed OpenCL C."""
