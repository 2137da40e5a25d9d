"""Times warm launches and small calls beside bare PyOpenCL's. Figures are microseconds."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report

import clcoop
from clcoop.measure.contest import Contender

BATCH = 200  # launches between waits
ROUNDS = 11
ITEMS = 4096
SIZE = (ITEMS,)


def in_batches(queue: cl.CommandQueue, call: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        for _ in range(BATCH):
            call()
        queue.finish()

    return run


def launches(queue: cl.CommandQueue) -> Iterator[Contender]:
    program = clcoop.build(queue, Path(__file__).with_name("launch.cl").read_text(encoding="utf-8"))
    ones = cla.to_device(queue, np.ones(SIZE, np.int32))
    sums = cla.to_device(queue, np.zeros(SIZE, np.int32))
    list_of_ones = clcoop.List(queue, np.int32, ITEMS)
    list_of_ones.extend(ones)
    pushed = clcoop.List(queue, np.int32, BATCH * ITEMS)

    # PyOpenCL at its fastest: one kernel object, scalar types declared, bare buffers.
    bare = cl.Kernel(report.plain_kernel(program.add).program, "add")
    bare.set_scalar_arg_dtypes([None, np.int32, None])

    def contender(name: str, kernel: Callable[..., object], x: object, y: object) -> Contender:
        batch = in_batches(queue, functools.partial(kernel, queue, SIZE, None, x, 2, y))

        def run() -> None:
            if y is pushed:
                pushed.clear()
            batch()

        def is_right() -> bool:
            sums.set(np.zeros(SIZE, np.int32))
            run()
            total = pushed.get().sum() if y is pushed else sums.get().sum()
            return bool(total == 3 * BATCH * ITEMS)

        return Contender(name, run, is_right)

    yield contender("bare PyOpenCL: two buffers, a scalar", bare, ones.data, sums.data)
    yield contender("two arrays, a scalar", program.add, ones, sums)
    yield contender("a const list, an array, a scalar", program.add_list, list_of_ones, sums)
    yield contender("a list pushed to, and its finish kernel", program.push, ones, pushed)


def small_calls(queue: cl.CommandQueue) -> Iterator[Contender]:
    random = np.random.default_rng(0)
    a, b = random.integers(0, 100, (2, ITEMS)).astype(np.float32)  # whose sums are exact
    x, y, out, field = (cla.to_device(queue, each) for each in (a, b, b, a.reshape(64, 64)))
    add, axpy = clcoop.fuse(lambda x, y: x + y), clcoop.fuse(lambda x, y, s: y + x * s)
    top = clcoop.fuse(lambda x, y: (x * y).max())
    step = clcoop.stencil(lambda u: u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1], boundary="periodic")
    stepped = sum(np.roll(a.reshape(64, 64), by, axis) for by in (-1, 1) for axis in (0, 1))
    partial = functools.partial
    calls: dict[str, tuple[Callable[..., Any], Any]] = {
        "fused add": (partial(add, x, y), a + b),
        "fused with a scalar, into out": (partial(axpy, x, y, 2, out=out), b + a * 2),
        "fused total": (partial(top, x, y), (a * b).max()),
        "reduce": (partial(clcoop.reduce, x), a.sum()),
        "scan": (partial(clcoop.scan, x), a.cumsum()),
        "select": (partial(clcoop.select, x, "x < 50"), a[a < 50]),
        "select with args": (partial(clcoop.select, x, "x < t", args={"t": 50}), a[a < 50]),
        "one step of a stencil": (partial(step, field), stepped),
    }
    for name, (plain, expected) in calls.items():
        for label, call in ((name, plain), (f"{name}, queue=", partial(plain, queue=queue))):

            def is_right(call: Callable[[], Any] = call, expected: Any = expected) -> bool:
                return np.array_equal(call().get(), expected)

            yield Contender(label, in_batches(queue, call), is_right)


def main() -> None:
    queue = clcoop.default_queue()
    report.print_device(queue)
    contenders = [*launches(queue), *small_calls(queue)]
    # A host's speed drifts, so each figure is set against the bare one of the same short round.
    rounds = np.array([report.checked_seconds(contenders, budget=0) for _ in range(ROUNDS)])
    times, ratios = np.median(rounds, axis=0), np.median(rounds / rounds[:, :1], axis=0)
    report.print_heading("Call", "us", "Against bare")
    for each, seconds, ratio in zip(contenders, times, ratios, strict=True):
        report.print_row(each.name, f"{seconds / BATCH * 1e6:.1f}", f"{ratio:.2f}x")


if __name__ == "__main__":
    main()
