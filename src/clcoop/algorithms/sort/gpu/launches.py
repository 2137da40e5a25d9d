"""The launches of short.cl and passes.cl."""

import functools
import math

from clcoop.algorithms.sort.job import Flag, Job
from clcoop.algorithms.sort.keys import index_dtype
from clcoop.dispatch.local_room import local_room
from clcoop.dispatch.programs import Kernels
from clcoop.dispatch.tiling import TileShape
from clcoop.runtime.dtypes import c_name, unsigned
from clcoop.runtime.launch.fitting import group_size_for
from clcoop.runtime.powers import power_below
from clcoop.tuning.policies import SortPolicy, TilePolicy

SMALLEST_GROUP = 32
FEWEST_LOCAL_BYTES = 2**14
_DIGITS = 256
_GROUPS_PER_UNIT = 8  # of a launch whose groups each take much work
_SUMMED_DIGITS = 8
_LONGEST_SHORT = 2**14  # as an EXTENT can hold
_MOST_WINDOW_TILES = 16
_FEW_ITEMS = 2**19


def launch_sort(job: Job, policy: SortPolicy) -> None:
    short = _short_tiling(job, policy)
    steps = []
    if job.segments.offsets or job.segments.row_length <= short.tile_items:
        steps.append(functools.partial(_launch_short, job, policy, short))
    if job.segments.row_length > short.tile_items:
        steps.append(functools.partial(_launch_passes, job.with_spare(), policy, short.tile_items))
    # Short segments keep the device busy while the passes are enqueued. But the passes take the
    # indices as scratch.
    for step in reversed(steps) if job.indices else steps:
        step()


