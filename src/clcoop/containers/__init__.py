"""Private: structures that need algorithms."""
