"""Passes the errors of a call's inputs on to its outputs, without a visit to the host.

A list holds its own error state. The arrays that one call writes share an ErrorState.
"""

import struct
from pathlib import Path
from typing import Any

import pyopencl as cl

from clcoop.dispatch.operands import OBJECT, START
from clcoop.dispatch.plan import ListOutput, Plan
from clcoop.dispatch.programs import build_entry
from clcoop.dispatch.workspace import Workspace
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.prepared import PreparedLaunch, SizedLaunch, Slot
from clcoop.runtime.memory.allocation import allocation_of, error_states_of, note_written
from clcoop.runtime.memory.error_state import STATE_BYTES, ErrorState, settle
from clcoop.runtime.memory.results import note_made, try_to_watch
from clcoop.runtime.memory.strides import MOST_ITEMS

_RULE = struct.Struct("=2Qq?7x")  # as in deferred.cl
_NO_LENGTH = -1
_MANY_STATES = 64  # in one buffer, which is then rid of those that have turned out clean


class Errors:
    """Those of one call that may fail."""

    def __init__(
        self,
        plan: Plan,
        workspace: Workspace,
        values: list[Any],
        held: list[Any],
        inherited: list[ErrorState],
    ) -> None:
        self._plan, self._workspace, self._values, self._held = plan, workspace, values, held
        self._inherited = inherited
        outs = [values[place + OBJECT] for place in plan.arrays_written]
        # Of `outs`, those whose other views would not check. The call itself must, for them.
        self.unwatched = [out for out in outs if plan.checks_at_once or not self._try_to_watch(out)]
        self.state: ErrorState | None = None  # the arrays'
        self._is_shared = len(inherited) == 1 and not plan.lists_read and plan.faults_place is None
        if outs or plan.new_arrays or plan.faults_place is not None:
            self.state = inherited[0] if self._is_shared else ErrorState(workspace.pool)

    def _try_to_watch(self, out: Any) -> bool:
        references = sum(each is out.base_data for each in (*self._values, *self._held))
        return try_to_watch(out, references)

    def add_launches(self, event_lists: list[list[cl.Event]]) -> list[SizedLaunch]:
        """The plan's, and one for each input and output. The caller holds ENQUEUE_LOCK."""
        plan, values, workspace = self._plan, self._values, self._workspace
        launches = plan.launches[: plan.inherits_after]
        later = plan.launches[len(launches) :]
        targets: list[tuple[Any, ListOutput | None]] = [
            (values[each.place + START], each) for each in plan.lists_written if each.inherits
        ]
        for place in plan.lists_extended:
            targets.append((values[place + START], None))
        is_dirty = False
        if self.state is not None and not self._is_shared:
            memory, is_dirty = self.state.memory, plan.faults_place is None
            targets.insert(0, (memory, None))
            event_lists.append(self.state.events)
            self._held += [memory] * (not workspace.in_order)
            if plan.faults_place is not None:
                values[plan.faults_place] = memory
                if not plan.zeroes_faults:
                    commands.zero(workspace.queue, self.state.events, memory, 0, STATE_BYTES)
        sources = [(values[each.place + START], *each) for each in plan.lists_read]
        for state in self._inherited if targets else ():
            sources.append((state.memory, -1, 0, MOST_ITEMS))
            event_lists.append(list(state.events))  # a copy, since others need not wait for this
            if state.queue is not workspace.queue or not workspace.in_order:
                self._held.append(state.memory)
        found = [(values[plan.faults_place], -1, 0, MOST_ITEMS)] if plan.faults_place else []
        for target, output in targets:
            for source, place, fewest, most in sources + (found if output else []):
                capacity = output.capacity if output and output.length_of == place else _NO_LENGTH
                launch = _pass_on(workspace.target, len(values))
                values += (source, target, _RULE.pack(fewest, most, capacity, is_dirty))
                launches.append((launch, (1,), (1,)))
                is_dirty = False
        return launches + later


def errors_of(
    plan: Plan, workspace: Workspace, values: list[Any], held: list[Any]
) -> Errors | None:
    """None if nothing that the call reads can have failed."""
    arrays = [values[place + OBJECT] for place in sorted(plan.arrays_read)]
    inherited = list(dict.fromkeys(state for each in arrays for state in error_states_of(each)))
    while inherited and plan.checks_at_once:
        inherited.pop(0).check()
    if inherited or plan.lists_read or plan.faults_place is not None:
        return Errors(plan, workspace, values, held, inherited)
    return None


def hand_over(plan: Plan, errors: Errors | None, values: list[Any]) -> None:
    """Give the arrays that were written the call's error state, in place of any earlier one."""
    states = [errors.state] if errors and errors.state else []
    for place, _, _ in plan.new_arrays if states else ():
        note_made(values[place], states)
    for place in plan.arrays_written:
        out = values[place + OBJECT]
        is_unwatched = errors and any(each is out for each in errors.unwatched)
        note_written(out, [] if is_unwatched else states)
        if (suspects := allocation_of(out.base_data).suspects) and not len(suspects) % _MANY_STATES:
            settle([each.state for each in suspects])
    if errors and errors.unwatched:
        states[0].check()


@cached
def _pass_on(target: Target, first_place: int) -> PreparedLaunch:
    kernels = build_entry(target, Path(__file__).with_suffix(".cl"), {})
    return PreparedLaunch(kernels["pass_on"], [Slot(first_place + each) for each in range(3)])
