"""Rounds positive integers to powers of two."""


def power_below(number: int) -> int:
    """The greatest that is no larger."""
    return 1 << number.bit_length() - 1


def power_above(number: int) -> int:
    """The least that is no smaller."""
    return 1 << (number - 1).bit_length()
