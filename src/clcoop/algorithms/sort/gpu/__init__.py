"""The GPU shape of a sort of words."""
