"""What lies beyond each side of a grid."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from clcoop.expr.tracer.stages import AXES
from clcoop.runtime.dtypes import DType, refuse_masked

Boundary = str | Sequence[str | Sequence[str]]
Fill = float | Sequence[float]
Sides = tuple[str, str]  # low and high

RULES = ("fixed", "periodic", "constant", "reflect", "symmetric")  # as in grid.cl
MIRRORS = ("reflect", "symmetric")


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
            raise ValueError(f"boundary must be one of {', '.join(RULES)}, not {rule!r}")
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


def parse_fill(fill: Fill, parsed: Sides | list[Sides]) -> npt.NDArray[np.float64]:
    refuse_masked("fill", fill)
    numbers = np.array(fill)
    if numbers.dtype.kind not in "biuf" or numbers.ndim > 1:
        raise TypeError(f"fill must be a number, or one for each field, not {fill!r}")
    if numbers.any() and "constant" not in np.ravel(parsed):
        raise ValueError(
            'fill lies beyond a constant side, and there is none: pass boundary="constant"'
        )
    return numbers.astype(np.float64)


def fills_of(fill: npt.NDArray[np.float64], fields: int, dtype: DType) -> bytes:
    """As `job` in grid.cl has them."""
    if fill.ndim and len(fill) != fields:
        raise ValueError(f"fill has {len(fill)} numbers, and the stencil has {fields} fields")
    fills = np.zeros(fields + fields % 2, dtype)
    fills[:fields] = fill
    return fills.tobytes()
