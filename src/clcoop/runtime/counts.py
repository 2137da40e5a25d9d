"""Checks the counts that users give."""

import operator
from typing import Any

_MOST = 2**62 - 1


def as_integer(label: str, given: Any) -> int:
    try:
        return operator.index(given)
    except TypeError:
        raise TypeError(f"{label} must be an integer, not {type(given).__name__}") from None


def checked_count(label: str, given: Any, least: int, most: int = _MOST, where: str = "") -> int:
    if not least <= (count := as_integer(label, given)) <= most:
        limits = f"at least {least} and below 2^62" if most == _MOST else f"from {least} to {most}"
        raise ValueError(f"{label} must be {limits}{where}, not {count}")
    return count


def whole_number(label: str, given: Any, least: int, most: int = _MOST) -> int:
    """The same, where True would more likely be a mistake than a 1."""
    if isinstance(given, bool):
        raise TypeError(f"{label} must be an integer, not bool")
    return checked_count(label, given, least, most)
