"""The launches of serial.cl."""

from clcoop.algorithms.sort.job import Job
from clcoop.dispatch.tiling import TileShape
from clcoop.runtime.dtypes import unsigned
from clcoop.tuning.policies import SortPolicy, TilePolicy

_BUCKETS = 256
_CELLS = 2**14  # their table stays in the fastest cache
_SPANS_PER_UNIT = 4
_TILING = TileShape(TilePolicy(group_size=1), 1, 1, 1, 1)


def launch_sort(job: Job, policy: SortPolicy) -> None:
    plan, size = job.plan, job.segments.size
    job = job.with_spare(job.indices.kind.strides if job.indices else None)
    shares_out = (
        not job.segments.offsets and job.segments.number == 1 and size >= 8 * policy.window_items
    )
    if shares_out:
        offsets = job.scratch("offsets", _BUCKETS + 1, unsigned(8))
        job = job._replace(segments=job.segments._replace(offsets=offsets))
    settings = {
        "DIGIT_BITS": policy.digit_bits,
        "SHARES_OUT": shares_out,
        "BUCKETS": _BUCKETS,
        "CELLS": _CELLS,
    }
    kernels = job.build("cpu/serial.cl", _TILING, settings)
    if shares_out:
        spans = min(
            _SPANS_PER_UNIT * plan.target.device.max_compute_units, size // policy.window_items
        )
        cell_map, counts = (
            job.scratch("map", 24 + _CELLS, unsigned(1)),
            job.scratch("counts", spans * _BUCKETS, unsigned(8)),
        )
        for name, groups in (
            ("choose_buckets", 1),
            ("count_buckets", spans),
            ("fill_buckets", spans),
        ):
            plan.launch(kernels[name], groups, 1, *job.arguments, cell_map.memory, counts.memory)
    windows = -(-size // policy.window_items)
    plan.launch(kernels["sort_segments"], windows, 1, *job.arguments, policy.window_items)
