"""The host side of the GPU shape: patches.cl and its parts."""

import functools
import math
from typing import NamedTuple

from clcoop.dispatch.programs import Kernels, as_macros, for_each
from clcoop.expr.tracer.code import Code
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.stencils.kernels import program
from clcoop.stencils.planning.boundaries import MIRRORS
from clcoop.stencils.planning.schedule import Node, Schedule, schedule_of
from clcoop.stencils.planning.scheme import Scheme
from clcoop.stencils.planning.tiling import Pass, PassLaunch, Problem, Sizes


class PatchShape(NamedTuple):
    """How a group's work-items cover a plane of its tile, halo included."""

    group_height: int
    group_width: int
    rows: int
    columns: int
    word_items: int  # that one load or store moves
    unrolled_turns: int
    has_plain_turns: bool  # or else all are careful, which halves the code
    shuffles: bool = False  # neighbours along a row come from other lanes, and not through a ring

    @property
    def group_size(self) -> int:
        return self.group_height * self.group_width

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    def halo_left(self, schedule: Schedule) -> int:
        return -(-schedule.halo[2][0] // self.word_items) * self.word_items

    def owned(self, schedule: Schedule) -> tuple[int, int]:
        """The rows and columns within the halo, in whole patches."""
        columns = self.group_width * self.columns - self.halo_left(schedule) - schedule.halo[2][1]
        rows = self.group_height * self.rows - sum(schedule.halo[1])
        return rows - rows % self.rows, columns - columns % self.columns

    def tiles(self, problem: Problem, schedule: Schedule) -> tuple[int, int]:
        """Down a plane and across it, as locate_along in patches.cl lays them out."""
        held = self.group_height * self.rows, self.group_width * self.columns
        firsts = held[0], held[1] - self.halo_left(schedule)  # what a single tile can own
        down, across = (
            1 + max(-(-(side - (owned if "periodic" in sides else first)) // owned), 0)
            for side, sides, first, owned in zip(
                problem.size[1:],
                problem.scheme.sides[1:],
                firsts,
                self.owned(schedule),
                strict=True,
            )
        )
        return down, across


class Ring(NamedTuple):
    """What other work-items read of a node."""

    slots: int
    cells: int  # a bit for each that is shared
    reach: int  # the most work-items from a reader to a writer
    reads: int  # by each work-item in a turn


class Patches(NamedTuple):
    cost: float
    depth: int
    tile: Sizes
    layout: PatchShape
    registers: int  # the most with which as many groups fit as were counted on

    def make_pass(self, problem: Problem, steps: int) -> Pass:
        ahead = problem.policy.prefetch_planes[problem.scheme.rank - 1]
        settings = (self.depth, self.layout, self.registers, ahead, _sides(problem, self.layout))
        built = _build(problem.target, problem.scheme, *settings)
        in_plane = self.layout.tiles(problem, schedule_of(problem.scheme, self.depth))
        tiles = (problem.tiles(self.tile)[0], *in_plane)
        launch = PassLaunch(built["stream"], math.prod(tiles), self.layout.group_size)
        return Pass(problem, [launch], self.tile, tiles)


def _sides(problem: Problem, layout: PatchShape) -> tuple[tuple[str, int], ...]:
    """The settings that depend on the grid's shape, as little as they can."""
    scheme, settings = problem.scheme, {"PITCH_ITEMS": problem.pitch_items}
    for name, axis, side in (("LAST_ROW", 1, layout.rows), ("LAST_COLUMN", 2, layout.columns)):
        settings[name] = 0 if "periodic" in scheme.sides[axis] else (problem.size[axis] - 1) % side
    for axis, (sides, radius) in enumerate(zip(scheme.sides, scheme.radii, strict=True)):
        is_short = sides[0] in MIRRORS and problem.size[axis] <= radius
        settings[f"SHORT_{'ZYX'[axis]}"] = problem.size[axis] if is_short else radius + 1
    return tuple(settings.items())


def ring_of(node: Node, layout: PatchShape) -> Ring:
    uses = frozenset(
        use[1:] for use in node.uses if use.row or (use.column and not layout.shuffles)
    )
    return _ring_for(uses, layout.rows, layout.columns, layout.group_width)


@functools.lru_cache(maxsize=4096)
def _ring_for(uses: frozenset[tuple[int, int, int]], rows: int, columns: int, width: int) -> Ring:
    wanted = {
        (age, row + down, column + across)
        for age, down, across in uses
        for row in range(rows)
        for column in range(columns)
        if not (0 <= row + down < rows and 0 <= column + across < columns)
    }
    slots = 1 + max((age for age, _, _ in wanted), default=0)
    cells = sum({1 << row % rows * columns + column % columns for _, row, column in wanted})
    reaches = (abs(row // rows * width + column // columns) for _, row, column in wanted)
    return Ring(slots, cells, max(reaches, default=0), len(wanted))


def waiting_nodes(schedule: Schedule) -> list[int]:
    """Those before which the group must meet, as they read what others made in the same turn."""
    made_by: dict[int, int] = {}  # the latest such node for each reader
    for number, node in enumerate(schedule.nodes):
        made_by |= {use.reader: number for use in node.uses if not use.age and any(use[2:])}
    waiting = [0]
    for reader, source in sorted(made_by.items()):
        if source >= waiting[-1]:
            waiting.append(reader)
    return waiting[1:]


@cached
def _build(
    target: Target,
    scheme: Scheme,
    depth: int,
    layout: PatchShape,
    registers: int,
    ahead: int,
    sides: tuple[tuple[str, int], ...],
) -> Kernels:
    options = program.register_limit(target, registers)
    schedule = schedule_of(scheme, depth)
    rings = [ring_of(node, layout) for node in schedule.nodes]
    settings = {
        "DEPTH": depth,
        "GROUP_HEIGHT": layout.group_height,
        "GROUP_WIDTH": layout.group_width,
        "ROWS": layout.rows,
        "COLUMNS": layout.columns,
        "ROW_CELLS": f"{2**layout.columns - 1}u",
        "COLUMN_CELLS": f"{sum(1 << row * layout.columns for row in range(layout.rows))}u",
        "WORD_ITEMS": layout.word_items,
        "WORD_TYPE": Code({}, layout.word_items).value_type(scheme.dtype),
        "HALO_TOP": schedule.halo[1][0],
        "HALO_LEFT": layout.halo_left(schedule),
        "WARM_UP": schedule.warm_up,
        "MOST_LEAD": schedule.halo[0][1],
        "MOST_MADE_LEAD": max(node.lead for node in schedule.nodes if node.sources),
        "RING_PAD": max(ring.reach for ring in rings),
        "UNROLLED_TURNS": layout.unrolled_turns,
        "PREFETCH_PLANES": ahead,
        "SHUFFLES": layout.shuffles,
        "HAS_PLAIN_TURNS": layout.has_plain_turns,
        **dict(sides),
    }
    stages, code = scheme.streamed_stages, _schedule_code(schedule, rings)
    return program.build(
        target, scheme, stages, "patches.cl", settings, options=options, own_code=code
    )


def _schedule_code(schedule: Schedule, rings: list[Ring]) -> str:
    nodes, waiting = list(enumerate(schedule.nodes)), waiting_nodes(schedule)
    names = {f"LEAD{number}": node.lead for number, node in nodes}
    names |= {f"SOURCE{n}_{array}": at for n, node in nodes for array, at in node.sources.items()}
    entries = [
        (number, node.array, node.oldest + 1, ring.slots, f"{ring.cells}u")
        for (number, node), ring in zip(nodes, rings, strict=True)
    ]
    turn = " ".join(
        "WAIT " * (number in waiting)
        + f"COMPUTE({number}, {node.stage}, {node.array}, {node.step}, {int(node.ends_step)})"
        for number, node in nodes
        if node.sources
    )
    return (
        as_macros(names)
        + for_each("NODE", entries)
        + for_each("LOAD", [(n, node.array) for n, node in nodes if not node.sources])
        + f"#define TURN(COMPUTE, WAIT) {turn}\n"
    )
