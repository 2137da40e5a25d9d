"""Private: hash sets and maps, with their calls on whole arrays."""
