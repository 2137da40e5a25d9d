"""Times a long drain in one launch, and in the slices of `drain`. Figures are milliseconds."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl.array as cla
import report
from pyopencl import cltypes

import clcoop
from clcoop.measure.contest import Contender, spoil
from clcoop.runtime.device import paths


def steps_from(number: int) -> int:
    steps = 0
    while number > 1:
        number, steps = 3 * number + 1 if number % 2 else number // 2, steps + 1
    return steps


def main() -> None:
    queue = clcoop.default_queue()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--power", type=int, default=18 if paths.is_cpu(queue.device) else 24)
    count = 2 ** parser.parse_args().power
    program = clcoop.build(queue, Path(__file__).with_suffix(".cl").read_text())
    numbers, steps = clcoop.Worklist(queue, cltypes.long2, count), cla.empty(queue, count, np.int32)
    args = queue, None, None, numbers, count, steps
    sample = np.random.default_rng(0).integers(0, count, 2000)

    def contender(name: str, run: Callable[[], object]) -> Contender:
        def is_right() -> bool:
            spoil(steps)
            run()
            return np.array_equal(steps.get()[sample], [steps_from(1 + n) for n in sample.tolist()])

        return Contender(name, run, is_right)

    def in_one_launch() -> None:
        program.collatz(*args)
        numbers.check()

    report.print_device(queue)
    contenders = [
        contender("One launch", in_one_launch),
        contender(
            "drain, in slices", lambda: clcoop.drain(program.collatz, *args, max_pushes=None)
        ),
        contender("drain, may grow", lambda: clcoop.drain(program.collatz, *args)),
    ]
    report.Table("Collatz sequences", "Starts").add([f"{count:,}"], contenders)


if __name__ == "__main__":
    main()
