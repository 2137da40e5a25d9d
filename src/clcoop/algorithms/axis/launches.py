"""Adds the launches that reduce or scan columns to a plan.

A long column is cut into parts. Their totals are columns in turn, which the same launches take.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from clcoop.algorithms.axis.teams import aligned_items, along_rows, for_scan, side_by_side
from clcoop.algorithms.scan.columns import Columns, Split, fastest_axis, split
from clcoop.algorithms.scan.program import Combination
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import Settings
from clcoop.dispatch.tiling import HEADER_BYTES, TileShape, tiling_for
from clcoop.runtime.dtypes import DType, unsigned
from clcoop.runtime.memory.strides import with_rank
from clcoop.runtime.powers import power_above
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import AXIS_POLICIES, SCAN_POLICIES

_MOST_STEPS = 1024  # that are added up one after another, since floats would lose digits
_LEVEL_BITS, _LEVELS = 3, 8  # of the tree in look_back.cl
_STRIP_BYTES = 4096  # of the values that a CPU carries


class _Sharing(NamedTuple):
    """How the columns are shared out."""

    entry: str
    tiling: TileShape
    settings: Settings
    groups_across: int
    part_length: int
    more: tuple[int | None, ...] = ()  # the entry's own arguments

    def parts(self, columns: Columns) -> int:
        return -(-columns.length // self.part_length) or 1


class Computed(NamedTuple):
    """Items that the kernel computes from several arrays. The view x then gives only the shape."""

    code: Callable[[TileShape], tuple[str, Settings]]  # in place of scan/items.cl
    arguments: tuple[object, ...]  # ahead of the others
    item_bytes: int  # of the widest array
    held_bytes: int  # of them all
    aligned_items: int  # how many each can be loaded by
    run: int  # so many columns are evenly spaced


def reduce_columns(
    plan: Plan, combination: Combination, columns: Columns, computed: Computed | None = None
) -> None:
    if not columns.number:
        return
    sharing = _for_reduce(plan, combination, columns, computed)
    if (parts := sharing.parts(columns)) == 1:
        _launch(plan, combination, columns, sharing, "reduce_columns", computed=computed)
        return
    totals = _total_parts(plan, combination, columns, parts, sharing.part_length, computed)
    rest = Columns(_as_split(totals, combination.given), columns.out)
    reduce_columns(plan, combination._replace(reads_totals=True), rest)


def scan_columns(plan: Plan, combination: Combination, columns: Columns) -> None:
    """For those that lie side by side."""
    if not columns.number or not columns.length:
        return
    sharing = _for_scan(plan, combination, columns)
    parts, earlier = sharing.parts(columns), list[object]([None])
    if sharing.settings.get("LOOKS_BACK"):
        rows = sum(parts >> _LEVEL_BITS * level for level in range(_LEVELS))
        words = rows * columns.number * -(-combination.value_bytes // 4)
        earlier = [*plan.stamped_scratch(HEADER_BYTES + 8 * words)]
    elif parts > 1:
        totals = _total_parts(plan, combination, columns, parts, sharing.part_length)
        starts = Columns(
            _as_split(totals, combination.given), _as_split(totals, combination.result)
        )
        of_totals = combination._replace(
            is_exclusive=True, is_in_place=True, reads_totals=True, writes_totals=True
        )
        scan_columns(plan, of_totals, starts)
        earlier = [totals.memory]
    _launch(plan, combination, columns, sharing, "scan_columns", *earlier)


def _total_parts(
    plan: Plan,
    combination: Combination,
    columns: Columns,
    parts: int,
    part_length: int,
    computed: Computed | None = None,
) -> Operand:
    """Scratch with the bytes of a value for each part and column."""
    totals = plan.scratch_array((parts, columns.number, combination.value_bytes), unsigned(1))
    combination = combination._replace(is_exclusive=False, is_in_place=False, writes_totals=True)
    columns = columns._replace(out=_as_split(totals, combination.result))
    sharing = _for_reduce(plan, combination, columns, computed, part_length)
    _launch(plan, combination, columns, sharing, "reduce_columns", computed=computed)
    return totals


def _as_split(totals: Operand, dtype: DType) -> Split:
    """Their kernels take the address of each item of `dtype` for a value's."""
    along, columns = split(
        totals.restrided(dtype, totals.shape[:2], totals.kind.strides[:2]), [0], [1]
    )
    return Split(along.viewed(with_rank(along.kind, 1)), columns)


def _launch(
    plan: Plan,
    combination: Combination,
    columns: Columns,
    sharing: _Sharing,
    name: str,
    *last: object,
    computed: Computed | None = None,
) -> None:
    entry, tiling = Path(__file__).with_name(sharing.entry), sharing.tiling
    if tiling.chunk_items > 1:
        columns = columns._replace(x=columns.x.with_form(is_word_aligned=True))
    code, more = computed.code(tiling) if computed else ("", {})
    settings = {**sharing.settings, "SCANS": name == "scan_columns", **more}
    tiled = combination.build(plan.target, entry, "", tiling, columns.views, settings, code)
    first = computed.arguments if computed else ()
    arguments = *first, *columns.arguments, sharing.groups_across, *sharing.more, *last
    groups = sharing.groups_across * sharing.parts(columns)
    plan.launch(tiled.kernels[name], groups, tiling.group_size, *arguments)


