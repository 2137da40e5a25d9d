"""Times what an existing program may pay: views that need a copy, and a plain kernel's pushes."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report

import clcoop
from clcoop.measure.contest import Contender, ContestJob, enqueuing

SOURCE = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
GROUP = 256


def views(job: ContestJob, program: clcoop.Program) -> list[Contender]:
    queue, size = job.queue, job.size - GROUP

    def contender(name: str, read_from: int, written_from: int) -> Contender:
        x = job.device[read_from : read_from + size]
        y = cla.empty_like(job.device)[written_from : written_from + size]
        return enqueuing(
            name,
            queue,
            lambda: program.twice(queue, size, GROUP, x, y),
            lambda: np.array_equal(y.get(), 2 * job.host[read_from : read_from + size]),
        )

    starts = {"Aligned": (GROUP, GROUP), "`x[1:]`": (1, GROUP), "`x[1:]` and `y[1:]`": (1, 1)}
    return [contender(name, *places) for name, places in starts.items()]


def pushes(job: ContestJob, program: clcoop.Program) -> list[Contender]:
    queue, lists = job.queue, [clcoop.List(job.queue, np.int32, job.size) for _ in range(2)]
    own: Any = cl.Program(queue.context, SOURCE)
    own.build(["-I", clcoop.get_include()], cache_dir=False)
    kept = own, own.below  # a kernel may not keep its program alive

    def built() -> None:
        lists[0].clear()
        program.below(queue, job.size, GROUP, job.device, job.limit, lists[0])

    def bound() -> None:
        _, plain = kept
        lists[1].clear()
        with clcoop.bind(plain, queue, job.device.data, np.int32(job.limit), lists[1]) as args:
            plain(queue, (job.size,), (GROUP,), *args)

    return [
        enqueuing("`build`", queue, built, lambda: job.is_answer(lists[0].get())),
        enqueuing("`bind`", queue, bound, lambda: job.is_answer(lists[1].get())),
    ]


def main() -> None:
    queue, parser = clcoop.default_queue(), argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--powers", type=int, nargs="+", default=[12, report.full_power(queue)])
    warnings.simplefilter("ignore", cl.CompilerWarning)  # a plain build has a log
    report.print_device(queue)
    program = clcoop.build(queue, SOURCE)
    jobs = {power: ContestJob(queue, 2**power, 0.5) for power in parser.parse_args().powers}
    for title, contenders in {"y = 2 * x, ms": views, "Pushing half, ms": pushes}.items():
        table = report.Table(title, "Items")
        for power, job in jobs.items():
            table.add([f"2^{power}"], contenders(job, program))


if __name__ == "__main__":
    main()
