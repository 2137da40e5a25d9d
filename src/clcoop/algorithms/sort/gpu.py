"""The launches of short.cl and passes.cl."""

from clcoop.algorithms.sort.job import Flag, Job, Scratch
from clcoop.dispatch.local_room import local_room
from clcoop.dispatch.programs import Kernels
from clcoop.dispatch.tiling import TileShape, group_size_for
from clcoop.runtime.dtypes import unsigned
from clcoop.tuning.policies import SortPolicy, TilePolicy

SMALLEST_GROUP = 32
_DIGITS = 256
_GROUPS_PER_UNIT = 8  # of a launch whose groups each take much work
_SUMMED_DIGITS = 8
_COUNTER_BYTES = 32  # of a ranking's counters, for each work-item


def launch_sort(job: Job, policy: SortPolicy, scratch: Scratch) -> None:
    segments = job.segments
    staged_bytes = max(job.keys.item_bytes, job.value_bytes, 4)
    short = _fitting(job, policy, policy.short_group_size, policy.short_items, staged_bytes + 4.2)
    if segments.row_length > short.tile_items:
        tiling = _fitting(job, policy, policy.group_size, policy.most_items, staged_bytes + 2.04)
        _launch_passes(job.with_spare(scratch), policy, tiling, short.tile_items, scratch)
    if (
        segments.offsets or segments.row_length <= short.tile_items
    ):  # last, since indices were scratch
        _launch_short(job, policy, short)


def _fitting(
    job: Job, policy: SortPolicy, group_size: int, most_items: int, held_bytes: float
) -> TileShape:
    """The largest tile within those bounds, if each item takes `held_bytes` of local memory."""
    target = job.plan.target
    # The rest is for each digit, and for scans, which need more without waves.
    room = local_room(target, policy.local_bytes) - (4400 if target.path.name == "nvidia" else 7800)
    room = min(room, policy.local_bytes - (4400 if target.path.name == "nvidia" else 7800))
    group_size = group_size_for(target, group_size)
    while (
        rows := int((room / group_size - _COUNTER_BYTES) / held_bytes)
    ) < 4 and group_size > SMALLEST_GROUP:
        group_size //= 2
    tiles = TilePolicy(group_size, prefetch_bytes=policy.prefetch_bytes, patience=policy.patience)
    return TileShape(tiles, job.keys.item_bytes, group_size, min(rows, most_items) // 2 * 2, 1)


def _most_groups(job: Job) -> int:
    return _GROUPS_PER_UNIT * job.plan.target.device.max_compute_units


def _launch_short(job: Job, policy: SortPolicy, tiling: TileShape) -> None:
    size, row_length, tile_items = job.segments.size, job.segments.row_length, tiling.tile_items
    if (
        job.segments.offsets
    ):  # each window begins with a search, and ends with a tile that is not full
        window = tile_items * min(max(size // tile_items // _most_groups(job), 1), 8)
    else:
        window = tile_items // row_length * row_length
    kernel = job.build("short.cl", tiling, {}, policy.registers[1])["sort_short"]
    job.plan.launch(kernel, -(-size // window), tiling.group_size, *job.arguments, window)


def _launch_passes(
    job: Job, policy: SortPolicy, tiling: TileShape, short_items: int, scratch: Scratch
) -> None:
    target, segments = job.plan.target, job.segments
    passes = max(job.keys.item_bytes, 2 if job.flags & Flag.REPLACES_SOURCE else 1)
    table_bytes = (
        tiling.tile_items * (job.keys.item_bytes + job.value_bytes) / policy.table_share
    )  # for a tile
    is_whole = segments.number == 1 and not segments.offsets
    looks_back = is_whole and target.path.has_atomic64 and table_bytes >= 8 * _DIGITS
    span_tiles = int(-(-4 * _DIGITS * (2 if segments.offsets else 1.25) // table_bytes))
    copies = (min(local_room(target, policy.local_bytes), policy.local_bytes) - 8192) // (
        4 * _DIGITS * passes
    )
    survey_group_size = group_size_for(target, policy.survey_group_size)
    settings = {
        "PASSES": passes,
        "LOOKS_BACK": looks_back,
        "SURVEY_GROUP_SIZE": survey_group_size,
        "SURVEY_COPIES": min(1 << copies.bit_length() - 1, 32),
        "SPAN_TILES": span_tiles,
        "SHORT_ITEMS": short_items,
        "SUMMED_DIGITS": _SUMMED_DIGITS,
    }
    kernels = job.build("passes.cl", tiling, settings, policy.registers[0])
    survey = scratch("survey", 3 + passes * _DIGITS, unsigned(8)).memory
    job.plan.launch(kernels["clear_survey"], 8, tiling.group_size, survey)
    if not looks_back:
        _launch_counted(
            job,
            kernels,
            tiling.group_size,
            span_tiles * tiling.tile_items,
            short_items,
            passes,
            survey,
            scratch,
        )
        return
    tiles = -(-segments.size // tiling.tile_items)
    arguments = *job.arguments, survey, scratch("records", tiles * _DIGITS, unsigned(8)).memory
    groups = min(tiles, max(2 * target.device.max_compute_units, segments.size >> 30))
    job.plan.launch(kernels["survey_keys"], groups, survey_group_size, *arguments)
    for number in range(passes):
        job.plan.launch(
            kernels["scatter"].twin(number), tiles, tiling.group_size, *arguments, number
        )


def _launch_counted(
    job: Job,
    kernels: Kernels,
    group_size: int,
    span_items: int,
    short_items: int,
    passes: int,
    survey: object,
    scratch: Scratch,
) -> None:
    """The launches of counts.cl."""
    plan, segments, most_groups = job.plan, job.segments, _most_groups(job)
    if segments.offsets:  # a long segment has one span, or else they are at least half full
        spans = segments.size // min(short_items, span_items // 2) + 1
        spans = min(spans, segments.number + segments.size // span_items + 1)
    else:
        spans = segments.number * -(-segments.row_length // span_items)
    sections = max(
        min(-(-spans // 8), most_groups), (spans * span_items >> 31) + 1
    )  # of 32-bit counts
    arguments = (
        *job.arguments,
        survey,
        scratch("owners", 3 * spans, unsigned(8)).memory if segments.offsets else None,
        scratch("spans", spans * _DIGITS, unsigned(4)).memory,
        scratch("sections", (sections + 1) * _DIGITS, unsigned(8)).memory,
        sections,
    )
    if segments.offsets:
        plan.launch(
            kernels["list_spans"],
            min(segments.number // group_size + 1, most_groups),
            group_size,
            *arguments,
        )
    groups = {
        "count_sections": sections,
        "sum_sections": _DIGITS // _SUMMED_DIGITS,
        "scatter": min(spans, most_groups) if segments.offsets else spans,
    }
    for number in range(passes):
        for name, count in groups.items():
            plan.launch(kernels[name].twin(number), count, group_size, *arguments, number)
