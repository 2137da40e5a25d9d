"""The lists of a call, just before and after its launches. The caller holds ENQUEUE_LOCK."""

from typing import Any

import pyopencl as cl

from clcoop.dispatch.operands import OBJECT, START
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.workspace import Workspace
from clcoop.runtime.launch import commands, unread
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import list_of, storage_of
from clcoop.structures.list.storage import ListStorage
from clcoop.structures.sized_buffer import SizedBuffer

_ALGORITHM = "a call that had it as `out`"


def begin(
    plan: Plan,
    workspace: Workspace,
    allocator: Allocator | None,
    values: list[Any],
    event_lists: list[list[cl.Event]],
    held: list[Any],
) -> None:
    """Find the memory of those that are read, and then empty the others, which may be the same."""
    queue, pool = workspace.queue, workspace.pool
    buffer: SizedBuffer
    for place, _, _ in plan.lists_read:
        buffer = storage_of(values[place + OBJECT])
        values[place], values[place + START] = buffer.items, buffer.state_to_read()
    for place in plan.lists_extended:
        buffer = storage_of(values[place + OBJECT])
        values[place], values[place + START] = buffer.items, buffer.state_to_read()
        commands.await_views(buffer.view_queues, buffer.events)
        buffer.changes += 1
        unread.note_launch(values[place + OBJECT], _ALGORITHM)
    for place in plan.lists_moved:  # before any is emptied, in case there is no room
        values[place] = storage_of(values[place + OBJECT]).new_home(pool)
    for place, kind, state_bytes, is_new, blank, _, _ in plan.lists_written:
        if is_new:
            buffer = ListStorage(queue, kind, state_bytes, allocator, pool)
            values[place + OBJECT] = list_of(buffer, workspace.context)
            event_lists.append(buffer.events)
            buffer.blank, *buffer.events[:] = workspace.zeroed.take(state_bytes)
            buffer.blank_is_ready = True
        else:
            buffer = storage_of(values[place + OBJECT])
            unread.note_launch(values[place + OBJECT], _ALGORITHM)
        if blank is not None and buffer.spare is None:  # which the restart makes its blank
            buffer.spare = buffer.new_state(queue)
        if place in plan.lists_moved:
            is_own = buffer.pool is pool if buffer.allocator is None else buffer.queue is queue
            if not (is_own and workspace.in_order):
                held.append(buffer.items)
            buffer.is_abandoned, buffer.items = True, values[place]
        buffer.restart(queue, is_abandoned=True)  # unless all launches are made
        values[place], values[place + START] = buffer.items, buffer.state
        if blank is not None:
            values[blank] = buffer.blank


def end(plan: Plan, values: list[Any]) -> None:
    for each in plan.lists_written:
        buffer = storage_of(values[each.place + OBJECT])
        buffer.is_abandoned, buffer.blank_is_ready = False, each.blank_place is not None
