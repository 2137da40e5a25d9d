"""Checks a stencil's arrays, and says how they lie in memory."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl.array as cla

from clcoop.dispatch.operands import check_fits
from clcoop.expr.tracer.stages import AXES
from clcoop.runtime import dtypes
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.allocation import may_overlap
from clcoop.runtime.memory.strides import Shape
from clcoop.stencils.kernels.program import argument_room

_MOST_ARRAYS = 32


def grid_of(names: Sequence[str], args: Sequence[Any]) -> tuple[Shape, DType]:
    """The first field's shape and dtype."""
    if not args or not isinstance(args[0], cla.Array):
        raise TypeError("a stencil's first argument must be an array: the field that it steps")
    field = args[0]
    if field.dtype.kind not in "biuf" or field.dtype == np.float16:
        raise TypeError(
            f"{names[0]} must hold bools, integers, float32 or float64, not"
            f" {dtypes.describe(field.dtype)}: cast it with astype"
        )
    if field.ndim not in AXES:
        raise ValueError(f"{names[0]} must have 1, 2 or 3 axes, not {field.ndim}")
    for name, arg in zip(names, args, strict=True):
        if isinstance(arg, cla.Array) and arg.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {dtypes.describe(arg.dtype)}")
    return tuple(map(int, field.shape)), field.dtype


def check_inputs(names: Sequence[str], args: Sequence[Any], count: int, target: Target) -> None:
    """The first `count` are fields."""
    shape, dtype = args[0].shape, args[0].dtype
    if count > len(args):
        raise TypeError(
            f"the stencil returns {count} fields, so its first {count} arguments must be arrays"
        )
    for name, arg in zip(names[:count], args, strict=False):
        if not isinstance(arg, cla.Array):
            raise TypeError(
                f"the stencil returns {count} fields, so {name} must be an array of shape {shape}"
            )
    arrays = [
        (name, arg) for name, arg in zip(names, args, strict=True) if isinstance(arg, cla.Array)
    ]
    for number, (name, array) in enumerate(arrays):
        if number < count:
            _check_like(name, array, names[0], args[0])
        elif not broadcasts(array.shape, shape):
            raise ValueError(misfit(name, array.shape, shape))
        elif array.size and not _has_whole_items(array):
            raise ValueError(f"{name} has items that are not aligned: pass a copy of it")
    check_fits(names[0], args[0].size, dtype, target.device.max_mem_alloc_size)
    if len(arrays) > _MOST_ARRAYS or argument_room(target, len(arrays)) < 0:
        most = max(n for n in range(_MOST_ARRAYS + 1) if argument_room(target, n) >= 0)
        raise ValueError(f"the stencil has {len(arrays)} arrays, and this device takes {most}")


def check_outs(
    outs: list[cla.Array], names: Sequence[str], args: Sequence[Any], count: int
) -> None:
    """They may lie over the fields, which the first pass reads whole."""
    if outs and len(outs) != count:
        raise ValueError(f"the stencil has {count} fields, and out has {len(outs)}")
    for out in outs:
        _check_like("out", out, names[0], args[0])
        strides.check_writable("out", strides.spread_of(out))
        for name, arg in zip(names[count:], args[count:], strict=True):
            if isinstance(arg, cla.Array) and may_overlap(out, arg):
                raise ValueError(f"out overlaps {name}, which every step reads")
    if any(itertools.starmap(may_overlap, itertools.combinations(outs, 2))):
        raise ValueError("two arrays of out overlap")


def any_overlap(some: Sequence[cla.Array], others: Sequence[cla.Array]) -> bool:
    return any(itertools.starmap(may_overlap, itertools.product(some, others)))


def _check_like(name: str, array: cla.Array, first_name: str, first: cla.Array) -> None:
    if array.dtype != first.dtype:
        raise TypeError(
            f"{name} holds {array.dtype}, and the field {first_name} holds {first.dtype}"
        )
    if array.shape != first.shape:
        raise ValueError(
            f"{name} has shape {array.shape}, and the field {first_name} {first.shape}"
        )


def misfit(name: str, shape: Shape, grid: Shape) -> str:
    return f"{name} has shape {shape}, which does not broadcast to the fields' {grid}"


def broadcasts(shape: Shape, grid: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(grid), strict=False)
    return len(shape) <= len(grid) and all(length in (1, side) for length, side in pairs)


def _has_whole_items(array: cla.Array) -> bool:
    return strides.kind_of_array(array).form.alignment >= array.dtype.itemsize


def is_dense(array: cla.Array, shape: Shape) -> bool:
    """Whether it holds a whole grid in C order."""
    is_contiguous = strides.kind_of_array(array).form.rank == 0
    return array.size == math.prod(shape) and is_contiguous and _has_whole_items(array)


def start_on_words(arrays: Sequence[cla.Array]) -> bool:
    """Of those that are dense; the first is a field."""
    shape = arrays[0].shape
    return all(each.offset % strides.WORD_BYTES == 0 for each in arrays if is_dense(each, shape))


def broadcast_strides(array: cla.Array, rank: int) -> list[int]:
    """In items, along each axis of the grid."""
    pairs = zip(array.shape, array.strides, strict=True)
    steps = [stride // array.dtype.itemsize * (length > 1) for length, stride in pairs]
    return [0] * (rank - array.ndim) + steps
