"""Times stencils beside the one-step limit, plain kernels and, on a CPU, Numba and Devito.

Figures are 10^9 cell steps a second. A call's allocations count.
"""

import argparse
import itertools
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
import stencil_peers

import clcoop
from clcoop.dispatch.workspace import workspace_of
from clcoop.measure.contest import Contender
from clcoop.measure.limits import limits_of
from clcoop.runtime.device import paths

K = 0.1
Fields = Sequence[cla.Array]
copy, spoil = clcoop.fuse(lambda a: a), clcoop.fuse(lambda a: np.full_like(a, np.nan))
largest_difference = clcoop.fuse(lambda a, b: abs(a - b).max())


def heat_1d(u: Any, k: Any) -> Any:
    return u + k * (u[-1] + u[1] - 2 * u)


def heat_2d(u: Any, k: Any) -> Any:
    return u + k * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u)


def heat_3d(u: Any, k: Any) -> Any:
    around = u[-1, 0, 0] + u[1, 0, 0] + u[0, -1, 0] + u[0, 1, 0] + u[0, 0, -1] + u[0, 0, 1]
    return u + k * (around - 6 * u)


def wave_2d(u: Any, previous: Any, speed: Any, k: Any) -> Any:
    return 2 * u - previous + k * speed * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u), u


def wave_3d(u: Any, previous: Any, speed: Any, k: Any) -> Any:
    curvature = 3 * -205 / 72 * u
    for r, weight in enumerate((8 / 5, -1 / 5, 8 / 315, -1 / 560), 1):
        ring = u[-r, 0, 0] + u[r, 0, 0] + u[0, -r, 0] + u[0, r, 0] + u[0, 0, -r] + u[0, 0, r]
        curvature += weight * ring
    return 2 * u - previous + k * speed * curvature, u


def box(rank: int, radius: int) -> Callable[..., Any]:
    offsets = list(itertools.product(range(-radius, radius + 1), repeat=rank))
    weights = np.random.default_rng(0).dirichlet(np.ones(len(offsets))).tolist()
    terms = tuple(zip(weights, offsets, strict=True))
    return lambda u, k: sum(weight * u[offset] for weight, offset in terms)


class Work(NamedTuple):
    name: str
    function: Callable[..., Any]
    rank: int
    dtype: type = np.float32
    fields: int = 1
    coefficients: int = 0
    boundary: str = "fixed"
    shrink: int = 0  # cells off each side of the grid
    scheme: str = "heat"  # as plain kernels and peers know it


HEADLINES = [
    Work("2D 5-point", heat_2d, 2),
    Work("2D 5-point, float64", heat_2d, 2, np.float64),
    Work("3D 7-point", heat_3d, 3),
    Work(
        "3D Yee",
        report.example("cavity").yee.__wrapped__,
        3,
        fields=6,
        boundary="constant",
        scheme="yee",
    ),
    Work("3D wave of radius 4 with speeds", wave_3d, 3, fields=2, coefficients=1, scheme="wave"),
]
OTHERS = [
    Work("1D 3-point", heat_1d, 1),
    Work("2D 5-point, periodic", heat_2d, 2, boundary="periodic"),
    Work("2D 5-point, reflecting", heat_2d, 2, boundary="reflect"),
    Work("2D 5-point, odd sides", heat_2d, 2, shrink=1),
    Work("2D box of radius 1", box(2, 1), 2),
    Work("2D box of radius 4", box(2, 4), 2),
    Work("2D wave with speeds", wave_2d, 2, fields=2, coefficients=1),
    Work("3D 7-point, periodic", heat_3d, 3, boundary="periodic"),
    Work("3D 7-point, reflecting", heat_3d, 3, boundary="reflect"),
    Work("3D 7-point, odd sides", heat_3d, 3, shrink=1),
    Work("3D 7-point, float64", heat_3d, 3, np.float64),
    Work("3D box of radius 1", box(3, 1), 3),
    Work("3D box of radius 4", box(3, 4), 3),
    Work("3D wave of radius 4, odd sides", wave_3d, 3, fields=2, coefficients=1, shrink=1),
]


