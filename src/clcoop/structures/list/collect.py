"""Launching a kernel until its results fit."""

import contextlib
from collections.abc import Collection, Iterable

import pyopencl as cl

from clcoop.errors import CapacityError, DeviceError
from clcoop.runtime.launch.events import event_list
from clcoop.runtime.launch.kernel import Kernel
from clcoop.runtime.launch.ndrange import Size
from clcoop.structures.grid.storage import GridStorage
from clcoop.structures.items import Undoable
from clcoop.structures.list.list import List
from clcoop.structures.storage import Storage, Undo

_MOST_LAUNCHES = 8  # two are enough for a kernel that pushes the same each time


def collect(
    kernel: Kernel,
    queue: cl.CommandQueue,
    global_size: Size | List | None,
    local_size: Size | None,
    *args: object,
    global_offset: Size | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> cl.Event:
    """Launch a kernel, and if its output overflows, grow the output and launch it again.

    It waits for each launch. If a `List`, a `Ragged` or a hash table has overflowed, it undoes
    the launch's pushes, pops and changes in place, grows what overflowed, and repeats the launch.
    Nothing else is undone, so the kernel must not change an array that it also reads.

    If the program's source might use `coop_list_at`, each list that the kernel can write is copied
    before each launch, so that changes in place can be undone.

    Args:
        kernel: A kernel from `clcoop.build`.
        queue: The queue to launch on.
        global_size: As for a plain launch.
        local_size: As for a plain launch.
        *args: The kernel's arguments.
        global_offset: As for a plain launch.
        wait_for: Further events to wait for.

    Returns:
        The event of the last launch, which has completed.

    Raises:
        TypeError: `kernel` is not from `clcoop.build`, or takes a `Heap` or an `Arena`. Wrong
            arguments raise `TypeError` or `ValueError`, as in a plain launch.
        CapacityError: The items cannot fit on the device, each of eight launches pushed more than
            the one before, or a `Worklist` overflowed. The structures then keep their earlier
            items.
        DeviceError: A repeat pushed fewer items, which shows that the kernel is not safe to repeat.
        Error: Any other failure of those structures, or one from before the call.

    Example:
        >>> program = clcoop.build(queue, '''
        ...     #include <clcoop/list.h>
        ...     kernel void odd(COOP_LIST(int, out)) {
        ...         if (get_global_id(0) % 2) coop_push(out, get_global_id(0));
        ...     }''')
        >>> out = clcoop.List(queue, np.int32, capacity=10)
        >>> event = clcoop.collect(program.odd, queue, 1000, None, out)
        >>> len(out)
        500
    """
    if not isinstance(kernel, Kernel):
        found = type(kernel).__name__
        if isinstance(kernel, cl.Kernel):
            found = (
                "a plain pyopencl.Kernel: build its source with that, or launch it within"
                " clcoop.bind with lists that are large enough"
            )
        raise TypeError(f"collect needs a kernel from clcoop.build, not {found}")
    waits = event_list(wait_for)
    pairs = list(zip(kernel._parameters, args, strict=False))  # the launch checks the count
    for parameter in kernel._parameters:
        if parameter.structure and not parameter.structure.can_be_undone:
            raise TypeError(
                f"collect cannot undo what a kernel does to `{parameter.declaration}`: launch"
                f" '{kernel._name}' plainly, with lists that are large enough"
            )
    given = {arg: None for _, arg in pairs if isinstance(arg, Undoable)}
    written = {arg: None for each, arg in pairs if isinstance(arg, Undoable) and each.writable}
    for each in given:
        each.check()  # an earlier failure must not pass for this launch's, and be undone

    undone: list[Storage] = list(written)
    if (
        any(each._kind.is_table for each in written)
        and (grid := kernel._grid_among(args)) is not None
    ):
        undone += [grid] * isinstance(grid, GridStorage)  # with a worklist's items

    earlier = {each: 0 for each in given if not each._kind.is_table}
    launches_left, may_change_items = _MOST_LAUNCHES, kernel._recipe.may_name("coop_list_at")
    while True:
        checkpoints = {each: each._checkpoint(queue, may_change_items) for each in undone}
        event = kernel(
            queue, global_size, local_size, *args, global_offset=global_offset, wait_for=waits
        )
        try:
            totals = _totals(given, queue)
        except CapacityError:  # a worklist's
            _undo(checkpoints)
            raise
        counted = {each: total for each, total in totals.items() if each in earlier}
        lost_items = any(total < earlier[each] for each, total in counted.items())
        earlier |= counted
        launches_left -= bool(counted)  # a table at least doubles, up to its limit
        overflowed = [each for each, total in totals.items() if total > each.capacity]
        if not overflowed and not lost_items:
            event.wait()
            return event

        _undo(checkpoints)
        if lost_items:
            raise DeviceError(
                f"kernel '{kernel._name}' pushed fewer items when collect repeated it, so it is not"
                " safe to repeat: launch it plainly, with lists that are large enough"
            )
        for each in overflowed:
            _make_room(each, queue, totals[each], launches_left)


def _totals(given: Collection[Undoable], queue: cl.CommandQueue) -> dict[Undoable, int]:
    """The capacity that each needs. A table that overflows fails the others, which are left out."""
    totals = {}
    for table in (each for each in given if each._kind.is_table):
        with contextlib.suppress(CapacityError):  # another's
            totals[table] = table._needed(queue)
    if full := {each: total for each, total in totals.items() if total > each.capacity}:
        return full
    return {each: totals[each] if each in totals else each._needed(queue) for each in given}


def _undo(checkpoints: dict[Storage, Undo]) -> None:
    try:
        while checkpoints:
            next(reversed(checkpoints.values()))()
            checkpoints.popitem()  # which frees its copy
    except BaseException:
        for each in checkpoints:  # it may hold a part of the launch's work
            each._is_abandoned = True
        raise


def _make_room(items: Undoable, queue: cl.CommandQueue, needed: int, launches_left: int) -> None:
    if needed > items._limit:
        raise CapacityError(
            f"the kernel pushes {needed} items in all, and on this device that {items._kind.name}"
            f" holds at most {items._limit}: launch it on part of the input at a time",
            needed,
        )
    if launches_left == 0:
        raise CapacityError(
            f"the kernel pushed more at each of {_MOST_LAUNCHES} launches, last {needed} items:"
            " collect is only for kernels that are safe to repeat",
            needed,
        )
    # At least double, so that many collects copy little.
    items.reserve(max(needed, min(2 * items.capacity, items._limit)), queue=queue)