def _for_reduce(
    plan: Plan,
    combination: Combination,
    columns: Columns,
    computed: Computed | None,
    part_length: int = 0,
) -> _Sharing:
    policy = look_up(AXIS_POLICIES, plan.target.device)
    is_raw = combination.commutes and not combination.reads_totals
    held_bytes = max(combination.given.itemsize * is_raw, combination.value_bytes // (1 + is_raw))
    tiling = combination.tiling(plan.target, policy, held_bytes)
    aligned, run = 1 if combination.reads_totals else aligned_items(columns), 0
    if computed:
        held_bytes = max(held_bytes, computed.held_bytes)
        tiling = tiling_for(plan.target, policy, computed.item_bytes, held_bytes)
        aligned, run = computed.aligned_items, computed.run
    if tiling.group_size == 1:
        sharing = _for_cpu(combination, columns, tiling, columns.lie_along_rows, part_length, run)
        return sharing._replace(more=(*sharing.more, None))  # it has no `starts`
    while tiling.group_size * combination.value_bytes > 2**13:  # which wait in local memory
        tiling = tiling._replace(group_size=tiling.group_size // 2)
    length = part_length or columns.length
    if columns.lie_along_rows:
        teams = along_rows(combination, aligned, tiling, max(length, 1))
    else:
        teams = side_by_side(combination, columns, tiling, max(length, 1))
    strips, step = teams.strips(columns), teams.step_length
    if not part_length:
        steps, units = -(-length // step) or 1, plan.target.device.max_compute_units
        parts = max(
            min(policy.spans_per_unit * units // strips, steps // 4), -(-steps // _MOST_STEPS)
        )
        part_length = step * -(-steps // parts)
    return _Sharing(
        "gpu_reduce.cl", teams.tiling(tiling), teams.settings, strips, part_length, (part_length,)
    )


def _for_scan(plan: Plan, combination: Combination, columns: Columns) -> _Sharing:
    policy, path = look_up(SCAN_POLICIES, plan.target.device), plan.target.path
    tiling = combination.staged_tiling(plan.target, policy)
    if tiling.group_size == 1:
        return _for_cpu(combination, columns, tiling, False, 0)
    largest = tiling
    if policy.most_items >= 32:  # as on GPUs that have the registers for a larger group
        larger = dataclasses.replace(policy, group_size=4 * tiling.group_size)
        largest = combination.staged_tiling(plan.target, larger)
    teams = for_scan(columns, tiling, largest.group_size)
    tiling, part_length = teams.tiling(tiling), teams.step_length
    looks_back = path.has_atomic64 and path.has_fence and combination.value_bytes <= 8
    looks_back &= teams.size >= _LEVELS and part_length * combination.given.itemsize >= 256
    settings = {
        **teams.settings,
        "LOOKS_BACK": looks_back and 1 < columns.length / part_length < 1 << _LEVEL_BITS * _LEVELS,
        "LEVEL_BITS": _LEVEL_BITS,
        "LEVELS": _LEVELS,
        "PREFETCH_GROUPS": 2 * policy.prefetch_bytes // (tiling.tile_items * tiling.item_bytes),
    }
    return _Sharing("gpu_scan.cl", tiling, settings, teams.strips(columns), part_length)


def _for_cpu(
    combination: Combination,
    columns: Columns,
    tiling: TileShape,
    are_rows: bool,
    part_length: int,
    run: int = 0,
) -> _Sharing:
    (x_run, x_step), (out_run, out_step) = (fastest_axis(each.columns) for each in columns)
    run = run or min(x_run, out_run)
    width = min(1 if are_rows else _STRIP_BYTES // combination.value_bytes, power_above(run))
    part_length = part_length or (tiling.tile_items if are_rows else _MOST_STEPS)
    own_strips = -(-tiling.tile_items // (width * min(max(columns.length, 1), part_length)))
    strips = columns.number // run * -(-run // width)
    settings = {
        "LIE_ALONG_ROWS": are_rows,
        "STRIP_COLUMNS": width,
        "X_STEP": _if_dense(x_step, combination.given, combination.reads_totals, combination),
        "OUT_STEP": _if_dense(out_step, combination.result, combination.writes_totals, combination),
    }
    more = part_length, own_strips, run, x_step, out_step
    return _Sharing("cpu.cl", tiling, settings, -(-strips // own_strips), part_length, more)


def _if_dense(step: int, dtype: DType, are_totals: bool, combination: Combination) -> int:
    """A step that is worth a build of its own, or else 0."""
    return step * (step == (combination.value_bytes if are_totals else dtype.itemsize))
