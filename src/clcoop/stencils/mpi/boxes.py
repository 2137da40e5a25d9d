"""Boxes of cells in and around one rank's part, and copies between the arrays that hold them."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch import commands
from clcoop.runtime.memory.results import result_array
from clcoop.runtime.memory.strides import Shape
from clcoop.runtime.pyopencl_compat import array_attributes
from clcoop.stencils.arrays import is_dense
from clcoop.stencils.run import copy_array

Box = tuple[range, ...]  # counted from the part's first cell, so a lower neighbour's are negative


def shape_of(box: Box) -> Shape:
    return tuple(map(len, box))


def overlap(one: Box, other: Box) -> Box:
    pairs = zip(one, other, strict=True)
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def replaced(box: Box, axis: int, cells: range) -> Box:
    return (*box[:axis], cells, *box[axis + 1 :])


class Window(NamedTuple):
    """A box that an array holds."""

    box: Box
    origin: Shape  # the index in the array that the part's first cell would have

    @classmethod
    def at_start(cls, box: Box) -> "Window":
        return cls(box, tuple(-each.start for each in box))


@dataclass(eq=False)
class Block:
    """Arrays that have the same windows. Others may take their turn in the next pass."""

    arrays: Sequence[cla.Array]


class Place(NamedTuple):
    block: Block
    window: Window

    def within(self, box: Box) -> "Place":
        return Place(self.block, Window(overlap(self.window.box, box), self.window.origin))

    def views(self) -> list[cla.Array]:
        """PyOpenCL's own slicing would take most of the host's time in a pass."""
        views: list[cla.Array] = []
        for each in self.block.arrays:
            attributes = _sliced(self.window, each.context, each.dtype, each.shape, each.strides)
            queue: Any = each.queue  # or None
            views.append(result_array(attributes, queue, None, each.base_data, each.events))
            views[-1].offset += each.offset
        return views


@functools.lru_cache(maxsize=4096)
def _sliced(
    window: Window, context: cl.Context, dtype: DType, shape: Shape, strides: Shape
) -> dict[str, Any]:
    """Along axes that the array lacks, or has one item of, the view is to be broadcast."""
    lengths, offset = list(shape), 0
    for axis in range(-len(shape), 0):
        if shape[axis] > 1:
            lengths[axis] = len(window.box[axis])
            offset += (window.box[axis].start + window.origin[axis]) * strides[axis]
    return {**array_attributes(context, tuple(lengths), dtype, strides), "offset": offset}


def _is_run(view: cla.Array, shape: Shape) -> bool:
    """Of a buffer's bytes, which need no kernel to copy them."""
    return is_dense(view, shape) and isinstance(view.base_data, cl.MemoryObjectHolder)


class Copies:
    """Of the cells that each target has in common with each source in another block."""

    def __init__(self, targets: Iterable[Place], sources: Iterable[Place]) -> None:
        self._pairs = [
            (target.within(box), source.within(box))
            for target, source in itertools.product(targets, sources)
            if all(box := overlap(target.window.box, source.window.box))
            if target.block is not source.block
        ]

    def enqueue(self, queue: cl.CommandQueue, wait_for: list[cl.Event] | None = None) -> None:
        for target, source in self._pairs:
            for to, given in zip(target.views(), source.views(), strict=True):
                if _is_run(to, to.shape) and _is_run(given, to.shape):
                    event_lists = [to.events, given.events, list(wait_for or ())]
                    ends = (to.base_data, to.offset), (given.base_data, given.offset)
                    commands.copy(queue, event_lists, *ends, to.nbytes)
                else:
                    copy_array(given, out=to, queue=queue, wait_for=wait_for)
