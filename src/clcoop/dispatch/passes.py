"""The launches that take an algorithm over all tiles: one where the path allows, else two.

`job` is the arguments that all of its kernels begin with.
"""

from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import HEADER_BYTES, Tiled


def reducing_passes(plan: Plan, tiled: Tiled, size: int, *job: object) -> None:
    """Combine all tiles' totals."""
    spans, group_size = tiled.spans(size), tiled.group_size
    if kernel := tiled.kernels.get("reduce_spans"):
        totals = plan.counted_scratch(HEADER_BYTES + spans * tiled.value_bytes)
        plan.launch(kernel, spans, group_size, *job, totals)
    else:
        totals = plan.scratch(spans * tiled.value_bytes)
        plan.launch(tiled.kernels["total_spans"], spans, group_size, *job, totals)
        plan.launch(tiled.kernels["finish_reduce"], 1, group_size, *job, totals)


def ordered_passes(plan: Plan, tiled: Tiled, size: int, *job: object) -> None:
    """Bring each tile the total of those before it, and write it."""
    if kernel := tiled.kernels.get("one_pass"):
        tiles = tiled.tiles(size)
        records = plan.stamped_scratch(tiled.record_bytes(tiles))
        plan.launch(kernel, tiles, tiled.group_size, *job, *records)
        return
    spans, totals = tiled.spans(size), None
    if spans > 1:
        totals = plan.scratch(spans * tiled.value_bytes)
        plan.launch(tiled.kernels["total_spans"], spans, tiled.group_size, *job, totals)
    plan.launch(tiled.kernels["write_spans"], spans, tiled.group_size, *job, totals)
