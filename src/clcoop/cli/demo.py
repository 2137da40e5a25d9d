"""``clcoop demo``: each capability beside the usual hand-written way."""

from collections.abc import Iterator

import pyopencl as cl
from rich import box
from rich.console import Console
from rich.table import Table

from clcoop.measure.contest import Contender, ContestJob, median_seconds
from clcoop.measure.contests.algorithms import ALGORITHMS, Contest, sorting
from clcoop.measure.contests.append import Appenders
from clcoop.measure.contests.factors import Factors
from clcoop.measure.contests.spreading import CELLS, Spreading
from clcoop.runtime.device import paths, probes
from clcoop.runtime.device.devices import default_queue


def _contests(queue: cl.CommandQueue) -> Iterator[tuple[str, list[Contender]]]:
    """Each job's title and its contenders, the usual way first."""
    largest = (queue.device.max_mem_alloc_size // 16).bit_length() - 1
    power = min(22 if paths.is_cpu(queue.device) else 26, largest)
    job, ways = ContestJob(queue, 2**power, 0.5), Appenders(queue)
    appending = [ways.atomic_inc(job), ways.push(job), ways.staged(job)]
    yield f"Append half of 2^{power} ints", [way.contender() for way in appending]
    titles = ("Keep half, in order", "Running totals", "Sum")
    for title, algorithm in zip(titles, ALGORITHMS, strict=True):
        contest = Contest(algorithm, job)
        yield title, [contest.numpy(), contest.plain(algorithm)]
    yield "Sort", sorting(job)
    yield f"Spread along {CELLS:,} cells", Spreading(queue).contenders()
    yield f"Factorise 2^{power - 6} numbers", Factors(queue, 2 ** (power - 6)).contenders()


def demo(console: Console) -> int:
    with console.status("Trying the device"):
        queue = default_queue()
    console.print(f"{queue.device.name}, path {probes.path_of(queue.device)}")
    table = Table("Job", "Way", box=box.SIMPLE_HEAD)
    for heading in ("ms", "Speed"):
        table.add_column(heading, justify="right")
    table.add_column("Result")

    all_right = True
    with console.status("Building and timing"):
        for title, contenders in _contests(queue):
            times = median_seconds(contenders, budget=0.3)
            for row, (contender, seconds) in enumerate(zip(contenders, times, strict=True)):
                right = contender.is_right()
                all_right &= right
                figures = f"{seconds * 1e3:.3f}", f"{times[0] / seconds:.1f}x"
                table.add_row(
                    "" if row else title, contender.name, *figures, "right" if right else "WRONG"
                )
    console.print(table)
    return 0 if all_right else 1
