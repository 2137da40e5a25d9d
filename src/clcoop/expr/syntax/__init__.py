"""Private: reading the OpenCL C that users give as expressions and statements."""
