"""Launching a kernel until its results fit."""

from collections.abc import Iterable

import pyopencl as cl

from clcoop.errors import CapacityError
from clcoop.runtime.events import event_list
from clcoop.runtime.kernel import Kernel
from clcoop.runtime.ndrange import Size
from clcoop.structures.list import List

_MOST_LAUNCHES = 8  # two are enough for a kernel that pushes the same each time


def collect(
    kernel: Kernel,
    queue: cl.CommandQueue,
    global_size: Size,
    local_size: Size | None,
    *args: object,
    wait_for: Iterable[cl.Event] | None = None,
) -> cl.Event:
    """Launch `kernel` and wait. If a list overflows, grow it, undo the launch and repeat.

    Only pushes and pops are undone, so the kernel must otherwise be safe to repeat. Returns the
    last launch's event. If the results cannot fit, raises CapacityError and leaves the lists as
    they were.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"collect needs a kernel from clcoop.build, not {type(kernel).__name__}")
    waits = event_list(wait_for)
    pairs = list(zip(kernel._parameters, args, strict=False))  # the launch checks the count
    lists = list(dict.fromkeys(arg for _, arg in pairs if isinstance(arg, List)))
    written = {arg for parameter, arg in pairs if isinstance(arg, List) and parameter.writable}

    for attempt in range(1, _MOST_LAUNCHES + 1):
        checkpoints = {each: each._checkpoint() for each in written}
        event = kernel(queue, global_size, local_size, *args, wait_for=waits)
        statuses = {each: each._read_status(queue) for each in lists}
        failed = [each for each in lists if statuses[each].faults]
        if not failed:
            event.wait()
            return event
        for each in failed:
            if each not in written or not statuses[each].only_overflowed:
                raise statuses[each].error(each.capacity)

        for each, checkpoint in checkpoints.items():
            each._roll_back(queue, checkpoint)
        for each in failed:
            needed = statuses[each].total
            if needed > each._limit:
                raise CapacityError(
                    f"the kernel pushes {needed} items in all, and a list on this device holds at"
                    f" most {each._limit}: launch it on part of the input at a time",
                    needed,
                )
            if attempt < _MOST_LAUNCHES:
                each._grow(queue, needed)
    raise CapacityError(
        f"the kernel pushed more at each of {_MOST_LAUNCHES} launches, last {needed} items:"
        " collect is only for kernels that are safe to repeat",
        needed,
    )
