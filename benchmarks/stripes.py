"""Times the candidate layouts for coop_push's counters. Figures are milliseconds."""

from pathlib import Path
from typing import cast

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report

import clcoop
from clcoop.measure.contest import Contender, ContestJob, spoil

# The name, what picks the stripe, the number of stripes, and the words from counter to counter.
CANDIDATES = [
    ("one counter", "0", 1, 1),
    ("64 by local id", "get_local_id(0)", 64, 1),
    ("64 by local id, padded", "get_local_id(0)", 64, 32),
    ("64 by group", "get_group_id(0)", 64, 1),
    ("16 by group, padded", "get_group_id(0)", 16, 32),
    ("64 by group, padded", "get_group_id(0)", 64, 32),
    ("256 by group, padded", "get_group_id(0)", 256, 32),
]


def candidate(
    queue: cl.CommandQueue, job: ContestJob, name: str, stripe_id: str, stripes: int, padding: int
) -> Contender:
    source = Path(__file__).with_name("stripes.cl").read_text(encoding="utf-8")
    defines = {"STRIPE_ID": stripe_id, "STRIPES": stripes, "PADDING": padding}
    kernel = clcoop.build(queue, source, defines=defines).push
    room = job.size // stripes
    out = cla.empty(queue, (stripes, room), np.int32)
    counters = cla.empty(queue, (stripes, padding), np.uint32)
    counter_buffer, zero = cast(cl.Buffer, counters.data), np.zeros(1, np.uint32)

    def run() -> None:
        cl.enqueue_fill_buffer(queue, counter_buffer, zero, 0, counters.nbytes)
        kernel(queue, job.size, 256, job.device, job.limit, out, counters, room)
        queue.finish()

    def is_right() -> bool:
        spoil(out)
        run()
        rows = zip(out.get(), counters.get()[:, 0], strict=True)
        return job.is_answer(np.concatenate([row[:count] for row, count in rows]))

    return Contender(name, run, is_right)


def main() -> None:
    queue = clcoop.default_queue()
    report.print_device(queue)
    power = report.full_power(queue)
    columns = []
    for density in (0.5, 0.01):
        job = ContestJob(queue, 2**power, density)
        columns.append(
            report.checked_milliseconds([candidate(queue, job, *each) for each in CANDIDATES])
        )
    report.print_heading(f"Stripes, 2^{power} items", "50% pushed", "1% pushed")
    for (name, *_), *times in zip(CANDIDATES, *columns, strict=True):
        report.print_row(name, *times)


if __name__ == "__main__":
    main()
