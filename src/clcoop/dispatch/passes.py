"""The launches that take an algorithm over all tiles: one where the path allows, else two.

`job` is the arguments that all of its kernels begin with.
"""

from clcoop.dispatch.plan import Plan
from clcoop.dispatch.tiling import Tiled

HEADER_BYTES = 128  # as in tiles.h


def reducing_passes(plan: Plan, tiled: Tiled, size: int, *job: object) -> None:
    """Combine all tiles' totals."""
    spans, group_size = tiled.spans(size), tiled.group_size
    if kernel := tiled.kernels.get(f"{tiled.name}_reduce_spans"):
        totals = plan.counted_scratch(HEADER_BYTES + spans * tiled.value_bytes)
        plan.launch(kernel, spans, group_size, *job, totals)
    else:
        totals = plan.scratch(spans * tiled.value_bytes)
        plan.launch(tiled.kernels[f"{tiled.name}_total_spans"], spans, group_size, *job, totals)
        plan.launch(tiled.kernels[f"{tiled.name}_finish_reduce"], 1, group_size, *job, totals)


def ordered_passes(plan: Plan, tiled: Tiled, size: int, *job: object) -> None:
    """Bring each tile the total of those before it, and write it."""
    if kernel := tiled.kernels.get(f"{tiled.name}_one_pass"):
        tiles = tiled.tiles(size)
        records = plan.stamped_scratch(HEADER_BYTES + 16 * tiled.part_words * tiles)
        plan.launch(kernel, tiles, tiled.group_size, *job, *records)
        return
    spans, group_size, totals = tiled.spans(size), tiled.group_size, None
    if spans > 1:
        totals = plan.scratch(spans * tiled.value_bytes)
        plan.launch(tiled.kernels[f"{tiled.name}_total_spans"], spans, group_size, *job, totals)
    plan.launch(tiled.kernels[f"{tiled.name}_write_spans"], spans, group_size, *job, totals)
