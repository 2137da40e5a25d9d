"""Private: NumPy's ufuncs and functions, in terms of a graph's steps."""
