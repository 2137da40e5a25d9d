"""Contiguous views for a user's kernel, which sees only a pointer.

OpenCL can point at a buffer's start, or at a multiple of the device's alignment. For a view that
starts anywhere else, the kernel gets a copy, which goes back afterwards if it may have changed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime import dtypes
from clcoop.runtime.device import workarounds
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import keep_until
from clcoop.runtime.launch.signature import Parameter
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.allocation import allocation_of
from clcoop.runtime.memory.pools import Memory, pool_of


def view_memory(parameter: Parameter, view: cla.Array, launch: Launch) -> Memory:
    """Memory that starts at the view's first item. If only a copy can, `launch` notes that."""
    if view.size == 0:
        return None
    if not view.flags.forc:
        raise ValueError(
            f"{parameter.label} is a strided view (shape {view.shape}, strides {view.strides}), but"
            " the kernel sees only a pointer: pass a contiguous array, or the base and its strides"
        )
    allocation = allocation_of(view.base_data)  # from its root: a sub-buffer cannot have its own
    if view.offset < 0 or view.offset + view.nbytes > allocation.size:
        raise ValueError(f"{parameter.label} reaches outside its buffer: check its offset")
    start = allocation.start + view.offset
    if isinstance(view.base_data, cl.SVMPointer):
        return _shared_virtual_view(parameter, view, start)
    if start % (launch.queue.device.mem_base_addr_align // 8):
        launch.copied = (*launch.copied, parameter.index)
        return None
    root = cast(cl.Buffer, cl.Buffer.from_int_ptr(allocation.root))
    if not allocation.is_resident and workarounds.needs_whole_buffer_first(launch.queue.device):
        launch.pooled.append(byte := pool_of(launch.queue).take(1))
        commands.copy(launch.queue, [view.events], (byte, 0), (root, start), 1)
    allocation.is_resident = True
    return root.get_sub_region(start, view.nbytes)


def _shared_virtual_view(parameter: Parameter, view: cla.Array, address: int) -> Memory:
    wanted = dtypes.BY_NAME.get(parameter.c_type)
    alignment = wanted.stored_width * wanted.scalar.itemsize if wanted else view.dtype.alignment
    if address % alignment:
        raise ValueError(
            f"{parameter.label} starts within shared virtual memory, and not at a multiple of"
            f" {alignment} bytes: pass a copy"
        )
    whole = cast(cl.SVMPointer, view.base_data).buf
    return cl.SVM(np.frombuffer(whole, np.uint8, view.nbytes, view.offset))


class _Reach(NamedTuple):
    """The bytes that one argument gives the kernel."""

    parameter: Parameter
    memory: Memory
    offset: int
    nbytes: int

    @property
    def place(self) -> tuple[int, int, int]:
        allocation = allocation_of(self.memory)
        start = allocation.start + self.offset
        return allocation.root, start, start + self.nbytes


class ViewCopies:
    """Those of one launch. The caller holds ENQUEUE_LOCK."""

    def __init__(self, launch: Launch, parameters: list[Parameter], args: Sequence[object]) -> None:
        """Refuses views whose copies would hide one argument's writes from another."""
        reaches = list(_reaches(launch, parameters, args))
        self._launch = launch
        self._views = [each for each in reaches if each.parameter.index in launch.copied]
        self._copies: dict[tuple[int, int, int], Memory] = {}  # equal views share one
        for view in self._views:
            for other in reaches:
                if not (other in self._views and other.place == view.place):
                    _check_apart(view, other)

    def copy_in(self) -> None:
        launch, pool = self._launch, pool_of(self._launch.queue)
        for view in self._views:
            if (copy := self._copies.get(view.place)) is None:
                copy = self._copies[view.place] = pool.take(view.nbytes)
                launch.pooled.append(copy)
                ends = (copy, 0), (view.memory, view.offset)
                commands.copy(launch.queue, launch.event_lists, *ends, view.nbytes)
            launch.values[view.parameter.index] = copy
        pool.trim()

    def copy_back(self, event: cl.Event) -> cl.Event:
        """Returns the event after which the views hold the writes of the kernel of `event`."""
        launch = self._launch
        written = {view.place: view for view in self._views if view.parameter.writable}
        for place, view in written.items():
            ends = (view.memory, view.offset), (self._copies[place], 0)
            event = commands.copy(launch.queue, launch.event_lists, *ends, view.nbytes)
            keep_until([event], launch.pooled)
        return event


def _reaches(
    launch: Launch, parameters: list[Parameter], args: Sequence[object]
) -> Iterator[_Reach]:
    for parameter, arg in zip(parameters, args, strict=True):
        if isinstance(arg, cla.Array):
            yield _Reach(parameter, arg.base_data, arg.offset, arg.nbytes)
            continue
        for value in launch.values[parameter.index : parameter.index + parameter.count]:
            if isinstance(value, (cl.Buffer, cl.tools.PooledBuffer)):
                yield _Reach(parameter, value, 0, value.size)


def _check_apart(view: _Reach, other: _Reach) -> None:
    (root, low, high), (other_root, other_low, other_high) = view.place, other.place
    is_written = view.parameter.writable or other.parameter.writable
    if is_written and root == other_root and max(low, other_low) < min(high, other_high):
        raise ValueError(
            f"{view.parameter.label} overlaps '{other.parameter.name}', and starts {low} bytes into"
            " its buffer, where the device can only be given a copy of it. Writes through one would"
            " not show in the other: declare both const, or pass the base and an offset"
        )
