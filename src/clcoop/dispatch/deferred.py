"""Passes the errors of a call's inputs on to its outputs, without a visit to the host.

A list holds its own error state. The arrays that one call writes share an ErrorState.
"""

from pathlib import Path
from typing import Any, NamedTuple

import pyopencl as cl

from clcoop.dispatch.operands import OBJECT, START
from clcoop.dispatch.plan import PASSING_RULE, ListOutput, Plan
from clcoop.dispatch.programs import build_entry
from clcoop.dispatch.workspace import Workspace
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.launch.prepared import BareKernel, PreparedLaunch, SizedLaunch, Slot
from clcoop.runtime.memory.allocation import allocation_of, error_states_of, note_written
from clcoop.runtime.memory.error_state import STATE_BYTES, ErrorState, settle
from clcoop.runtime.memory.results import note_made, try_to_watch
from clcoop.runtime.memory.strides import MOST_ITEMS

_PAIRS = 6  # that one launch takes
_NO_LENGTH = -1
_MANY_STATES = 64  # in one buffer, which is then rid of those that have turned out clean


class _Pair(NamedTuple):
    """The places of an input's state and an output's, with their ``passing_rule``."""

    rule: bytes
    input: int
    output: int
    model: Slot | None = None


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
        if self._is_shared and (outs or plan.new_arrays):
            self.state = inherited[0]
        elif plan.faults_place is not None and not plan.zeroes_faults:
            self.state = ErrorState(workspace.pool, *workspace.zeroed.take(STATE_BYTES))
        elif outs or plan.new_arrays or plan.faults_place is not None:
            self.state = ErrorState(workspace.pool)

    def _try_to_watch(self, out: Any) -> bool:
        references = sum(each is out.base_data for each in (*self._values, *self._held))
        return try_to_watch(out, references)

    def add_launches(self, event_lists: list[list[cl.Event]]) -> list[SizedLaunch]:
        """The plan's, and those that pass errors on. The caller holds ENQUEUE_LOCK."""
        plan, values, workspace = self._plan, self._values, self._workspace
        has_state = self.state is not None and not self._is_shared
        if self.state is not None and has_state:
            event_lists.append(self.state.events)
            self._held += [self.state.memory] * (not workspace.in_order)
            values.append(self.state.memory)
            if plan.faults_place is not None:
                values[plan.faults_place] = self.state.memory
        has_targets = has_state or plan.lists_written or plan.lists_extended
        inherited = self._inherited if has_targets else []
        for state in inherited:
            values.append(state.memory)
            event_lists.append(list(state.events))  # a copy, since others need not wait for this
            if state.queue is not workspace.queue or not workspace.in_order:
                self._held.append(state.memory)
        return launches_of(plan, workspace.target, values, has_state, len(inherited))


def launches_of(
    plan: Plan, target: Target, values: list[Any], has_state: bool = False, inherited: int = 0
) -> list[SizedLaunch]:
    """With those that pass errors on. The lists' states must be among the `values` by now."""
    if (known := plan.failing_launches.get(key := (has_state, inherited))) is None:
        known = plan.failing_launches[key] = _with_passing(plan, target, *key)
    launches: list[SizedLaunch]
    launches, only = known
    if only:
        place, (rule, source, output, _) = only
        values[place : place + 3] = rule, values[source], values[output]
    return launches


def _with_passing(
    plan: Plan, target: Target, has_state: bool, inherited: int
) -> tuple[list[SizedLaunch], tuple[int, _Pair] | None]:
    """The launches, and any pair that one of the plan's own takes over, with its place."""
    pairs, first = _pairs(plan, has_state, inherited), []
    if len(pairs) == 1 and plan.passing_place and not plan.faults_place:
        return plan.launches, (plan.passing_place, pairs[0])
    comparisons = [
        _Pair(
            PASSING_RULE.pack(0, most, _NO_LENGTH, False, True), place + START, plan.places, model
        )
        for place, model, most in plan.comparisons
    ]
    if plan.arrays_written:  # so that its launches can leave those alone
        first, comparisons = _launches(target, comparisons), []
    before = plan.launches[: plan.inherits_after]
    passing = _launches(target, comparisons + pairs)
    return first + before + passing + plan.launches[len(before) :], None


def _pairs(plan: Plan, has_state: bool, inherited: int) -> list[_Pair]:
    """After the plan's values come the memory of the call's own state, and of so many others."""
    outputs: list[tuple[int, ListOutput | None]] = [(plan.places, None)] * has_state
    outputs += [(each.place + START, each) for each in plan.lists_written if each.inherits]
    outputs += [(place + START, None) for place in plan.lists_extended]
    inputs = [(each.place + START, each.fewest, each.most) for each in plan.lists_read]
    inputs += [(plan.places + has_state + each, 0, MOST_ITEMS) for each in range(inherited)]
    found = [(plan.faults_place, 0, MOST_ITEMS)] if plan.faults_place else []
    pairs: list[_Pair] = []
    for place, output in outputs:
        for source, fewest, most in inputs + (found if output else []):
            capacity = _NO_LENGTH
            if output and output.length_of is not None and output.length_of + START == source:
                capacity = output.kind.size
            is_dirty = has_state and plan.faults_place is None and not pairs
            rule = PASSING_RULE.pack(fewest, most, capacity, is_dirty, False)
            pairs.append(_Pair(rule, source, place))
    return pairs


def _launches(target: Target, pairs: list[_Pair]) -> list[SizedLaunch]:
    launches: list[SizedLaunch] = []
    for first in range(0, len(pairs), _PAIRS):
        own = pairs[first:][:_PAIRS]
        rules = b"".join(each.rule for each in own).ljust(_PAIRS * PASSING_RULE.size, b"\0")
        slots = [slot for each in own for slot in (Slot(each.input), each.model, Slot(each.output))]
        slots += [None] * 3 * (_PAIRS - len(own))
        launches.append((PreparedLaunch(_pass_on(target), [rules, *slots]), (1,), (1,)))
    return launches


def errors_of(
    plan: Plan, workspace: Workspace, values: list[Any], held: list[Any], may_fail: bool
) -> Errors | None:
    """None if only lists can fail. The arrays that it reads can only have if it `may_fail`."""
    inherited: list[ErrorState] = []
    if may_fail:
        arrays = [values[place + OBJECT] for place in sorted(plan.arrays_read)]
        inherited += dict.fromkeys(state for each in arrays for state in error_states_of(each))
    while inherited and plan.checks_at_once:
        inherited.pop(0).check()
    if (
        inherited
        or plan.faults_place
        or (plan.lists_read and (plan.new_arrays or plan.arrays_written))
    ):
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
def _pass_on(target: Target) -> BareKernel:
    return build_entry(target, Path(__file__).with_suffix(".cl"), {})["pass_on"]
