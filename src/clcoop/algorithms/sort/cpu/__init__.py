"""The CPU shape of a sort of words."""
