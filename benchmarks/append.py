"""Times every way to append, across sizes and densities. Figures are milliseconds.

The first table ends at the list. The second adds a kernel that works on each item, which lets in
the ways that make no list.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
from cub_peer import find_cub

import clcoop
from clcoop.measure.contest import Contender, ContestJob, spoil
from clcoop.measure.contests.algorithms import Contest
from clcoop.measure.contests.append import Appenders, Way

FACTOR = 2654435761


class Pipelines:
    """The kernels of append.cl."""

    def __init__(self, queue: cl.CommandQueue, appenders: Appenders) -> None:
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        defines = {"GROUP": appenders.group, "TILE": appenders.tile}
        self._queue, self._program = queue, clcoop.build(queue, source, defines=defines)
        work_items = 64 * queue.device.max_compute_units * appenders.group
        self._sizes = (work_items,), (appenders.group,)
        self._sums = cla.empty(queue, work_items, np.uint32)

    def _sparse(self, job: ContestJob) -> tuple[cla.Array, Callable[[], object]]:
        sparse, kernel = cla.empty_like(job.device), self._program.write_sparsely
        arguments = (self._queue, (job.size // 4,), None, job.device, job.limit, sparse)
        return sparse, lambda: kernel(*arguments)

    def sparse_then_select(self, job: ContestJob) -> Way:
        sparse, produce = self._sparse(job)
        out = clcoop.List(self._queue, np.int32, job.size)

        def enqueue() -> None:
            produce()
            clcoop.select(sparse, "x != -1", out=out)

        return Way("sparse, select", job, enqueue, out)

    def contenders(self, job: ContestJob, ways: list[Way], rounds: int) -> list[Contender]:
        program, expected = self._program, _expected_sum(job, rounds)
        sparse, produce = self._sparse(job)

        def contender(
            name: str, first: Callable[[], object], kernel: clcoop.Kernel, *items: object
        ) -> Contender:
            def run() -> None:
                first()
                kernel(self._queue, *self._sizes, *items, FACTOR, rounds, self._sums)
                self._queue.finish()

            def is_right() -> bool:
                spoil(self._sums)
                run()
                return int(self._sums.get().sum(dtype=np.uint32)) == expected

            return Contender(name, run, is_right)

        return [
            *(
                contender(way.name, way.enqueue, program.consume_list, way.out)
                if isinstance(way.out, clcoop.List)
                else contender(way.name, way.enqueue, program.consume_counted, *way.out)
                for way in ways
            ),
            contender("sparse, compacting", produce, program.consume_compacting, sparse, job.size),
            contender("sparse, if", produce, program.consume_with_if, sparse, job.size),
        ]


def _expected_sum(job: ContestJob, rounds: int) -> int:
    factor, term = 1, 0
    for _ in range(rounds):
        factor, term = factor * FACTOR % 2**32, (term * FACTOR + 1) % 2**32
    values = job.kept.view(np.uint32) * np.uint32(factor) + np.uint32(term)
    return int((values ^ values >> 15).sum(dtype=np.uint32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--power", type=int, help="the full size, as a power of two from 10 up")
    parser.add_argument("--percents", type=float, nargs="+", default=[0.1, 1, 10, 50, 99])
    parser.add_argument("--rounds", type=int, nargs="+", help="of the work on each item")
    options = parser.parse_args()

    queue = clcoop.default_queue()
    report.print_device(queue)
    full = options.power or report.full_power(queue)
    tuned, cub = Appenders(queue), find_cub(queue.device)
    pipelines = Pipelines(queue, tuned)
    with report.portable_path():
        portable = Appenders(queue)

    def listing_ways(job: ContestJob) -> list[Way]:
        ways = [tuned.atomic_inc(job), tuned.push(job), tuned.staged(job)]
        return [*ways, pipelines.sparse_then_select(job)]

    whole = ContestJob(queue, 2**full, 0.5)
    rows = [(power, 50.0) for power in range(10, full - 2, 4)]
    table = report.Table("Making the list", "Items", "Kept")
    for power, percent in [*rows, *((full, percent) for percent in options.percents)]:
        items = whole if power == full else ContestJob(queue, 2**power, 0)
        job = report.at_density(items, percent / 100)
        ways = listing_ways(job)
        with report.portable_path():
            ways += [portable.push(job, "portable push"), portable.staged(job, "portable staged")]
        peers = [cub.contender(Contest("select", job))] if cub else []
        table.add((f"2^{power}", f"{percent:g}%"), [*(way.contender() for way in ways), *peers])

    table = report.Table(f"Making it and using it, 2^{full} items", "Rounds", "Kept")
    for rounds in options.rounds or [0, 2**9 if full > 24 else 2**5]:
        for percent in options.percents:
            job = report.at_density(whole, percent / 100)
            table.add(
                (rounds, f"{percent:g}%"), pipelines.contenders(job, listing_ways(job), rounds)
            )


if __name__ == "__main__":
    main()
