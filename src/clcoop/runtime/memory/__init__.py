"""Private: pools, views and the errors that memory carries."""
