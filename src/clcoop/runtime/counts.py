"""Checks the counts that stencils and ring plans are given."""

import numpy as np


def whole_number(label: str, given: object, least: int, most: int) -> int:
    if isinstance(given, bool) or not isinstance(given, (int, np.integer)):
        raise TypeError(f"{label} must be an integer, not {type(given).__name__}")
    if not least <= int(given) <= most:
        raise ValueError(f"{label} must be from {least} to {most}, not {given}")
    return int(given)
