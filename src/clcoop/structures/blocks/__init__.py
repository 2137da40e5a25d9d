"""Private: what arenas and heaps share."""
