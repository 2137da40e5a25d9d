"""Adds the launches of segmented.cl to a plan."""

import math
from collections.abc import Sequence
from pathlib import Path

from clcoop.algorithms.scan.columns import Columns, kept_axes, split
from clcoop.algorithms.scan.program import Combination
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Argument, Plan
from clcoop.dispatch.segments import Segments, checked, divided
from clcoop.dispatch.tiling import ordered_passes
from clcoop.runtime.launch.prepared import Slot
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SCAN_POLICIES, SEGMENT_POLICIES

_SPLIT_BYTES = 16  # of a tile_split


def segments_along(plan: Plan, x: Operand, axes: Sequence[int], offsets: Argument) -> Segments:
    if len(axes) != 1:
        raise ValueError(f"with segments, give one axis of x, which has shape {x.shape}")
    return divided(plan, Segments(x.shape[axes[0]], x.length, x.shape[axes[0]]), offsets)


def combine_rows(
    plan: Plan, combination: Combination, x: Operand, axes: Sequence[int], out: Operand
) -> None:
    """Scan or reduce along those axes, as segments of one length. `out` has as many axes."""
    kept = kept_axes(x, axes)
    length, count = (math.prod(x.shape[axis] for axis in each) for each in (axes, kept))
    column = Columns(*(split(each, [*kept, *axes], []) for each in (x, out)))
    combine_segments(plan, combination, column, Segments(x.size, None, length, None, count))


def combine_segments(
    plan: Plan,
    combination: Combination,
    columns: Columns,
    segments: Segments,
    counted: Slot | None = None,
) -> None:
    """Scan or reduce those of each column. The ``coop__length`` at `counted` gets their number."""
    target, has_offsets = plan.target, segments.offsets is not None
    policy = look_up(
        SCAN_POLICIES if combination.is_scan and not has_offsets else SEGMENT_POLICIES,
        target.device,
    )
    tiling, is_large = combination.staged_tiling(target, policy), combination.is_large(target)
    if has_offsets:  # tiles then begin anywhere
        tiling = tiling._replace(rows=tiling.rows * tiling.chunk_items, chunk_items=1)
        if is_large or combination.is_in_place or not columns.number:
            segments = checked(plan, segments)
    if not columns.number:
        return
    entry, views = Path(__file__).with_name("segmented.cl"), {"offsets": segments.side}
    settings = {
        "HAS_OFFSETS": has_offsets,
        "HAS_COLUMNS": columns.number > 1,
        "OFFSET_WORD": "ulong" if segments.side.dtype.itemsize == 8 else "uint",
    }
    tiled = combination.build(target, entry, "segmented", tiling, columns.views | views, settings)
    kernels, group_size = tiled.kernels, tiled.group_size
    job = *columns.arguments, *segments.arguments
    if is_large:
        plan.launch(
            kernels["combine_each"], segments.number * columns.number or 1, 1, *job, counted
        )
        return

    tiles, splits, errors = tiled.tiles(segments.size + has_offsets * segments.number), None, None
    if has_offsets:
        splits, errors = plan.scratch(_SPLIT_BYTES * (tiles + 1)), plan.faults()
        arguments = *segments.arguments, splits, errors, plan.dirty_faults(), counted
        plan.launch(kernels["split_tiles"], tiles // group_size + 1, group_size, *arguments)
    size = columns.number * tiles * tiled.tile_items
    if combination.is_scan:
        ordered_passes(plan, tiled, size, *job, splits, errors)
        return
    spans = tiled.spans(size)
    totals = plan.scratch(2 * spans * tiled.value_bytes)
    job = *job, splits, errors, totals
    plan.launch(kernels["reduce_spans"], spans, group_size, *job)
    if spans > 1:
        plan.launch(kernels["complete_spans"], -(-spans // group_size), group_size, *job, spans)
