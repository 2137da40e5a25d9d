"""Times select, scan and reduce beside their peers. Figures are milliseconds."""

import argparse

import pyopencl as cl
import pyopencl.array as cla
import report
from cub_peer import Cub, find_cub
from python_peers import cupy_peers, pyopencl_peers
from select_together import rows_of_table

import clcoop
from clcoop.measure.contest import Contender, ContestJob
from clcoop.measure.contests.algorithms import ALGORITHMS, Contest
from clcoop.runtime.device import paths

DTYPES = ("int32", "uint8", "int64", "float32")
TABLES = (*ALGORITHMS, "together")


def with_out(contest: Contest, name: str, *, ordered: bool = True) -> Contender:
    job, x, args = contest.job, contest.job.device, {"t": contest.job.limit}
    if contest.algorithm == "scan":
        totals = cla.empty_like(x)
        return contest.on_device(name, lambda: clcoop.scan(x, out=totals))
    kept = clcoop.List(job.queue, x.dtype, x.size)
    return contest.on_device(
        name,
        lambda: clcoop.select(x, "x < t", args=args, ordered=ordered, out=kept),
        None if ordered else job.is_answer,
    )


def contenders(contest: Contest, cub: Cub | None) -> list[Contender]:
    found = [contest.plain("Plain call")]
    if contest.algorithm != "reduce":
        found.append(with_out(contest, "With out"))
    if contest.algorithm == "select":
        found.append(with_out(contest, "Unordered", ordered=False))
    found.append(report.on_portable_path(contest.plain("Portable")))
    found += [cub.contender(contest)] if cub else []
    found += [*cupy_peers(contest), *pyopencl_peers(contest)]
    return found + ([contest.numpy()] if paths.is_cpu(contest.job.queue.device) else [])


def scratch_share(contest: Contest) -> str:
    """All that one call on a new queue takes beside its output, as a share of its input."""
    job = contest.job
    queue, x = cl.CommandQueue(job.queue.context, job.queue.device), job.device
    if contest.algorithm == "select":
        out = clcoop.List(queue, x.dtype, x.size)
        clcoop.select(x, "x < t", args={"t": job.limit}, out=out, queue=queue)
    elif contest.algorithm == "scan":
        clcoop.scan(x, dtype=x.dtype, allocator=cl.tools.ImmediateAllocator(queue), queue=queue)
    else:
        clcoop.reduce(x, dtype=x.dtype, queue=queue)
    queue.finish()
    return f"{report.held_bytes(queue) / x.nbytes:.2%}"


def print_together(queue: cl.CommandQueue, powers: list[int]) -> None:
    table = report.Table("select of rows and tuples", "Numbers", "Members")
    for power in powers:
        for label, ways in rows_of_table(queue, power):
            table.add((f"2^{power} float32", label), ways)
            clcoop.free_held()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    parser.add_argument("--powers", type=int, nargs="+", help="sizes, as powers of two")
    options = parser.parse_args()

    queue = clcoop.default_queue()
    report.print_device(queue)
    full, cub = report.full_power(queue), find_cub(queue.device)
    for algorithm in options.algorithms:
        if algorithm == "together":
            print_together(queue, options.powers or [full - 10, full])
            continue
        table = report.Table(algorithm, "Items", "Kept", "Scratch")
        for dtype in options.dtypes:
            smaller = range(10, full - 1, 4) if dtype == "int32" else []
            for power in options.powers or [*smaller, full]:
                job = ContestJob(queue, 2**power, 0.5, dtype)
                is_headline = (algorithm, dtype, power) == ("select", "int32", full)
                for percent in (1, 50, 99) if is_headline else (50,):
                    contest = Contest(algorithm, report.at_density(job, percent / 100))
                    kept = f"{percent}%" if algorithm == "select" else ""
                    labels = f"2^{power} {dtype}", kept, scratch_share(contest)
                    table.add(labels, contenders(contest, cub))
                clcoop.free_held()


if __name__ == "__main__":
    main()
