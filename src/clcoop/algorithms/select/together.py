"""The plan of a select that keeps rows, or compacts several arrays and lists by one condition.

With several results, all that can fail is gathered in the call's error state, where select.cl also
counts. Each result then gets a copy of that state, so they all agree.
"""

from collections.abc import Sequence

import numpy as np

from clcoop.algorithms.select.condition import Condition, keep_values, most_items
from clcoop.algorithms.select.members import Member, Move
from clcoop.algorithms.select.program import INDEX, launch_select, select_program
from clcoop.algorithms.take.gather import Picks, gather
from clcoop.dispatch.lengths import set_state
from clcoop.dispatch.operands import Operand, null_view
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.allocation import may_overlap
from clcoop.runtime.memory.strides import MOST_ITEMS
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SELECT_POLICIES

_MOST_MOVES = 16  # a kernel's parameters may be limited to 1,024 bytes
# Of an item of each member together. Beyond these, a tile is too much for one group.
_MOST_MOVED_BYTES, _MOST_MOVED_BYTES_ON_CPU = 512, 2**14


def plan_together(
    plan: Plan,
    condition: Condition,
    ordered: bool,
    indices: bool,
    axis: int | None,
    is_tuple: bool,
    count: int,
    *given: Argument,
) -> Operand | tuple[Operand, ...]:
    """`given` is the `count` members, the mask, each result's `out`, and the values of args."""
    arrays = [as_operand(each) for each in given[:count]]
    members, results = [Member.of(each, axis) for each in arrays], 1 if indices else count
    leader = _leader(members)
    mask, *given_outs = (each and as_operand(each) for each in given[count : count + 1 + results])
    values = given[count + 1 + results :]
    keep = keep_values(plan, condition, mask, values, leader, members, is_tuple)
    inputs = [*arrays, *keep.arrays]
    beside = [x for x in (*keep.indexed, *(each.items for each in members)) if not x.is_list]
    most = _read_all(plan, inputs, leader, most_items(leader, beside))

    wanted = [INDEX] if indices else [each.dtype for each in members]
    outs = [result_list(plan, *each, leader.size) for each in zip(given_outs, wanted, strict=True)]
    capacity = min(each.size for each in outs)
    moves = () if indices else _moves(plan, members)
    is_gathered = not indices and not moves
    places = plan.scratch_array((min(most, capacity),), INDEX) if is_gathered else outs[0]
    is_alone = len(outs) == 1 and not is_gathered
    state = outs[0].length if is_alone else plan.all_faults()
    assert state is not None
    blank = plan.refill(outs[0], is_read=is_read(outs[0], inputs)) if is_alone else None
    # The kernel loads x for `keep` alone. If that has no use for it, any one byte stands in.
    x = members[0].items
    x = x if keep.reads_x else x.restrided(np.dtype(np.uint8), (2,), (0,))
    test = mask.side if mask else keep.code
    tiled = select_program(plan.target, x.side, test, ordered, not moves, moves, is_alone)
    job: list[object] = [x, leader.length, most, places, *((mask,) if mask else null_view())]
    job += state, capacity, blank, *plan.passing()
    for member, out in zip(members, outs, strict=True) if moves else ():
        job += member.whole.memory, member.whole.offset, member.stride, out.memory
    launch_select(plan, tiled, most, *job, *keep.arguments)

    for member, out in zip(members, outs, strict=True) if is_gathered else ():
        picks = Picks(places, places.size, state, member.items.size)
        gather(plan, member.whole, picks, out.expanded(), len(member.row))
    for out in () if is_alone else outs:
        set_state(plan, out, state, is_read=is_read(out, inputs))
    return tuple(outs) if is_tuple and not indices else outs[0]


def _read_all(plan: Plan, inputs: list[Operand], leader: Operand, most: int) -> int:
    """Have the results fail unless the `leader` has at most `most` items, and other lists as many
    as it. Returns how many items all inputs have room for."""
    for each in inputs:
        plan.read(each, most=most if each.place == leader.place else MOST_ITEMS)
    for each in inputs:
        if each.is_list and each.place != leader.place:
            plan.require_length(each, leader.length, leader.size)
            most = min(most, each.size)
    return most


def _leader(members: Sequence[Member]) -> Operand:
    """The items of the member whose length counts: the first list, if there is one."""
    first, *others = sorted((each.items for each in members), key=lambda x: not x.is_list)
    for other in others:
        if first.is_list and len(other.shape) != 1:
            raise ValueError(
                f"{other.label} has shape {other.shape}, and beside a List it needs one dimension,"
                " or axis=0"
            )
        if not first.is_list and other.shape != first.shape:
            raise ValueError(
                f"{first.label} has {first.shape} items or rows, and {other.label} has"
                f" {other.shape}: they must be equal"
            )
    return first


def result_list(plan: Plan, out: Operand | None, dtype: DType, size: int) -> Operand:
    if out is None:
        return plan.new_list(dtype, size)
    if out.dtype != dtype:
        wanted, found = dtypes.describe(dtype), dtypes.describe(out.dtype)
        raise TypeError(f"{out.label} must be a List of {wanted}, not of {found}")
    return out


def is_read(out: Operand, inputs: Sequence[Operand]) -> bool:
    """If so, an earlier tile may still have to read what a later one would replace."""
    return out.array is not None and any(may_overlap(each.array, out.array) for each in inputs)


def _moves(plan: Plan, members: Sequence[Member]) -> tuple[Move, ...]:
    """One for each member, or none if they are better gathered by the kept indices."""
    moves = tuple(move for each in members if (move := each.move))
    is_cpu = look_up(SELECT_POLICIES, plan.target.device).group_size == 1
    most_bytes = _MOST_MOVED_BYTES_ON_CPU if is_cpu else _MOST_MOVED_BYTES
    fits = sum(each.item_bytes for each in moves) <= most_bytes
    return moves if fits and len(members) == len(moves) <= _MOST_MOVES else ()