class Job:
    """Random arrays of about 2^power cells in all, and the stencil's first call on them."""

    def __init__(
        self, queue: cl.CommandQueue, work: Work, power: int, steps: int, side: int = 0
    ) -> None:
        self.queue, self.work, self.steps = queue, work, steps
        count = work.fields + work.coefficients
        rounded = max(round((2**power / count) ** (1 / work.rank) / 64) * 64, 16)
        self.shape = (side or rounded - work.shrink,) * work.rank
        random = np.random.default_rng(0)
        self.arrays = [
            cla.to_device(queue, random.random(self.shape, work.dtype)) for _ in range(count)
        ]
        if work.scheme == "wave":  # it starts at rest
            copy(self.arrays[0], out=self.arrays[1])
        self.stencil = clcoop.stencil(work.function, boundary=work.boundary)
        self.depth = self.stencil.depth_for(*self.arrays, K, steps=steps)
        clcoop.free_held()
        start, held = time.perf_counter(), report.held_bytes(self.queue)
        self.first = self.run(None)
        self.first_seconds = time.perf_counter() - start
        self.copies = (report.held_bytes(self.queue) - held) / (work.fields * self.arrays[0].nbytes)

    def run(self, depth: int | None) -> Fields:
        result = self.stencil(*self.arrays, K, steps=self.steps, depth=depth)
        self.queue.finish()
        return result if self.work.fields > 1 else [result]

    def agrees(self, results: Fields, room: float = 0) -> bool:
        """With the first call. It spoils `results`, whose memory the next call may get."""
        pairs = zip(results, self.first, strict=True)
        agrees = all(largest_difference(*pair, queue=self.queue).get() <= room for pair in pairs)
        for result in results:
            spoil(result, out=result)
        return agrees

    def contender(self, name: str, depth: int | None) -> Contender:
        return Contender(name, lambda: self.run(depth), lambda: self.agrees(self.run(depth)))

    def call_for_each_step(self) -> Contender:
        def run() -> Fields:
            fields, rest = self.arrays[: self.work.fields], self.arrays[self.work.fields :]
            for _ in range(self.steps):
                result = self.stencil(*fields, *rest, K)
                fields = result if self.work.fields > 1 else [result]
            self.queue.finish()
            return fields

        return Contender("`steps=1`", run, lambda: self.agrees(run()))

    def rates(self, contenders: Sequence[Contender]) -> list[float]:
        work = math.prod(self.shape) * self.steps / 1e9
        return [work / seconds for seconds in report.checked_seconds(contenders)]

    @property
    def limit(self) -> float:
        """The copy's bandwidth over the bytes that one step must read and write."""
        target = workspace_of(self.queue).target
        moved = (2 * self.work.fields + self.work.coefficients) * self.arrays[0].dtype.itemsize
        return limits_of(target).copy_bandwidth / moved / 1e9

    def labels(self) -> tuple[str, ...]:
        grid = f"{self.shape[0]:,}" + ("", " squared", " cubed")[self.work.rank - 1]
        return self.work.name, grid, f"{self.first_seconds:.1f}", str(self.depth)


def plain(job: Job, room: float) -> Contender:
    """The kernels of stencils.cl, in the quickest of some shapes of group."""
    queue, shape, dtype = job.queue, job.shape, job.arrays[0].dtype
    source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
    program = clcoop.build(queue, source, defines={"REAL": dtype})
    scheme = job.work.scheme
    names = ("magnetic", "electric") if scheme == "yee" else (f"{scheme}_{len(shape)}d",)
    kernels = [report.plain_kernel(getattr(program, name)) for name in names]
    own = [array.copy() for array in job.arrays * (2 if scheme == "heat" else 1)]

    def run(group: tuple[int, ...] | None, steps: int = job.steps) -> Fields:
        k = dtype.type(K)
        for step, kernel in itertools.product(range(steps), kernels):
            if scheme == "heat":
                kernel.set_args(own[step % 2].data, k, own[1 - step % 2].data)
            elif scheme == "wave":
                kernel.set_args(own[step % 2].data, own[1 - step % 2].data, own[2].data, k)
            else:
                kernel.set_args(*(array.data for array in own), k)
            cl.enqueue_nd_range_kernel(queue, kernel, shape, group)
        queue.finish()
        return own if scheme == "yee" else [own[steps % 2], own[1 - steps % 2]][: job.work.fields]

    def seconds(group: tuple[int, ...] | None) -> float:
        run(group, 1)
        start = time.perf_counter()
        run(group, 3)
        return time.perf_counter() - start

    def is_right() -> bool:
        for array, start in zip(own, job.arrays, strict=False):
            copy(start, out=array)
        return job.agrees(run(best), room)

    solids = [(32, 8, 1), (64, 4, 1), (64, 2, 2), (32, 4, 4), (64, 8, 1), (128, 2, 1), (256, 1, 1)]
    groups = [group[: len(shape)] for group in (*solids, (shape[0], 1, 1))]
    largest = queue.device.max_work_group_size
    best = min(
        [None, *(g for g in groups if shape[0] % g[0] == 0 and g[0] <= largest)], key=seconds
    )
    return Contender("Plain", lambda: run(best), is_right)


