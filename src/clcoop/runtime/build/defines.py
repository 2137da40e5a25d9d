"""Turns the values of ``build(defines=...)`` into checked OpenCL C."""

import math
import re
from collections.abc import Mapping

import numpy as np

from clcoop.runtime import dtypes
from clcoop.runtime.build.lexing import blank_comments

_NAME = re.compile(r"[A-Za-z_]\w*(\([\w ,]*\))?", re.ASCII)


def render_defines(defines: Mapping[str, object] | None) -> dict[str, str]:
    if defines is None:
        return {}
    if not isinstance(defines, Mapping):
        raise TypeError(f"defines must be a dict of names and values, not {type(defines).__name__}")
    for name in defines:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ValueError(f"defines: {name!r} is not a macro name")
        if name.lower().startswith("coop__"):
            raise ValueError(f"defines: {name!r} is private to clcoop")
    return {name: _render(f"defines[{name!r}]", value) for name, value in defines.items()}


def _render(label: str, value: object) -> str:
    if isinstance(value, str):
        if re.search(r"[\r\n\0]|\\\s*$", value) or "/*" in blank_comments(value):
            raise ValueError(f"{label} must be one line of code, with no comment left open")
        return value
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, int | np.integer):
        return integer_literal(label, value)
    if isinstance(value, float | np.float32):
        return real_literal(value)
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        name = dtypes.c_name(np.dtype(value))
        if name is None:
            raise TypeError(f"{label}: {value} is not built into OpenCL C; give its name as a str")
        return name
    raise TypeError(
        f"{label} must be an int, float, bool, dtype or a str of code, not {type(value).__name__}"
    )


def integer_literal(label: str, value: int | np.integer) -> str:
    """A literal that ``#if`` can read too, and so without a cast."""
    number = int(value)
    if not -(2**63) <= number < 2**64:
        raise ValueError(f"{label}: {number} does not fit in 64 bits")
    if isinstance(value, np.integer):
        suffix = {"u4": "U", "i8": "L", "u8": "UL"}.get(value.dtype.str[1:], "")
    else:
        suffix = "" if -(2**31) <= number < 2**31 else "L" if number < 2**63 else "UL"
    # C has no negative literals, and the lowest value's magnitude does not fit its type.
    return f"{number}{suffix}" if number >= 0 else f"({number + 1}{suffix} - 1)"


def real_literal(value: float | np.float32) -> str:
    """A hexadecimal literal, which is exact."""
    single = isinstance(value, np.float32)
    if math.isfinite(value):
        return f"({float(value).hex()}{'f' if single else ''})"
    text = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return f"({text})" if single else f"((double){text})"
