"""Times a sync across the grid beside CUDA's, and the discovery of groups. Figures are us."""

import argparse
import ctypes
import statistics
from collections.abc import Callable
from pathlib import Path

import compilers
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report

import clcoop
from clcoop.measure.contest import Contender
from clcoop.runtime.device import paths
from clcoop.structures.grid.storage import NEVER, GridStorage


class Bench:
    def __init__(self, syncs: int) -> None:
        self.queue, self.syncs = clcoop.default_queue(), syncs
        self.group_size = 1 if paths.is_cpu(self.queue.device) else 256
        self.program = clcoop.build(self.queue, Path(__file__).with_suffix(".cl").read_text())
        self.finished = cla.to_device(self.queue, np.zeros(1, np.uint32))
        self.usual = clcoop.Grid(self.queue)

    def _contender(self, name: str, run: Callable[[], object], groups: int) -> Contender:
        def is_right() -> bool:
            before = self.finished.get()[0]
            run()
            return bool(self.finished.get()[0] - before == groups)

        return Contender(name, run, is_right)

    def syncing(self, name: str, grid: GridStorage) -> Contender:
        def run() -> None:
            kernel = self.program.only_sync
            kernel(self.queue, None, self.group_size, grid, self.syncs, self.finished).wait()

        return self._contender(name, run, grid.max_groups)

    def forced(self, name: str, groups: int, flags_from: int) -> Contender:
        profile = self.usual._profile._replace(flags_from=flags_from)
        return self.syncing(name, GridStorage(self.queue, profile, 10, groups))

    def relaunching(self, groups: int) -> Contender:
        """PyOpenCL's quickest launch, with nothing read back."""
        kernel = report.plain_kernel(self.program.nothing)
        kernel.set_args(self.finished.data)
        sizes = (groups * self.group_size,), (self.group_size,)

        def run() -> None:
            for _ in range(self.syncs):
                cl.enqueue_nd_range_kernel(self.queue, kernel, *sizes)
            self.queue.finish()

        return self._contender("A launch", run, groups * self.syncs)

    def in_cuda(self, library: ctypes.CDLL, groups: int) -> Contender:
        def run() -> None:
            compilers.check(library.run(groups, self.group_size, self.syncs))

        def is_right() -> bool:
            before, after = ctypes.c_uint(), ctypes.c_uint()
            compilers.check(library.fetch(ctypes.byref(before)))
            run()
            compilers.check(library.fetch(ctypes.byref(after)))
            return after.value - before.value == groups

        return Contender("CUDA grid.sync", run, is_right)

    def discovery(self) -> None:
        """Whole kernels that do nothing but join, by the device's own clock."""
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        queue, grid = cl.CommandQueue(self.queue.context, properties=profiling), self.usual
        print("\nA kernel that only joins, 200 launches\n")
        report.print_heading("Kernel", "Fewest groups", "Most groups", "Median", "Slowest")
        kernels = {"Small": (self.program.only_sync, [0])}
        kernels["With 32 KB of local memory"] = (self.program.join_when_crowded, [])
        for name, (kernel, args) in kernels.items():
            groups, times = [], []
            for _ in range(201):
                event = kernel(queue, None, self.group_size, grid, *args, self.finished)
                groups.append(grid.groups)
                times.append((event.profile.end - event.profile.start) / 1e3)
            figures = (f"{figure(times[1:]):.1f}" for figure in (statistics.median, max))
            report.print_row(name, min(groups[1:]), max(groups[1:]), *figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--syncs", type=int, default=10_000, help="in one launch")
    bench = Bench(parser.parse_args().syncs)
    report.print_device(bench.queue)
    library, most = compilers.load_cuda(bench.queue.device, "barrier_peer.cu"), bench.usual.groups
    table = report.Table("One sync", "Groups", scale=1e3 / bench.syncs)
    for groups in sorted({most // 8 or 1, most // 2 or 1, most}):
        contenders = [
            bench.syncing("coop_grid_sync", clcoop.Grid(bench.queue, max_groups=groups)),
            bench.forced("Counter", groups, NEVER),
            bench.forced("Flags", groups, 1),
            *([bench.in_cuda(library, groups)] if library else []),
            bench.relaunching(groups),
        ]
        table.add([groups], contenders)
    bench.discovery()


if __name__ == "__main__":
    main()
