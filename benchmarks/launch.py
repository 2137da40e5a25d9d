"""Times warm launches through clcoop.build beside bare PyOpenCL's. Figures are microseconds."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report

import clcoop
from clcoop.cli.contest import Contender, median_seconds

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
    raw = cl.Kernel(program.add._program, "add")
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
    ]
    times = median_seconds(contenders, budget=1.0)
    report.print_heading("Launch", "us", "Against bare")
    for each, seconds in zip(contenders, times, strict=True):
        if not each.is_right():
            raise SystemExit(f"{each.name} gave a wrong result")
        report.print_row(each.name, f"{seconds / BATCH * 1e6:.1f}", f"{seconds / times[0]:.2f}x")


if __name__ == "__main__":
    main()
