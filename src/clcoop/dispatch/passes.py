"""The launches that take an algorithm over all tiles: one where the path allows, else two."""

from clcoop.dispatch.call import Call
from clcoop.dispatch.programs import HEADER_BYTES, Tiled

Job = tuple[object, ...]  # the arguments for JOB_PARAMETERS


def reducing_passes(call: Call, tiled: Tiled, size: int, job: Job) -> None:
    """Combine all tiles' totals."""
    spans, group_size = tiled.spans(size), tiled.group_size
    if kernel := tiled.kernels.get("reduce_spans"):
        totals, _ = call.kept_scratch(
            call.workspace.totals, HEADER_BYTES + spans * tiled.value_bytes
        )
        call.launch(kernel, spans, group_size, *job, totals)
    else:
        totals = call.scratch(spans * tiled.value_bytes)
        call.launch(tiled.kernels["total_spans"], spans, group_size, *job, totals)
        call.launch(tiled.kernels["finish_reduce"], 1, group_size, *job, totals)


def ordered_passes(call: Call, tiled: Tiled, size: int, job: Job) -> None:
    """Bring each tile the total of those before it, and write it."""
    if kernel := tiled.kernels.get("one_pass"):
        tiles = tiled.tiles(size)
        records = call.kept_scratch(call.workspace.records, tiled.record_bytes(tiles))
        call.launch(kernel, tiles, tiled.group_size, *job, *records)
        return
    spans, totals = tiled.spans(size), None
    if spans > 1:
        totals = call.scratch(spans * tiled.value_bytes)
        call.launch(tiled.kernels["total_spans"], spans, tiled.group_size, *job, totals)
    call.launch(tiled.kernels["write_spans"], spans, tiled.group_size, *job, totals)
