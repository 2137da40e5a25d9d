"""NumPy's indexing, by integers, slices, None, ``...`` and arrays of integers."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.expr.tracer.graph import BOOL, Axis, Step, Term
from clcoop.expr.tracer.recording import INDEX, Recording
from clcoop.expr.tracer.refusals import LIST_COMES_FIRST, refusal
from clcoop.expr.tracer.scalars import settled
from clcoop.expr.tracer.views import Part, Shaped, Value, part_of, placed, viewed
from clcoop.runtime.launch.layouts import LAYOUT

_LIST_IS_WHOLE = "a List's length is on the device, so it cannot be sliced: pass its array()"


class _Run(NamedTuple):
    """Evenly spaced indices on the host, such as ``np.arange(len(x))``. They need no gather."""

    shape: Shaped
    first: int
    last: int
    step: int
    axis: int | None  # of the shape, along which they run

    def start_in(self, length: int) -> int:
        if not all(-length <= each < length for each in (self.first, self.last)):
            raise IndexError(f"indices from {self.first} to {self.last} do not fit length {length}")
        return self.first % length


def parts_of(key: Any) -> tuple[Any, ...]:
    return key if type(key) is tuple else (key,)


def has_ellipsis(parts: Sequence[Any]) -> bool:
    return any(part is ... for part in parts)


def with_ellipsis(parts: Sequence[Any]) -> tuple[Any, ...]:
    """The same key, with the axes that it leaves out made explicit."""
    return (*parts,) if has_ellipsis(parts) else (*parts, ...)


def is_on_host(part: Any) -> bool:
    """Whether a part of a key is several indices that the function has made itself."""
    return type(part) in (list, range) or (type(part) is np.ndarray and part.ndim > 0)


def is_everything(key: object) -> bool:
    return all(
        part is ... or (type(part) is slice and part.start is part.stop is part.step is None)
        for part in parts_of(key)
    )


def indexed(run: Recording, shape: Shaped, key: Sequence[Any]) -> tuple[Part, list[Term]]:
    """The part that a key selects, and the indices that its window follows. Arrays in the key are
    Values."""
    parts = list(map(_plain, key))
    if shape.list_position is not None:
        _index_list_on_device(run, parts, len(shape.lengths))
    arrays = [
        part if type(part) is Value else Value(run.graph.literal(0, INDEX), part.shape)
        for part in parts
        if type(part) in (Value, _Run)
    ]
    shadow = np.broadcast_to(False, shape.lengths)
    shadow[tuple(slice(None) if type(p) in (Value, _Run) else p for p in parts)]  # NumPy's errors

    picked, lengths, axes, indices = run.shape_of(*arrays), list[int](), list[Axis](), list[Term]()
    turn, first_picked = _turn_of_picks(parts), 0
    spanned = len(shape.lengths) - sum(part is not None and part is not ... for part in parts)
    for number, given in enumerate(with_ellipsis(parts)):
        if number == turn:
            first_picked, lengths = len(lengths), [*lengths, *picked.lengths]
        for part in [slice(None)] * spanned if given is ... else [given]:
            if part is None:
                lengths.append(1)
            elif type(part) is Value:
                indices.append(_checked(run, part, shape, len(axes)))
                axes.append(Axis(0, 1, len(indices) - 1))
            elif type(part) is _Run:
                if not axes and shape.list_position is not None:
                    raise refusal(_LIST_IS_WHOLE)
                start = part.start_in(shape.lengths[len(axes)])
                end = first_picked + len(picked.lengths) - len(part.shape.lengths)
                axes.append(
                    Axis(start) if part.axis is None else Axis(start, part.step, ~(end + part.axis))
                )
            elif type(part) is slice:
                kept = range(shape.lengths[len(axes)])[part]
                if not axes and shape.list_position is not None:
                    _check_list_slice(part, bool(lengths))
                # For now an axis is its complement, since the rank is not known yet.
                axes.append(Axis(kept.start if kept else 0, kept.step, ~len(lengths)))
                lengths.append(len(kept))
            else:
                axes.append(Axis(part % shape.lengths[len(axes)]))

    if picked.list_position is not None and first_picked:
        raise refusal(LIST_COMES_FIRST)
    keeps_list = shape.list_position is not None and axes[0].along == ~0
    result = Shaped(tuple(lengths), shape.list_position if keeps_list else picked.list_position)
    axes = [
        axis._replace(along=~axis.along - len(lengths)) if axis.along and axis.along < 0 else axis
        for axis in axes
    ]
    moved = placed(range(first_picked, first_picked + len(picked.lengths)), result).window
    return part_of(axes, result), [viewed(each, moved) for each in indices]


def _plain(part: Any) -> Any:
    if is_on_host(part):
        return _evenly_spaced(np.asarray(settled(part)))
    if type(part) is Value:
        if part.term.dtype == BOOL:
            raise refusal(
                "x[mask] cannot be traced: write np.where(mask, a, b), or use clcoop.select"
            )
        if part.term.dtype.kind not in "iu":
            raise IndexError(f"an array of indices must hold integers, not {part.term.dtype}")
        return part
    if part is None or part is ... or type(part) is slice:
        return part
    if isinstance(part, bool) or not isinstance(part, (int, np.integer)):
        raise refusal(
            f"an index of {type(part).__name__} cannot be traced: use integers, slices, None, and"
            " arrays of integers that are passed as arguments"
        )
    return operator.index(part)


def _evenly_spaced(indices: Any) -> "_Run":
    flat, axes = indices.ravel(), [n for n, length in enumerate(indices.shape) if length != 1]
    if flat.dtype.kind in "iu" and flat.size and len(axes) <= 1:
        first, last = int(flat[0]), int(flat[-1])
        step = (last - first) // max(flat.size - 1, 1)
        if (first < 0) == (last < 0) and (np.diff(flat.astype(INDEX)) == step).all():
            return _Run(Shaped(indices.shape), first, last, step, axes[0] if axes else None)
    raise refusal(
        "indices that a function makes itself must be evenly spaced integers of one sign, as those"
        " of np.arange are: pass others as an argument"
    )


def _index_list_on_device(run: Recording, parts: list[Any], rank: int) -> None:
    """Only the device can tell which item an integer means, and whether there is one."""
    taking = [n for n, part in enumerate(parts) if part is not None and part is not ...]
    for first in taking[:1]:
        if type(parts[first]) is int and (len(taking) == rank or not has_ellipsis(parts[:first])):
            parts[first] = Value(run.term(parts[first], INDEX), Shaped())


def _check_list_slice(part: slice, has_axes_before: bool) -> None:
    if has_axes_before:
        raise refusal(LIST_COMES_FIRST)
    if not is_everything(part):
        raise refusal(_LIST_IS_WHOLE)


def _turn_of_picks(parts: Sequence[Any]) -> int:
    """The arrays' axes replace them if they and the integers are adjacent, and else come first."""
    advanced = [number for number, part in enumerate(parts) if type(part) in (Value, _Run, int)]
    return advanced[0] if advanced and advanced[-1] - advanced[0] < len(advanced) else 0


