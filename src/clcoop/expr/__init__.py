"""Private: turning dtypes, operators and expressions into OpenCL C."""
