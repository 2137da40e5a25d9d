"""Launching a kernel until its results fit."""

import re
from collections.abc import Iterable

import pyopencl as cl

from clcoop.errors import CapacityError, DeviceError
from clcoop.runtime.build.cache import cached
from clcoop.runtime.build.compiler import Recipe
from clcoop.runtime.launch.events import event_list
from clcoop.runtime.launch.kernel import Kernel
from clcoop.runtime.launch.ndrange import Size
from clcoop.structures.items import Undo, Undoable
from clcoop.structures.list.list import List

# The call, or a place where it could hide: in pasted tokens, or a header that was not spliced in.
_CHANGES_ITEMS = re.compile(r"coop_list_at|##|\\\n\w|#\s*include(?!\s*[<\"]clcoop/)")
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
    """Launch `kernel` and wait. If a List or a Ragged overflows, undo that, grow it and repeat.

    The arguments are a launch's. Only what the kernel does to lists and ragged rows is undone, so
    it must otherwise be safe to repeat. Returns the last launch's event. If the results cannot
    fit, raises CapacityError and leaves the lists and rows as they were.

    Example: ``clcoop.collect(program.hits, queue, x.shape, None, x, out)``.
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

    totals = dict.fromkeys(given, 0)
    launches_left, may_change_items = _MOST_LAUNCHES, _may_change_items(kernel._recipe)
    while True:
        launches_left -= 1
        checkpoints = {each: each._checkpoint(queue, may_change_items) for each in written}
        event = kernel(
            queue, global_size, local_size, *args, global_offset=global_offset, wait_for=waits
        )
        earlier, totals = totals, {each: each._needed(queue) for each in given}
        lost_items = any(totals[each] < earlier[each] for each in given)
        overflowed = [each for each in given if totals[each] > each.capacity]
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


def _may_change_items(recipe: Recipe) -> bool:
    """False only if its kernels cannot, which spares a copy of each list that they can write."""
    return _could_name_call(recipe.source, *recipe.defines.values(), *recipe.options)


@cached
def _could_name_call(*texts: str) -> bool:
    return any(map(_CHANGES_ITEMS.search, texts))


def _undo(checkpoints: dict[Undoable, Undo]) -> None:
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
