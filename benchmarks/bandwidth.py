"""Times fused functions and the transpose example beside a copy and their peers.

Figures are milliseconds for one of ten calls in a row. Shares are of the copy's bandwidth.
"""

import argparse
import functools
import importlib.util
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
import report

import clcoop
from clcoop.dispatch.workspace import workspace_of
from clcoop.measure.contest import Contender, Items, spoil
from clcoop.measure.limits import Copier
from clcoop.runtime.device import paths

CALLS = 10
S = np.float32(0.3)
# The item at which the view of the last input starts, and that for the other arrays.
STARTS = {"fuse": (0, 0), "All from item 1": (1, 1), "One from item 1": (1, 0)}


class Work(NamedTuple):
    name: str
    inputs: int
    function: Callable[..., Any]  # of the inputs and a scalar
    text: str  # the same for numexpr, in a, b, c and s
    numpy: Callable[..., Any]  # the same without allocating, of out, a spare array and the inputs
    is_in_place: bool = False
    is_total: bool = False


def chain_in_numpy(out: Items, spare: Items, a: Items, b: Items, c: Items) -> Items:
    np.add(np.multiply(a, b, out), c, out)
    np.multiply(out, np.subtract(a, b, spare), out)
    np.add(np.multiply(out, S, out), c, out)
    return out


WORKS = [
    Work(
        "Row update",
        2,
        lambda a, b, s: a - b * s,
        "a - b * s",
        lambda out, spare, a, b: np.subtract(a, np.multiply(b, S, spare), out),
        is_in_place=True,
    ),
    Work("Copy", 1, lambda a, s: a, "a", lambda out, _, a: np.copyto(out, a)),
    Work("Scale", 1, lambda a, s: s * a, "s * a", lambda out, _, a: np.multiply(a, S, out)),
    Work("Add", 2, lambda a, b, s: a + b, "a + b", lambda out, _, a, b: np.add(a, b, out)),
    Work(
        "Triad",
        2,
        lambda a, b, s: a + s * b,
        "a + s * b",
        lambda out, _, a, b: np.add(a, np.multiply(b, S, out), out),
    ),
    Work(
        "Dot",
        2,
        lambda a, b, s: (a * b).sum(),
        "sum(a * b)",
        lambda out, _, a, b: np.dot(a, b),
        is_total=True,
    ),
    Work(
        "Chain of six",
        3,
        lambda a, b, c, s: (a * b + c) * (a - b) * s + c,
        "(a * b + c) * (a - b) * s + c",
        chain_in_numpy,
    ),
]


