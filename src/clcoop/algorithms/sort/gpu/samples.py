"""The launch of samples.cl."""

from clcoop.algorithms.sort.job import Job
from clcoop.dispatch.segments import Segments
from clcoop.dispatch.tiling import TileShape
from clcoop.runtime.device.paths import Target
from clcoop.runtime.launch.fitting import largest_group, local_bytes
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SORT_POLICIES, TilePolicy

_GROUP_SIZE, _ROWS, _REGISTERS = 512, 8, 128
_MOST_BUCKETS, _BUCKET_SAMPLES = 128, 3
_FEWEST_BUCKET_ITEMS = 64  # on average
# Among 2^15 random keys of 8 bytes, a bucket outgrows this in about one sort of 10^10.
BUCKET_BYTES = 47 * 2**10


def suits(target: Target, segments: Segments) -> bool:
    """Whether it can sort them, if not in place."""
    most = look_up(SORT_POLICIES, target.device).sampled_items
    is_short_row = segments.number == 1 and not segments.offsets and segments.size <= most
    fits = largest_group(target) >= _GROUP_SIZE and local_bytes(target) > BUCKET_BYTES
    return is_short_row and fits


def launch_sort(job: Job) -> None:
    tiling = TileShape(TilePolicy(_GROUP_SIZE), job.keys.item_bytes, _GROUP_SIZE, _ROWS, 1)
    settings = {
        "BUCKET_SAMPLES": _BUCKET_SAMPLES,
        "FEWEST_BUCKET_ITEMS": _FEWEST_BUCKET_ITEMS,
        "BUCKET_ITEMS": BUCKET_BYTES // (16 if job.keys.item_bytes == 8 else 8),
    }
    kernel = job.build("gpu/samples.cl", tiling, settings, _REGISTERS)["sort_by_samples"]
    buckets = min(-(-job.segments.size // _FEWEST_BUCKET_ITEMS), _MOST_BUCKETS)
    job.plan.launch(kernel, buckets, _GROUP_SIZE, *job.arguments)
