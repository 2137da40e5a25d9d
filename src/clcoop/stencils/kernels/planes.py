"""The host side of the CPU shape, which planes.cl describes."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clcoop.dispatch.programs import Kernels, for_each
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device import paths, workarounds
from clcoop.runtime.device.paths import Target
from clcoop.runtime.memory.pools import read_only
from clcoop.stencils.kernels import program
from clcoop.stencils.planning.boundaries import KEEPING
from clcoop.stencils.planning.schedule import Schedule, schedule_of
from clcoop.stencils.planning.scheme import Scheme
from clcoop.stencils.planning.tiling import Pass, PassLaunch, Problem, Sizes, Trim, best_chunk

_LINE_BYTES, _MOST_LANES = 64, 16
_RING_PAD = 128  # bytes at each end: the largest radius at least, and a whole number of lines
_BATCH, _MOST_BATCH_OPERATIONS = 4, 200  # vectors that a sweep computes at once
_MOST_BATCH_ROWS = 12  # that a stage reads, beyond which a batch runs out of registers
_SLOT_PAD = _BATCH * 2 * _LINE_BYTES  # enough for the lanes of float32 in a coefficient of float64
_PREFETCH_BYTES = 512
_MOST_SLOTS = 1024
_WIDEST_BYTES = 8192  # of a row

# In bytes that the memory could move meanwhile.
_PIECE_COST = 800  # for each run of cells that is fetched or stored
_PLANE_COST = 600  # for each plane of a node
_POINT_COST = 100
_SHARE_WITHOUT_COPIES = 0.8  # a single step on whole rows leaves its planes in the arrays
_UNEVENNESS = 0.3

_usable_cores = functools.cache(paths.usable_cores)


class Planes(NamedTuple):
    cost: float
    depth: int
    tile: Sizes
    slot_bytes: int

    def make_pass(self, problem: Problem, steps: int) -> Pass:
        scheme, schedule = problem.scheme, schedule_of(problem.scheme, steps)
        built = _build(problem.target, scheme)
        slots, slot_count = _slots(scheme, steps)
        table = _table(scheme, schedule, slots)
        nodes = read_only(problem.target.context, table)
        ring_bytes = slot_count * self.slot_bytes + 2 * _RING_PAD
        sizes = (len(table), slot_count, self.slot_bytes, ring_bytes, schedule.warm_up)
        trim = problem.trim or Trim(problem.size[0])
        layout = np.array([*sizes, *np.ravel(schedule.halo), *trim], np.int32).tobytes()
        tile = self.tile if trim.period == problem.size[0] else (trim.period, *self.tile[1:])
        groups = min(math.prod(problem.tiles(tile)), _threads(problem))
        launch = PassLaunch(built["stream"], groups, 1, (layout, nodes))
        scratch_bytes = _RING_PAD + groups * ring_bytes
        return Pass(problem, [launch], tile, problem.tiles(tile), scratch_bytes, may_overwrite=True)


def _lanes(scheme: Scheme) -> int:
    return min(_LINE_BYTES // scheme.dtype.itemsize, _MOST_LANES)


def _threads(problem: Problem) -> int:
    return min(int(problem.target.device.max_compute_units), _usable_cores())


def tilings_of(problem: Problem, depth: int) -> Iterator[Planes]:
    scheme, (_, height, width) = problem.scheme, problem.size
    schedule = schedule_of(scheme, depth)
    _, rows_halo, columns_halo = map(sum, schedule.halo)
    slots = max(_slots(scheme, steps)[1] for steps in range(1, depth + 1))
    slot_room = problem.policy.ring_bytes // slots if slots <= _MOST_SLOTS else 0
    item_bytes = max(dtype.itemsize for dtype in scheme.dtypes)
    lanes = _lanes(scheme)
    pitches = [
        _WIDEST_BYTES // scheme.dtype.itemsize * n // 8 >> k for k in range(7) for n in (8, 6)
    ]
    for columns in {_evened(width, pitch - columns_halo) for pitch in pitches} - {0}:
        pitch = -(-_held(problem, 2, columns, columns_halo) // lanes) * lanes
        most_rows = (slot_room - _SLOT_PAD) // (pitch * item_bytes)
        fits_whole = _held(problem, 1, height, rows_halo) <= most_rows
        if rows := height if fits_whole else _evened(height, most_rows - rows_halo):
            slot_bytes = _held(problem, 1, rows, rows_halo) * pitch * item_bytes + _SLOT_PAD
            cost, planes = _cost(problem, schedule, rows, columns, pitch)
            yield Planes(cost, depth, (planes, rows, columns), slot_bytes)


def _evened(side: int, most: int) -> int:
    """The smallest tile that needs no more tiles than `most` does, or 0."""
    return -(-side // -(-side // most)) if most > 0 else 0


def _held(problem: Problem, axis: int, owned: int, halo: int) -> int:
    """At most so many indices, by needed_along in planes.cl."""
    sides = problem.scheme.sides[axis]
    if "periodic" in sides:
        return owned + halo
    beyond = problem.scheme.radii[axis] * sum(rule not in KEEPING for rule in sides)
    return min(owned + halo, problem.size[axis] + beyond)


def _cost(
    problem: Problem, schedule: Schedule, rows: int, columns: int, pitch: int
) -> tuple[float, int]:
    """With the planes of a tile."""
    scheme, policy = problem.scheme, problem.policy
    stage_rows = [
        _held(problem, 1, rows, sum(node.margins[1])) for node in schedule.nodes if node.sources
    ]
    loaded_rows = _held(problem, 1, rows, sum(schedule.halo[1]))
    operations = scheme.operations(policy.double_cost) + scheme.reads * scheme.dtype.itemsize / 4
    turn = sum(stage_rows) / scheme.fields * pitch * operations / policy.operations_per_byte / 4
    turn += loaded_rows * pitch * scheme.bytes_read + rows * columns * scheme.bytes_written(
        schedule.depth
    )
    if columns < problem.size[2]:  # whole rows lie end to end, which the memory prefers
        turn += _PIECE_COST * (loaded_rows * scheme.inputs + rows * scheme.fields)
    elif schedule.depth == 1:
        turn *= _SHARE_WITHOUT_COPIES
    turn += len(schedule.nodes) * _PLANE_COST
    turn += _POINT_COST * schedule.depth * len(scheme.pointed) * problem.points / problem.size[0]
    threads = _threads(problem)
    across = math.prod(problem.tiles((problem.size[0], rows, columns)))
    planes, turns = best_chunk(problem.size[0], schedule.warm_up, across, threads, _UNEVENNESS)
    return turn * turns * threads, planes


@functools.lru_cache(maxsize=256)
def _slots(scheme: Scheme, depth: int) -> tuple[list[int], int]:
    """Each node's slot from the cursor, and the slots of the ring.

    A node's older planes lie below its newest. Where it can, a node writes over the oldest plane of
    another, just after that plane's last reader: this saves a slot, and finds it in the cache.
    """
    nodes = schedule_of(scheme, depth).nodes
    chains: list[list[int]] = []
    free_after: list[int] = []  # for each chain, the last node that uses its oldest plane
    for number, node in enumerate(nodes):
        last = max((use.reader for use in node.uses if use.age == node.oldest), default=number)
        free = [chain for chain, user in enumerate(free_after) if user < number]
        if not free:
            chains.append([])
            free_after.append(number)
        chain = max(free, key=free_after.__getitem__, default=-1)
        chains[chain].append(number)
        free_after[chain] = last
    slots, count = [0] * len(nodes), 0
    for members in chains:
        for number in reversed(members):
            slots[number] = count = count + nodes[number].oldest
        count += 1
    return slots, count


def _table(scheme: Scheme, schedule: Schedule, slots: list[int]) -> np.ndarray:
    """Of `node` in planes.cl."""
    rows = []
    for node, slot in zip(schedule.nodes, slots, strict=True):
        sources = [0] * len(scheme.array_dtypes)
        for array, source in node.sources.items():
            sources[array] = slots[source] - (schedule.nodes[source].lead - node.lead)
        kind = (node.array, node.stage, node.step, node.ends_step, bool(node.uses))
        rows.append([*kind, *np.ravel(node.margins), slot, *sources])
    return np.array(rows, np.int32)


@cached
def _build(target: Target, scheme: Scheme) -> Kernels:
    steps = [step for stage in scheme.stages for step in stage.steps]
    is_scalar = not workarounds.suits_vectors(target.device, steps)
    lanes = 1 if is_scalar else _lanes(scheme)
    rows = max(len({(n, offset[:2]) for n, offset in stage.reads}) for stage in scheme.stages)
    is_light = scheme.operations() <= _MOST_BATCH_OPERATIONS and rows <= _MOST_BATCH_ROWS
    batch = _BATCH if is_light else 1
    settings = {
        "BATCH": batch,
        "RESTRICT": "",  # an output may be an input
        "RING_PAD": _RING_PAD,
        "MOST_SLOTS": _MOST_SLOTS,
        "LINE_BYTES": _LINE_BYTES,
        "PREFETCH_BYTES": _PREFETCH_BYTES,
    }
    stages = scheme.streamed_stages
    newest = "".join(
        for_each(f"NEWEST{number}", {n: offset[0] for n, offset in sorted(stage.reads)}.items())
        for number, stage in enumerate(stages)
    )
    return program.build(
        target, scheme, stages, "planes.cl", settings, lanes=lanes, own_code=newest
    )