def repeating(call: Callable[[], object], wait: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        for _ in range(CALLS):
            call()
        wait()

    return run


class Bench:
    """Each contender has the same random items, and gets them anew before it is checked."""

    def __init__(self, queue: cl.CommandQueue, size: int) -> None:
        self.queue, self.size = queue, size
        random = np.random.default_rng(0)
        self.hosts = [random.random(size, np.float32) for _ in range(3)]
        self._spoiled, self._found = np.full((2, size), np.nan, np.float32)
        self._buffers = [cla.empty(queue, size + 1, np.float32) for _ in range(4)]
        target = workspace_of(queue).target
        self._copier = Copier(target, queue, 4 * size)
        self._scrambled = cla.Array(queue, size, np.uint32, data=self._copier.source).get()

    def _read(self, array: Any) -> Items:
        """Into the same memory each time: new pages would cost more than all that is timed."""
        found = self._found.view(array.dtype)
        if isinstance(array, cla.Array):
            return array.get(ary=found)
        items: Items = array.get(out=found) if hasattr(array, "get") else array
        return items

    def copies(self) -> list[Contender]:
        copier, queue = self._copier, self.queue
        copy = cla.Array(queue, self.size, np.uint32, data=copier.copy)

        def is_right(way: Callable[[], object]) -> bool:
            spoil(copy)
            way()
            return np.array_equal(self._read(copy), self._scrambled)

        return [
            Contender(name, repeating(way, queue.finish), functools.partial(is_right, way))
            for name, way in copier.ways.items()
        ]

    def expected(self, work: Work) -> Any:
        inputs = self.hosts[: work.inputs]
        return np.multiply(*inputs).sum(dtype=float) if work.is_total else work.function(*inputs, S)

    def contenders(self, work: Work) -> Iterator[Contender]:
        expected = self.expected(work)

        def contender(
            name: str, arrays: Sequence[Any], call: Callable[[], Any], wait: Callable[[], object]
        ) -> Contender:
            """`arrays` are the inputs and then out. `call` may return a result in its place."""

            def refill() -> None:
                for array, host in zip(arrays[::-1], [self._spoiled, *inputs[::-1]], strict=True):
                    array.set(host) if hasattr(array, "set") else np.copyto(array, host)

            def is_right() -> bool:
                refill()
                result = arrays[-1] if (result := call()) is None else result
                if work.is_total:
                    total = result.get() if hasattr(result, "get") else result
                    return math.isclose(total, expected, rel_tol=1e-3)
                pieces = zip(_pieces(self._read(result)), _pieces(expected), strict=True)
                return all(np.allclose(a, b, 1e-6, 1e-6) for a, b in pieces)

            inputs = self.hosts[: work.inputs]
            refill()
            return Contender(name, repeating(call, wait), is_right)

        is_cpu = paths.is_cpu(self.queue.device)
        for way in (self._own_ways, self._host_ways if is_cpu else self._cupy_ways):
            yield from (contender(*each) for each in way(work))

    def _own_ways(self, work: Work) -> Iterator[tuple[Any, ...]]:
        fused, queue = clcoop.fuse(work.function), self.queue
        for name, (last, others) in STARTS.items():
            firsts = [*[others] * (work.inputs - 1), last, others]
            arrays = [
                each[n : n + self.size] for each, n in zip(self._buffers, firsts, strict=False)
            ]
            out = None if work.is_total else _out(work, arrays)
            yield name, arrays, functools.partial(fused, *arrays[:-1], S, out=out), queue.finish
        if work.name != "Copy":
            pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
            arrays = [
                cla.Array(queue, self.size, np.float32, allocator=pool, data=each.data)
                for each in self._buffers[: work.inputs + 1]
            ]
            call = functools.partial(work.function, *arrays[:-1], S)
            if work.is_total:
                call = functools.partial(cla.dot, *arrays[:-1])
            if not work.is_total or importlib.util.find_spec("mako"):
                yield "pyopencl.array", arrays, call, queue.finish

    def _host_ways(self, work: Work) -> Iterator[tuple[Any, ...]]:
        spare, *arrays = (np.zeros(self.size, np.float32) for _ in range(work.inputs + 2))
        out, inputs = _out(work, arrays), arrays[:-1]
        yield "NumPy", arrays, functools.partial(work.numpy, out, spare, *inputs), lambda: None
        if importlib.util.find_spec("numexpr") and not work.is_total:  # its sum drifts in float32
            import numexpr

            names = dict(zip("abc", inputs, strict=False), s=S)
            call = functools.partial(numexpr.evaluate, work.text, names, out=out)
            yield "numexpr", arrays, call, lambda: None

    def _cupy_ways(self, work: Work) -> Iterator[tuple[Any, ...]]:
        if not paths.compute_capability(self.queue.device) or not importlib.util.find_spec("cupy"):
            return
        import cupy.cublas

        arrays = [cupy.empty(self.size, np.float32) for _ in range(work.inputs + 1)]
        inputs, wait = arrays[:-1], cupy.cuda.Stream.null.synchronize

        def in_place(a: Any, b: Any, s: Any) -> None:  # returning `a` would cost time
            a -= b * s

        def into(out: Any, *args: Any) -> None:
            out[...] = work.function(*args)

        def total(a: Any, b: Any, s: Any) -> Any:
            return cupy.sum(a * b)

        fused = cupy.fuse(total if work.is_total else in_place if work.is_in_place else into)
        outs = [] if work.is_total or work.is_in_place else [arrays[-1]]

        def call() -> Any:
            result = fused(*outs, *inputs, S)
            return result if work.is_total else _out(work, arrays)

        yield "cupy.fuse", arrays, call, wait
        if work.is_total:
            yield "cuBLAS", arrays, functools.partial(cupy.cublas.dot, *inputs), wait


def _pieces(items: Items) -> Items:
    return items.reshape(-1, 2**14)


def _out(work: Work, arrays: Sequence[Any]) -> Any:
    return arrays[0 if work.is_in_place else -1]


def transposers(queue: cl.CommandQueue, host: Items) -> Iterator[Contender]:
    def contender(name: str, call: Callable[[], object], out: Any, wait: Any) -> Contender:
        def is_right() -> bool:
            out.fill(-1)
            call()
            return np.array_equal(out.get() if hasattr(out, "get") else out, expected)

        return Contender(name, repeating(call, wait), is_right)

    expected = host.T.copy()
    matrix, out = cla.to_device(queue, host), cla.empty(queue, host.T.shape, host.dtype)
    call = functools.partial(report.example("transpose").Transposer(queue), matrix, out)
    yield contender("tile.h", call, out, queue.finish)
    if paths.is_cpu(queue.device):
        copy = np.zeros(host.T.shape, host.dtype)
        yield contender("NumPy", lambda: np.copyto(copy, host.T), copy, lambda: None)
    elif paths.compute_capability(queue.device) and importlib.util.find_spec("cupy"):
        import cupy.cublas

        given, turned = cupy.asarray(host), cupy.empty(host.T.shape, host.dtype)
        wait = cupy.cuda.Stream.null.synchronize
        call = functools.partial(cupy.cublas.geam, "T", "T", 1, given.T, 0, given.T, turned.T)
        yield contender("cuBLAS", call, turned, wait)


def shares(moves: int, copies: list[Contender], others: list[Contender]) -> dict[str, str]:
    """A table's row. A copy moves two arrays, and the others `moves`."""
    times = report.checked_seconds([*copies, *others], budget=0.3)
    copy = min(times[: len(copies)])
    return {"A copy": f"{copy / CALLS * 1e3:.3f}"} | {
        each.name: f"{seconds / CALLS * 1e3:.3f} ({copy * moves / 2 / seconds:.1%})"
        for each, seconds in zip(others, times[len(copies) :], strict=True)
    }


def main() -> None:
    queue = clcoop.default_queue()
    parser = argparse.ArgumentParser(description=__doc__)
    powers = range(14, 29, 2)
    parser.add_argument("--power", type=int, choices=powers, default=report.full_power(queue))
    size = 2 ** parser.parse_args().power
    report.print_device(queue)
    warnings.filterwarnings("ignore", category=cl.CompilerWarning)  # from pyopencl.array's builds
    bench = Bench(queue, size)
    peers = ("NumPy", "numexpr") if paths.is_cpu(queue.device) else ("cupy.fuse", "cuBLAS")
    names = ("A copy", *STARTS, "pyopencl.array", *peers)
    report.print_heading("Job", *names)
    for work in WORKS:
        moves = work.inputs + (not work.is_total)
        row = shares(moves, bench.copies(), list(bench.contenders(work)))
        report.print_row(work.name, *(row.get(name, "") for name in names))
    square = bench.hosts[0].reshape(math.isqrt(size), -1)
    row = shares(2, bench.copies(), list(transposers(queue, square)))
    print()
    report.print_heading("Job", *row)
    report.print_row("Transpose", *row.values())


if __name__ == "__main__":
    main()
