"""What lies beyond each side of a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from clcoop.expr.tracer.stages import AXES
from clcoop.runtime.dtypes import DType, refuse_masked

Boundary = str | Sequence[str | Sequence[str]]
Fill = float | Sequence[float]
Sides = tuple[str, str]  # low and high

# With their names in grid.cl. The two that keep cells differ only in how many.
RULES = {
    "interior": "FIXED",
    "fixed": "FIXED",
    **{rule: rule.upper() for rule in ("periodic", "constant", "edge", "reflect", "symmetric")},
}
KEEPING = ("interior", "fixed")
MIRRORS = ("reflect", "symmetric")
_SCIPY_MODES = {"wrap": "periodic", "nearest": "edge", "mirror": "reflect"}


def parse_boundary(boundary: Boundary) -> Sides | list[Sides]:
    """The sides of all axes, or of each."""
    if isinstance(boundary, str):
        return _sides(boundary)
    if not isinstance(boundary, (tuple, list)) or len(boundary) not in AXES:
        raise TypeError(f"boundary must be a name, or a tuple with one for each axis: {boundary!r}")
    return [_sides(each) for each in boundary]


def _sides(given: str | Sequence[str]) -> Sides:
    pair = (given, given) if isinstance(given, str) else given
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise TypeError(f"an axis's boundary must be a name, or a pair of them, not {given!r}")
    for rule in pair:
        if not isinstance(rule, str) or rule not in RULES:
            message = f"boundary must be one of {', '.join(RULES)}, not {rule!r}"
            if (ours := _SCIPY_MODES.get(str(rule))) is not None:
                message += f": that is {ours!r} here, and SciPy's 'reflect' is 'symmetric'"
            raise ValueError(message)
    if pair.count("periodic") == 1:
        raise ValueError(f"an axis is periodic on both sides or on neither, not {given!r}")
    return pair[0], pair[1]


def sides_of_three_axes(parsed: Sides | list[Sides], rank: int) -> tuple[Sides, ...]:
    """An axis that the grid lacks is periodic, which costs nothing."""
    each = parsed if isinstance(parsed, list) else [parsed] * rank
    if len(each) != rank:
        raise ValueError(
            f"boundary names {len(each)} axes, and the grid has {rank}: the two sides of one axis"
            " are a pair within the tuple"
        )
    given = dict(zip(AXES[rank], each, strict=True))
    return tuple(given.get(axis, ("periodic", "periodic")) for axis in range(3))


def check_lengths(sides: Sequence[Sides], size: Sequence[int], radii: Sequence[int]) -> None:
    """A read must not pass through a mirror and out of another kind of side."""
    for pair, length, radius in zip(sides, size, radii, strict=True):
        if pair[0] != pair[1] and set(pair) & set(MIRRORS) and 0 < length <= radius:
            raise ValueError(
                f"an axis with the sides {pair} must be longer than the stencil's radius of"
                f" {radius}, and has {length} cells"
            )


def parse_fill(fill: Fill, parsed: Sides | list[Sides]) -> npt.NDArray[Any]:
    refuse_masked("fill", fill)
    numbers = np.array(fill)
    if numbers.dtype.kind not in "biuf" or numbers.ndim > 1:
        raise TypeError(f"fill must be a number, or one for each field, not {fill!r}")
    if numbers.any() and "constant" not in np.ravel(parsed):
        raise ValueError(
            'fill lies beyond a constant side, and there is none: pass boundary="constant"'
        )
    return numbers


def fills_of(fill: npt.NDArray[Any], fields: int, dtype: DType) -> bytes:
    """As `job` in grid.cl has them."""
    if fill.ndim and len(fill) != fields:
        raise ValueError(f"fill has {len(fill)} numbers, and the stencil has {fields} fields")
    fills = np.zeros(-(-fields * dtype.itemsize // 8) * 8 // dtype.itemsize, dtype)
    fills[:fields] = as_items("fill", fill, dtype)
    return fills.tobytes()


def as_items(label: str, numbers: npt.NDArray[Any], dtype: DType) -> npt.NDArray[Any]:
    """For a field of `dtype`. Floats are rounded, and nothing else may change."""
    if dtype.kind == "f":
        return numbers.astype(dtype)
    if numbers.dtype.kind == "f" and (abs(numbers) >= np.float64(2**53)).any():
        raise ValueError(f"{label} is too large to be exact as floats: pass an array of {dtype}")
    with np.errstate(invalid="ignore"):
        items = numbers.astype(dtype)
    if (wrong := numbers[items != numbers]).size:
        raise ValueError(f"{label} has {wrong[0]}, which a field of {dtype} cannot hold")
    return items
