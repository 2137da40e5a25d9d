"""Times warm launches and fused calls beside bare PyOpenCL's. Figures are microseconds."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report

import clcoop
from clcoop.measure.contest import Contender

BATCH = 200  # launches between waits
SIZE = (32,)


def main() -> None:
    queue = clcoop.default_queue()
    report.print_device(queue)
    program = clcoop.build(queue, Path(__file__).with_name("launch.cl").read_text(encoding="utf-8"))
    ones = cla.to_device(queue, np.ones(SIZE, np.int32))
    sums = cla.to_device(queue, np.zeros(SIZE, np.int32))
    list_of_ones = clcoop.List(queue, np.int32, SIZE[0])
    program.push(queue, SIZE, None, ones, 0, list_of_ones)
    pushed = clcoop.List(queue, np.int32, BATCH * SIZE[0])

    # PyOpenCL at its fastest: one kernel object, scalar types declared, bare buffers.
    raw = cl.Kernel(program.add._bare.program, "add")
    raw.set_scalar_arg_dtypes([None, np.int32, None])

    def contender(name: str, kernel: Callable[..., object], x: object, y: object) -> Contender:
        launch = functools.partial(kernel, queue, SIZE, None, x, 2, y)

        def run() -> None:
            if y is pushed:
                pushed.clear()
            for _ in range(BATCH):
                launch()
            queue.finish()

        def is_right() -> bool:
            sums.set(np.zeros(SIZE, np.int32))
            run()
            total = pushed.get().sum() if y is pushed else sums.get().sum()
            return bool(total == 3 * BATCH * SIZE[0])

        return Contender(name, run, is_right)

    def fused(name: str, function: Callable[..., Any], out: cla.Array | None) -> Contender:
        call = functools.partial(clcoop.fuse(function), ones, sums, 2, out=out)

        def run() -> None:
            for _ in range(BATCH):
                call()
            queue.finish()

        def is_right() -> bool:
            sums.set(np.full(SIZE, 5, np.int32))
            return np.array_equal(call().get(), function(ones.get(), np.full(SIZE, 5), 2))

        return Contender(f"fused: two arrays, a scalar, {name}", run, is_right)

    contenders = [
        contender("bare PyOpenCL: two buffers, a scalar", raw, ones.data, sums.data),
        contender("two arrays, a scalar", program.add, ones, sums),
        contender("a list that is read, an array, a scalar", program.add_list, list_of_ones, sums),
        contender(
            "an array, a scalar, a list pushed to, and its finish kernel",
            program.push,
            ones,
            pushed,
        ),
        fused("in place", lambda x, y, s: y + x * s, sums),
        fused("a new result", lambda x, y, s: y + x * s, None),
        fused("a new total", lambda x, y, s: (y + x * s).sum(), None),
    ]
    times = report.checked_seconds(contenders, budget=1.0)
    report.print_heading("Launch", "us", "Against bare")
    for each, seconds in zip(contenders, times, strict=True):
        report.print_row(each.name, f"{seconds / BATCH * 1e6:.1f}", f"{seconds / times[0]:.2f}x")


if __name__ == "__main__":
    main()
