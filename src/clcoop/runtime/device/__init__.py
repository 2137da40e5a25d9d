"""Private: finding devices, and choosing the path that each takes."""
