"""Turns a histogram's edges into what edges.cl needs to put each value where NumPy does."""

import struct
from typing import Any

import numpy as np
import numpy.typing as npt

from clcoop.dispatch.programs import Settings
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType, unsigned

Numbers = npt.NDArray[Any]
Ends = tuple[Any, Any]
MOST_INTERVALS = 2**28
_ROUNDING = 2**-23  # of a bias in float32, and of its addition
_LARGEST_SCALE = 1e30  # beyond which a subnormal distance, which a device may drop, would count


def edge_settings(dtype: DType) -> Settings:
    wide = _widened(dtype)
    return {
        "EDGE_VALUE": dtypes.c_name(wide),
        "EDGE_DISTANCE": dtypes.c_name(_distance_dtype(wide)),
        "KEYS_ARE_HALF": dtype == np.float16,
    }


def intervals_of(edges: Numbers, dtype: DType, ends: Ends) -> tuple[bytes, Numbers]:
    """An ``edge_guide``, and each bin's least value. The last bin includes its upper edge. `ends`
    is the range, if the edges were made from one."""
    wide, compared = _widened(dtype), edges.astype(np.result_type(edges.dtype, dtype))
    with np.errstate(all="ignore"):
        if wide.kind == "f":
            bounds = _float_bounds(compared, wide)
        else:
            bounds = _clipped(*_integer_bounds(compared, wide), ends)
        starts, highest = bounds[0][bounds[0] <= bounds[1]], bounds[1]
        if not starts.size:  # so that no value is inside
            starts, highest = np.ones(1, wide), wide.type(0)
        guess = _guess(starts, highest)
    guide = struct.pack("=8s8s3fI", starts[0].tobytes(), highest.tobytes(), *guess, starts.size - 1)
    return guide, starts


def _widened(dtype: DType) -> DType:
    return np.dtype(f"{dtype.kind.replace('b', 'u')}{max(dtype.itemsize, 4)}")


def _distance_dtype(wide: DType) -> DType:
    return wide if wide.kind == "f" else unsigned(wide.itemsize)


def _float_bounds(edges: Numbers, dtype: DType) -> tuple[Numbers, Any]:
    """The least value from each lower edge on, and the greatest up to the last edge."""
    nearest = edges.astype(dtype)
    above, below = (np.nextafter(nearest, dtype.type(sign * np.inf)) for sign in (1, -1))
    return np.where(nearest < edges, above, nearest)[:-1], np.where(
        nearest > edges, below, nearest
    )[-1]


def _integer_bounds(edges: Numbers, dtype: DType) -> tuple[Numbers, Any]:
    """The same, without the edges that no value reaches."""
    limits, last = np.iinfo(dtype.str), edges[-1:]
    if edges.dtype.kind == "f":
        edges, last = edges.astype(np.float64), last.astype(np.float64)
    else:  # as Python's, since the limits may not fit their dtype
        edges, last = edges.astype(object), last.astype(object)
    lower = edges[:-1][edges[:-1] <= limits.max] if last >= limits.min else edges[:0]
    starts = np.full(lower.size, limits.min, dtype)
    starts[lower > limits.min] = _least_integers(lower[lower > limits.min], dtype)
    if last >= limits.max or last < limits.min:
        return starts, dtype.type(limits.max)
    beyond = np.nextafter(last, np.inf) if last.dtype.kind == "f" else last + 1
    return starts, (_least_integers(beyond, dtype) - 1)[0]


def _clipped(starts: Numbers, highest: Any, ends: Ends) -> tuple[Numbers, Any]:
    """NumPy compares integers exactly with the range's integers, which the edges have rounded."""
    limits = np.iinfo(starts.dtype).min, int(highest)
    low, high = (
        nearer(int(end), limit) if isinstance(end, (int, np.integer)) else limit
        for end, limit, nearer in zip(ends, limits, (max, min), strict=True)
    )
    if low > high:
        return starts[:0], highest
    return np.maximum(starts, starts.dtype.type(low)), starts.dtype.type(high)


def _least_integers(edges: Numbers, dtype: DType) -> Numbers:
    """Those that are not below the edges once they are rounded, as NumPy rounds them to compare."""
    if edges.dtype.kind != "f":
        return edges.astype(dtype)
    below = np.floor(np.nextafter(edges, -np.inf))
    halfway = below.astype(dtype) + ((np.ceil(edges) - below) // 2).astype(dtype)
    least: Numbers = halfway + (halfway.astype(edges.dtype) < edges)
    return least


def _guess(starts: Numbers, highest: Any) -> tuple[float, float, float]:
    """The scale and the two biases. A guess never falls as a value grows, so those that suit each
    bin's least and greatest value suit all."""
    is_float, word = starts.dtype.kind == "f", _distance_dtype(starts.dtype)
    before = np.nextafter(starts[1:], starts.dtype.type(-np.inf)) if is_float else starts[1:] - 1
    ends = np.append(np.where(starts[1:] > starts[:-1], before, starts[:-1]), highest)
    first, last = (
        (each.view(word) - starts[:1].view(word)).astype(np.float32) for each in (starts, ends)
    )
    scale = float(np.float32(starts.size / (float(last[-1]) + (not is_float) or 1)))
    numbers, slack = np.arange(starts.size), (starts.size + 1) * _ROUNDING
    low = 1 + (numbers - last * np.float32(scale)).min() - slack
    high = (numbers - first * np.float32(scale)).max() + slack
    if not (scale < _LARGEST_SCALE and np.isfinite(low + high)):
        return 0, 0, starts.size
    return scale, low, high
