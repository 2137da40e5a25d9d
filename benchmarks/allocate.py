"""Times Heap and Arena beside CUDA's and C's malloc, and measures how far a heap fills."""

import argparse
import contextlib
import ctypes
import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import compilers
import numpy as np
import numpy.typing as npt
import pyopencl.array as cla
import report

import clcoop
from clcoop.measure.contest import spoil
from clcoop.runtime.device import paths

Sizes = npt.NDArray[np.uint32]
Refs = npt.NDArray[np.uint64]
GROUP = 256
SIZES = [(size, size) for size in (16, 64, 256, 1024, 4096, 8192)] + [(16, 256), (4, 8192)]
FILL_SIZES = [(2**power, 2**power) for power in range(4, 21)] + [(4, 8192), (4, 2**20)]
# Sizes, the work-items' divisor, and about how full the heap is
CHURNS = [(16, 256, 1, 0.47), (16, 256, 1, 0.85), (4, 8192, 1, 0.47), (4, 2**20, 256, 0.47)]


def name_of(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def check_apart(refs: Refs, sizes: Sizes, may_fail: bool = False) -> int:
    """The bytes that were given out. Stops the run if blocks overlap, or one is missing."""
    order = np.flatnonzero(refs)[np.argsort(refs[refs != 0])]
    if (np.diff(refs[order]) < sizes[order][:-1]).any() or not (may_fail or refs.all()):
        raise SystemExit("blocks overlap, or are missing")
    return int(sizes[order].sum(dtype=np.int64))


def seconds_of(run: Callable[..., object], *args: object) -> float:
    start = time.perf_counter()
    run(*args)
    return time.perf_counter() - start


def in_c(library: ctypes.CDLL, sizes: Sizes, rounds: int) -> list[float]:
    """The seconds of each round of churn, on a thread for each core."""
    blocks, threads = np.zeros(len(sizes), np.uint64), paths.usable_cores()
    args = (library.toggle, sizes.ctypes, blocks.ctypes, len(sizes))
    times = [seconds_of(*args, turn, threads) for turn in range(rounds + 1)]
    check_apart(blocks, sizes, may_fail=True)
    library.free_all(blocks.ctypes, len(sizes))
    return times[1:]


class Bench:
    def __init__(self, count: int, repeats: int) -> None:
        self.queue, self.count, self.repeats = clcoop.default_queue(), count, repeats
        self.program = clcoop.build(self.queue, Path(__file__).with_suffix(".cl").read_text())
        self.random = np.random.default_rng(0)

    def job(self, sizes: Sizes) -> tuple[cla.Array, cla.Array]:
        """The sizes on the device, and null references."""
        refs = np.zeros(len(sizes), np.uint64)
        return cla.to_device(self.queue, sizes), cla.to_device(self.queue, refs)

    def sizes(self, low: int, high: int, count: int = 0) -> Sizes:
        return self.random.integers(low, high + 1, count or self.count).astype(np.uint32)

    def log_uniform(self, count: int) -> Sizes:
        return (2 ** self.random.uniform(4, 20, count)).astype(np.uint32)

    def launch(self, kernel: clcoop.Kernel, owner: object, array: cla.Array, *args: object) -> None:
        """With the kernel that follows it, and a wait for both."""
        kernel(self.queue, array.size, GROUP, owner, array, *args)
        self.queue.finish()

    def rates(self, count: int, *samples: list[float]) -> list[str]:
        return [f"{count / statistics.median(each) / 1e9:.3g}" for each in samples]

    def take_and_give(self, heap: clcoop.Heap, host_sizes: Sizes, shuffles: bool) -> list[str]:
        (sizes, refs), used = self.job(host_sizes), heap.used
        places = np.arange(len(host_sizes), dtype=np.uint32)
        order = cla.to_device(self.queue, self.random.permutation(places) if shuffles else places)
        taking, giving = [], []
        for turn in range(self.repeats):
            taking.append(seconds_of(self.launch, self.program.take, heap, sizes, refs))
            if turn == self.repeats - 1:
                check_apart(refs.get(), host_sizes)
            giving.append(seconds_of(self.launch, self.program.give, heap, order, refs))
        heap.check()
        if heap.used != used:
            raise SystemExit("the heap has leaked")
        return self.rates(len(host_sizes), taking, giving)

    def in_cuda(self, library: ctypes.CDLL, nbytes: int, sizes: Sizes) -> list[str]:
        count, refs = ctypes.c_size_t(len(sizes)), np.zeros(len(sizes), np.uint64)
        compilers.check(library.prepare(ctypes.c_size_t(nbytes), sizes.ctypes, count))
        taking = seconds_of(lambda: compilers.check(library.run_take(len(sizes) // GROUP, GROUP)))
        compilers.check(library.fetch(refs.ctypes, count))
        check_apart(refs, sizes)
        giving = seconds_of(lambda: compilers.check(library.run_give(len(sizes) // GROUP, GROUP)))
        return self.rates(len(sizes), [taking], [giving])

    def speeds(self, cuda_count: int) -> None:
        library = compilers.load_cuda(self.queue.device, "allocate_peer.cu") if cuda_count else None
        print(f"\nG calls a second, from {self.count:,} work-items\n")
        columns = ["malloc", "free", "malloc after a few", "malloc among live blocks"]
        columns.append("free, shuffled")
        report.print_heading("Bytes", *columns, *(["CUDA malloc", "CUDA free"] if library else []))
        for low, high in SIZES:
            sizes = self.sizes(low, high)
            nbytes = max(int(sizes.sum(dtype=np.int64)) * 3 // 2, 1024 * self.count)
            heap = clcoop.Heap(self.queue, nbytes)
            figures = self.take_and_give(heap, sizes, shuffles=False)
            few = sizes[: -(-self.count // 4096)]
            self.program.take(self.queue, len(few), None, heap, *self.job(few))
            figures += self.take_and_give(heap, sizes, shuffles=False)[:1]
            self.half_fill(heap, sizes)
            figures += self.take_and_give(heap, sizes[: self.count // 2], shuffles=True)
            del heap
            if library:
                figures += self.in_cuda(library, 2 * nbytes, sizes[:cuda_count])
            report.print_row(name_of(low, high), *figures)

    def half_fill(self, heap: clcoop.Heap, host_sizes: Sizes) -> None:
        """Take a block of each size, and free a random half of them."""
        sizes, refs = self.job(host_sizes)
        self.launch(self.program.take, heap, sizes, refs)
        self.launch(self.program.toggle, heap, sizes, refs, 0)

    def churn(self, rounds: int) -> None:
        print(f"\n{rounds:,} rounds in which a random half of the work-items make a call\n")
        on_cpu = paths.is_cpu(self.queue.device)
        library = compilers.load_c("allocate_peer.c") if on_cpu else None
        columns = ["Full", "G calls a second", *(["The C library's"] if library else [])]
        columns += ["Round, us: first tenth", "last tenth", "slowest", "Pages held: early", "last"]
        report.print_heading("Bytes", *columns)
        for low, high, share, full in CHURNS:
            count = max(self.count, 2**16) // share  # a smaller heap cannot be kept 85% full
            host_sizes = self.sizes(low, high, count)
            heap = clcoop.Heap(self.queue, int(host_sizes.sum(dtype=np.int64) * 0.54 / full))
            times, held = self.toggle(heap, host_sizes, rounds)
            samples = [times, *([in_c(library, host_sizes, min(rounds, 200))] if library else [])]
            tenth = max(rounds // 10, 1)
            spans = statistics.median(times[:tenth]), statistics.median(times[-tenth:]), max(times)
            figures = [
                f"{heap.used / heap.nbytes:.0%}",
                *self.rates(len(host_sizes) // 2, *samples),
            ]
            figures += [*(f"{1e6 * each:.0f}" for each in spans), *(f"{each:.1%}" for each in held)]
            report.print_row(name_of(low, high), *figures)

    def toggle(self, heap: clcoop.Heap, host_sizes: Sizes, rounds: int) -> tuple[list[float], ...]:
        """Each round's seconds, and the share of pages in use after a tenth and after all."""
        (sizes, refs), times, held = self.job(host_sizes), [], []
        args = (self.launch, self.program.toggle, heap, sizes, refs)
        for turn in range(rounds + 1):  # the first fills the heap
            times.append(seconds_of(*args, turn))
            if turn in (rounds // 10, rounds):
                held.append(1 - heap.statistics().free / heap.nbytes)
        heap.check()
        check_apart(refs.get(), host_sizes, may_fail=True)
        return times[1:], held

    def fills(self, nbytes: int) -> None:
        print(f"\nOne launch that asks for 1.1 heaps of {nbytes:,} bytes, and later ones\n")
        report.print_heading("Bytes", "Filled", "Launch that succeeds, us", "On the full heap, us")
        heap = clcoop.Heap(self.queue, nbytes)
        draws: dict[str, Callable[[int], Sizes]] = {
            name_of(*ends): functools.partial(self.sizes, *ends) for ends in FILL_SIZES
        }
        draws["16 to 1,048,576, log-uniform"] = self.log_uniform
        for name, draw in draws.items():
            count = int(1.1 * nbytes / draw(2**16).mean())
            report.print_row(name, *self.fill(heap, draw(count + -count % GROUP)))

    def fill(self, heap: clcoop.Heap, host_sizes: Sizes) -> list[str]:
        count = min(self.count, len(host_sizes) // 2)
        few, succeeding = self.job(host_sizes[: count + -count % GROUP]), []
        for _ in range(self.repeats):
            heap.reset()
            self.queue.finish()
            succeeding.append(seconds_of(self.launch, self.program.take, heap, *few))
        heap.reset()
        sizes, refs = self.job(host_sizes)
        self.launch(self.program.take, heap, sizes, refs)
        filled = check_apart(refs.get(), host_sizes, may_fail=True) / heap.nbytes
        args = (self.launch, self.program.take, heap, *few)
        failing = [seconds_of(*args) for _ in range(self.repeats)]
        with contextlib.suppress(clcoop.CapacityError):
            heap.check()
            raise SystemExit("a full heap did not say so")
        times = (f"{1e6 * statistics.median(each):.0f}" for each in (succeeding, failing))
        return [f"{filled:.1%}", *times]

    def arenas(self) -> None:
        print("\nArena, G allocations a second\n")
        counts = (self.count, 16 * self.count)
        report.print_heading("Bytes", *(f"{count:,} work-items" for count in counts))
        for low, high in ((16, 16), (256, 256), (16, 256)):
            figures = [self.bump(self.sizes(low, high, count)) for count in counts]
            report.print_row(name_of(low, high), *figures)

    def bump(self, host_sizes: Sizes) -> str:
        arena = clcoop.Arena(self.queue, len(host_sizes) * int(host_sizes.max()))
        (sizes, refs), times = self.job(host_sizes), []
        for _ in range(self.repeats):
            arena.reset()
            spoil(refs)
            times.append(seconds_of(self.launch, self.program.bump, arena, sizes, refs))
        arena.check()
        check_apart(refs.get(), host_sizes)
        return self.rates(len(host_sizes), times)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--power", type=int, help="2^this work-items: 20, or 16 on a CPU")
    parser.add_argument("--cuda-power", type=int, default=16, help="the same for CUDA; 0 for none")
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=21)
    parts = ["speeds", "churn", "fills", "arenas"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    power = options.power or (16 if paths.is_cpu(clcoop.default_queue().device) else 20)
    bench = Bench(2**power, options.repeats)
    report.print_device(bench.queue)
    if "speeds" in options.only:
        bench.speeds(options.cuda_power and 2**options.cuda_power)
    if "churn" in options.only:
        bench.churn(options.rounds)
    if "fills" in options.only:
        bench.fills(2 ** (power + 10))
    if "arenas" in options.only:
        bench.arenas()


if __name__ == "__main__":
    main()