def _short_tiling(job: Job, policy: SortPolicy) -> TileShape:
    """One of three sizes of group. The smaller are quicker, but leave more to the passes."""
    items, usual_size, length = policy.short_items, policy.short_group_size, _mean_length(job)
    # As in short_scratch: a bucket, a segment's start, and half a byte for heads and gaps.
    rank_bytes = 6.5 if job.segments.offsets else 4.5
    small, usual, large = (
        _fitting(job, policy, min(size, _LONGEST_SHORT // items), items, (rank_bytes, 4), sharers)
        for size, sharers in (
            (usual_size // 2, 1),
            (usual_size, policy.sharers),
            (2 * usual_size, 1),
        )
    )
    if job.segments.offsets:
        return large if usual.tile_items < length <= large.tile_items else usual
    for tiling in (small, usual, large):
        if filled := tiling.tile_items // length * length:
            rows = 2 * math.ceil(filled / (2 * tiling.group_size))  # which take another build
            return tiling._replace(rows=rows) if job.segments.size > _FEW_ITEMS else tiling
    return usual


def _pass_tiling(job: Job, policy: SortPolicy, short_items: int) -> TileShape:
    items = policy.pair_items if job.value_bytes else policy.most_items
    length = max(_mean_length(job), short_items + 1)  # a guess at that of the long segments
    if job.segments.size <= _FEW_ITEMS:  # each tile's own time counts
        items = min(items, 16)
    elif length < 4 * items * policy.group_size:  # a tile that is not full takes as long
        tiles = math.ceil(length / (items * policy.group_size))
        items = min(items, 8 * math.ceil(length / (8 * tiles * policy.group_size)))
    counter_bytes = 32 if job.plan.target.path.name == "nvidia" else 64  # for each work-item
    return _fitting(job, policy, policy.group_size, items, (2.04, counter_bytes), policy.sharers)


def _mean_length(job: Job) -> int:
    return job.segments.size // max(job.segments.number, 1)


def _fitting(
    job: Job,
    policy: SortPolicy,
    group_size: int,
    most_items: int,
    ranking: tuple[float, int],
    sharers: int,
) -> TileShape:
    """The largest tile within those bounds. Ranking takes bytes for each item and work-item."""
    rank_bytes, own_bytes = ranking
    held_bytes = max(job.keys.item_bytes, job.value_bytes, 4) + rank_bytes
    room = local_room(job.plan.target, policy.local_bytes)
    room //= sharers if room >= policy.local_bytes else 1  # what a device reports is for one group
    # The rest is for a pass's digits, and for scans, which need more without waves.
    room -= 4400 if job.plan.target.path.name == "nvidia" else 7800
    group_size = group_size_for(job.plan.target, max(group_size, SMALLEST_GROUP))
    while group_size > SMALLEST_GROUP and room / group_size < own_bytes + 4 * held_bytes:
        group_size //= 2
    rows = min(int((room / group_size - own_bytes) / held_bytes), most_items)
    tiles = TilePolicy(group_size, prefetch_bytes=policy.prefetch_bytes, patience=policy.patience)
    return TileShape(tiles, job.keys.item_bytes, group_size, rows // 2 * 2, 1)


def _most_groups(job: Job) -> int:
    return _GROUPS_PER_UNIT * job.plan.target.device.max_compute_units


def _launch_short(job: Job, policy: SortPolicy, tiling: TileShape) -> None:
    size, row_length, tile_items = job.segments.size, job.segments.row_length, tiling.tile_items
    window = tile_items // row_length * row_length
    if job.segments.offsets:  # a window begins with a search, and ends with a tile that is not full
        tiles = size // tile_items // (2 * _most_groups(job))
        window = tile_items * min(max(tiles, 1), _MOST_WINDOW_TILES)
    kernel = job.build("gpu/short.cl", tiling, {}, policy.registers[1])["sort_short"]
    job.plan.launch(kernel, -(-size // window), tiling.group_size, *job.arguments, window)


def _launch_passes(job: Job, policy: SortPolicy, short_items: int) -> None:
    target, segments, item_bytes = job.plan.target, job.segments, job.keys.item_bytes
    passes = max(item_bytes, 2 if job.flags & Flag.REPLACES_SOURCE else 1)
    is_whole = segments.number == 1 and not segments.offsets
    tiling = _pass_tiling(job, policy, short_items)
    table_bytes = tiling.tile_items * (item_bytes + job.value_bytes) / policy.table_share  # for one
    tiles = -(-segments.size // tiling.tile_items)
    records_fit = table_bytes >= 8 * _DIGITS or tiles * 8 * _DIGITS <= policy.free_bytes
    looks_back = is_whole and target.path.has_atomic64 and records_fit
    span_tiles = math.ceil(4 * _DIGITS * (2 if segments.offsets else 1.25) / table_bytes)
    copies = (local_room(target, policy.local_bytes) - 4096) // (4 * _DIGITS * passes) - 2
    survey_group_size = group_size_for(target, policy.survey_group_size)
    settings = {
        "PASSES": passes,
        "INDEX_WORD": c_name(index_dtype(segments.size)),
        "LOOKS_BACK": looks_back,
        "SURVEY_GROUP_SIZE": survey_group_size,
        "SURVEY_COPIES": min(power_below(max(copies, 1)), 32),
        "SPAN_TILES": span_tiles,
        "SHORT_ITEMS": short_items,
        "SUMMED_DIGITS": _SUMMED_DIGITS,
    }
    kernels = job.build("gpu/passes.cl", tiling, settings, policy.registers[0])
    survey = job.scratch("survey", 3 + passes * _DIGITS, unsigned(8)).memory
    job.plan.launch(kernels["clear_survey"], 8, tiling.group_size, survey)
    if looks_back:
        _launch_looking_back(job, kernels, tiling, survey_group_size, passes, survey)
    else:
        span_items = span_tiles * tiling.tile_items
        _launch_counted(job, kernels, tiling.group_size, span_items, short_items, passes, survey)


def _launch_looking_back(
    job: Job, kernels: Kernels, tiling: TileShape, survey_size: int, passes: int, survey: object
) -> None:
    """The launches of look_back.cl."""
    plan, size = job.plan, job.segments.size
    tiles, units = -(-size // tiling.tile_items), plan.target.device.max_compute_units
    arguments = *job.arguments, survey, job.scratch("records", tiles * _DIGITS, unsigned(8)).memory
    groups = min(tiles, max(2 * units, size >> 30))  # whose counts have 32 bits
    plan.launch(kernels["survey_keys"], groups, survey_size, *arguments)
    for number in range(passes):
        plan.launch(kernels["scatter"].twin(number), tiles, tiling.group_size, *arguments, number)


def _launch_counted(
    job: Job,
    kernels: Kernels,
    group_size: int,
    span_items: int,
    short_items: int,
    passes: int,
    survey: object,
) -> None:
    """The launches of counts.cl."""
    plan, segments, most_groups = job.plan, job.segments, _most_groups(job)
    if segments.offsets:  # a long segment has one span, or else they are at least half full
        spans = segments.size // min(short_items, span_items // 2) + 1
        spans = min(spans, segments.number + segments.size // span_items + 1)
    else:
        spans = segments.number * -(-segments.row_length // span_items)
    fewest_sections = (spans * span_items >> 31) + 1  # whose counts have 32 bits
    sections = max(min(-(-spans // 16), most_groups), fewest_sections)
    arguments = (
        *job.arguments,
        survey,
        job.scratch("owners", 3 * spans, unsigned(8)).memory if segments.offsets else None,
        job.scratch("spans", spans * _DIGITS, unsigned(4)).memory,
        job.scratch("sections", (sections + 1) * _DIGITS, unsigned(8)).memory,
        sections,
    )
    if segments.offsets:
        listing_groups = min(segments.number // group_size + 1, most_groups)
        plan.launch(kernels["list_spans"], listing_groups, group_size, *arguments)
    groups = {
        "count_sections": sections,
        "sum_sections": _DIGITS // _SUMMED_DIGITS,
        # Groups that start in turn write faster, but those with nothing to do cost time too.
        "scatter": spans if _mean_length(job) > short_items else min(spans, most_groups),
    }
    for number in range(passes):
        for name, count in groups.items():
            plan.launch(kernels[name].twin(number), count, group_size, *arguments, number)