def _checked(run: Recording, index: Value, shape: Shaped, axis: int) -> Term:
    """One that is out of range fails the results, and reads the first item meanwhile."""
    if not run.readable(shape)[axis] and 0 not in index.shape.lengths:
        raise IndexError(
            f"axis {axis} of an array of shape {run.readable(shape)} has no item to take"
        )
    length, place = run.term(run.count(shape, [axis]), INDEX), index.term.cast(INDEX)
    if index.term.dtype.kind == "i":
        place = (place < 0).choose(place + length, place)
    is_outside = (place < 0) | (place >= length)
    run.fail_where(Value(is_outside, index.shape), LAYOUT.ERROR_BAD_INDEX)
    return is_outside.choose(0, place)


# ---- In a stencil, ``u[-1, 0]`` is `u` as seen from one cell further along the first axis.


def offsets_in(key: Any, rank: int) -> tuple[int, ...]:
    example = f"u[{', '.join(['-1', '0', '0'][:rank])}]"
    parts = parts_of(key)
    try:
        if any(isinstance(part, bool) for part in parts):
            raise TypeError
        offsets = tuple(map(operator.index, parts))
    except TypeError:
        raise refusal(
            f"a stencil's indices are whole offsets from the cell, as in {example}, not {key!r}"
        ) from None
    if len(offsets) != rank:
        raise refusal(
            f"the grid has {rank} {'axis' if rank == 1 else 'axes'}, so an index needs as many"
            f" offsets, as in {example}, not {len(offsets)}"
        )
    return offsets


def shifted(value: Value, offsets: tuple[int, ...]) -> Value:
    if not any(offsets):
        return value
    term: Term = value.term
    return Value(term.graph.add(Step("shift", term.dtype, (term.number,), offsets)), value.shape)
