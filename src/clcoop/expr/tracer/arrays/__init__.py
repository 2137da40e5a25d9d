"""Private: what a traced function gets in place of arrays."""
