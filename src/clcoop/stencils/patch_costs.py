"""Which layouts of the GPU shape fit a device, and about how long each would take."""

import math
from collections.abc import Iterator

from clcoop.runtime.strides import WORD_BYTES
from clcoop.stencils.local_room import local_room
from clcoop.stencils.patches import Layout, Patches, ring_of, waiting_nodes
from clcoop.stencils.schedule import Schedule, schedule_of
from clcoop.stencils.scheme import words_of
from clcoop.stencils.tiling import Problem, best_chunk

_MOST_LEAD = 31  # planes in flight have a bit each
_MOST_TURN_OPERATIONS = 4000  # in the kernel's code, for the sake of its build time
_OWN_REGISTERS = 32  # for addresses and masks
_ITEMS_PER_UNIT = 2048
_SHARING_COST = 2  # operations, for a word that goes through local memory
_TURN_COST = 40  # for each work-item
_BARRIER_COST = 16
_POINT_COST = 30
_HALO_MISSES = 0.5  # the share of a halo that no neighbouring tile has left in the cache


def tilings_of(problem: Problem, depth: int) -> Iterator[Patches]:
    schedule = schedule_of(problem.scheme, depth)
    if schedule.halo[0][1] <= _MOST_LEAD:
        for layout in _layouts(problem, depth):
            if (tiling := estimate(problem, schedule, layout)) is not None:
                yield tiling


def _layouts(problem: Problem, depth: int) -> Iterator[Layout]:
    scheme, policy = problem.scheme, problem.policy
    largest = problem.target.device.max_work_group_size
    word = WORD_BYTES // scheme.dtype.itemsize if problem.is_aligned else 1
    is_flat = scheme.rank < 3
    patches = [(1, 1), (1, 2), (1, 4), (1, 8)] if is_flat else [(1, 1), (1, 2), (2, 2), (1, 4), (2, 4), (4, 2), (4, 4)]
    for group_size in {min(size, largest) for size in policy.group_sizes[scheme.rank - 1]}:
        for width in [group_size] if is_flat else [w for w in (4, 8, 16, 32) if w < group_size]:
            for rows, columns in patches:
                size = rows * columns * depth * (scheme.operations() + scheme.reads / 2)
                if rows * columns <= policy.patch_cells and size <= _MOST_TURN_OPERATIONS:
                    is_unrolled = not (scheme.rank == 1 or size > _MOST_TURN_OPERATIONS / 2)
                    turns = policy.unrolled_turns if is_unrolled else 1
                    yield Layout(group_size // width, width, rows, columns, min(word, columns), turns)


def registers_of(problem: Problem, schedule: Schedule, layout: Layout) -> int:
    """The planes that outlive a turn, those on their way from memory, and a step's new ones."""
    scheme = problem.scheme
    planes = sum(
        (node.oldest + (not node.sources)) * words_of(scheme.dtypes[node.array])
        for node in schedule.nodes
    )
    planes += (scheme.fields + 1) * words_of(scheme.dtype)
    return planes * layout.cells + _OWN_REGISTERS


def estimate(problem: Problem, schedule: Schedule, layout: Layout) -> Patches | None:
    """None if it does not fit."""
    scheme, policy = problem.scheme, problem.policy
    rows, columns = layout.owned(schedule)
    registers = registers_of(problem, schedule, layout)
    groups_per_unit = min(
        policy.registers_per_unit // (registers * layout.group_size),
        _ITEMS_PER_UNIT // layout.group_size,
    )
    if min(rows, columns, groups_per_unit) < 1 or registers > policy.registers:
        return None

    rings = [(ring_of(node, layout), scheme.dtypes[node.array]) for node in schedule.nodes]
    pad = 2 * max(ring.reach for ring, _ in rings)
    local_bytes = sum(
        ring.slots * (ring.cells.bit_count() * layout.group_size + pad) * dtype.itemsize + 8
        for ring, dtype in rings
    )
    if local_bytes > (room := local_room(problem.target, policy.local_bytes)):
        return None
    groups_per_unit = min(groups_per_unit, room // local_bytes)

    shared = sum((ring.cells.bit_count() + ring.reads) * words_of(dtype) for ring, dtype in rings)
    operations = schedule.depth * layout.cells * scheme.operations(policy.double_cost)
    operations += _SHARING_COST * shared + _TURN_COST
    operations += _BARRIER_COST * len(waiting_nodes(schedule))
    operations += layout.cells / layout.word_items * 4 * (scheme.inputs + scheme.fields)
    operations += _POINT_COST * schedule.depth * len(scheme.pointed) * problem.points / problem.size[0]
    held, owned = layout.cells * layout.group_size, rows * columns
    moved = (owned + _HALO_MISSES * (held - owned)) * scheme.bytes_read
    moved += owned * scheme.bytes_written
    turn = math.hypot(moved, operations * layout.group_size / policy.operations_per_byte)

    at_once = groups_per_unit * problem.target.device.max_compute_units
    across = math.prod(problem.tiles((problem.size[0], rows, columns)))
    planes, turns = best_chunk(problem.size[0], schedule.warm_up, across, at_once)
    return Patches(turn * turns * at_once, schedule.depth, (planes, rows, columns), layout)
