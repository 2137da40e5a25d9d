"""Launching a kernel until its results fit."""

from collections.abc import Iterable

import pyopencl as cl

from clcoop.errors import CapacityError, DeviceError
from clcoop.runtime.launch.events import event_list
from clcoop.runtime.launch.kernel import Kernel
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.ndrange import Size
from clcoop.structures.list.list import List, storage_of
from clcoop.structures.list.storage import ListStorage
from clcoop.structures.list.stripes import setup_for

_MOST_LAUNCHES = 8  # two are enough for a kernel that pushes the same each time


def collect(
    kernel: Kernel,
    queue: cl.CommandQueue,
    global_size: Size | None,
    local_size: Size | None,
    *args: object,
    global_offset: Size | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> cl.Event:
    """Launch `kernel` and wait. If a list overflows, grow it, undo the launch and repeat.

    Only pushes and pops are undone, so the kernel must otherwise be safe to repeat. Returns the
    last launch's event. If the results cannot fit, raises CapacityError and leaves the lists as
    they were.
    """
    if not isinstance(kernel, Kernel):
        given = type(kernel).__name__
        if isinstance(kernel, cl.Kernel):
            given = (
                "a plain pyopencl.Kernel: build its source with that, or launch it within"
                " clcoop.bind with lists that are large enough"
            )
        raise TypeError(f"collect needs a kernel from clcoop.build, not {given}")
    waits = event_list(wait_for)
    pairs = list(zip(kernel._parameters, args, strict=False))  # the launch checks the count
    for parameter in kernel._parameters:
        if parameter.structure and not parameter.structure.can_be_undone:
            raise TypeError(
                f"collect cannot undo what a kernel does to `{parameter.declaration}`: launch"
                f" '{kernel._name}' plainly, with lists that are large enough"
            )
    lists = list(dict.fromkeys(storage_of(arg) for _, arg in pairs if isinstance(arg, List)))
    written = {storage_of(arg) for each, arg in pairs if isinstance(arg, List) and each.writable}
    for each in lists:
        each.length(each.queue)  # an earlier failure must not pass for this launch's, and be undone

    totals = dict.fromkeys(lists, 0)
    launches_left = _MOST_LAUNCHES
    while True:
        launches_left -= 1
        changes = {each: each.changes for each in written}
        event = kernel(
            queue, global_size, local_size, *args, global_offset=global_offset, wait_for=waits
        )
        statuses = {each: each.read_status(queue) for each in lists}
        for each, status in statuses.items():
            if status.error.faults & ~LAYOUT.ERROR_FULL:
                raise each.failure(status)
        lost_items = any(statuses[each].total < totals[each] for each in lists)
        totals = {each: statuses[each].total for each in lists}
        overflowed = [each for each in lists if statuses[each].error.faults]
        if not overflowed and not lost_items:
            event.wait()
            return event

        for each in written:
            each.roll_back(queue, changes[each])
        if lost_items:
            raise DeviceError(
                f"kernel '{kernel._name}' pushed fewer items when collect repeated it, so it is not"
                " safe to repeat: launch it plainly, with lists that are large enough"
            )
        for each in overflowed:
            _make_room(each, queue, totals[each], launches_left)


def _make_room(items: ListStorage, queue: cl.CommandQueue, needed: int, launches_left: int) -> None:
    limit = setup_for(queue, items.dtype).limit
    if needed > limit:
        raise CapacityError(
            f"the kernel pushes {needed} items in all, and a list on this device holds at most"
            f" {limit}: launch it on part of the input at a time",
            needed,
        )
    if launches_left == 0:
        raise CapacityError(
            f"the kernel pushed more at each of {_MOST_LAUNCHES} launches, last {needed} items:"
            " collect is only for kernels that are safe to repeat",
            needed,
        )
    # At least double, so that many collects copy little.
    items.grow(queue, max(needed, min(2 * items.capacity, limit)))