def figure(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def compare_with_peers(queue: cl.CommandQueue, works: list[Work], power: int, steps: int) -> None:
    columns = ["`stencil`", "Plain", *["Numba", "Devito"] * paths.is_cpu(queue.device)]
    report.print_heading("Work", "Grid", "First call, s", "Depth", "Copies", "Limit", *columns)
    for work in works:
        job = Job(queue, work, power + (work.rank == 3), steps)
        room = (10_000 if work.scheme == "wave" else 500) * float(np.finfo(work.dtype).eps)
        contenders = [job.contender("`stencil`", None), plain(job, room)]
        if paths.is_cpu(queue.device):

            def is_right(results: Sequence[Any], job: Job = job, room: float = room) -> bool:
                dense = map(np.ascontiguousarray, results)
                return job.agrees([cla.to_device(queue, each) for each in dense], room)

            arrays = [each.get() for each in job.arrays]
            contenders += stencil_peers.contenders(work.scheme, arrays, K, steps, is_right)
        rates = dict(zip((each.name for each in contenders), job.rates(contenders), strict=True))
        figures = [figure(rates[name]) if name in rates else "" for name in columns]
        report.print_row(*job.labels(), f"{job.copies:.2f}", figure(job.limit), *figures)


def compare_with_one_step(
    queue: cl.CommandQueue, works: list[Work], power: int, steps: int
) -> None:
    report.print_heading(
        "Work", "Grid", "First call, s", "Depth", "Limit", "`stencil`", "`depth=1`", "`steps=1`"
    )
    for work in works:
        job = Job(queue, work, power - 3 * ("box of radius 4" in work.name), steps)
        calls = [job.contender("`stencil`", None), job.contender("`depth=1`", 1)]
        rates = job.rates([*calls, job.call_for_each_step()])
        report.print_row(*job.labels(), *map(figure, (job.limit, *rates)))


def compare_sides(queue: cl.CommandQueue, work: Work, sides: range, steps: int) -> None:
    report.print_heading("Work", "Grid", "First call, s", "Depth", "`stencil`")
    for side in sides:
        job = Job(queue, work, 0, steps, side)
        if not job.agrees(job.run(1)):
            raise SystemExit(f"a side of {side} gives other bits one step at a time")
        report.print_row(*job.labels(), *map(figure, job.rates([job.contender("`stencil`", None)])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--power", type=int, help="of two, for the cells of a 2D grid")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--others", action="store_true", help="more stencils, beside depth=1")
    parser.add_argument("--only", default="", help="the works with this in their names")
    parser.add_argument("--sides", type=int, nargs=2, help="the first and last, for 3D 7-point")
    options = parser.parse_args()
    queue = clcoop.default_queue()
    report.print_device(queue)
    is_cpu = paths.is_cpu(queue.device)
    power, steps = options.power or (26 if is_cpu else 28), options.steps or (48 if is_cpu else 200)
    if options.sides:
        compare_sides(queue, HEADLINES[2], range(options.sides[0], options.sides[1] + 1), steps)
        return
    works = [
        work for work in (OTHERS if options.others else HEADLINES) if options.only in work.name
    ]
    (compare_with_one_step if options.others else compare_with_peers)(queue, works, power, steps)


if __name__ == "__main__":
    main()
