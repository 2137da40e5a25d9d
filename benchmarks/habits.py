"""Measures five habits of kernel writing, for docs/habits.md. Times are milliseconds."""

import argparse
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
import scipy.ndimage

import clcoop
from clcoop.measure.contest import Contender, Items, spoil
from clcoop.runtime.device import paths

GROUP = 256
ROUNDS = 64
SAMPLE = slice(None, None, 1021)  # for results that would take the host minutes


class Habits:
    def __init__(self, queue: cl.CommandQueue, size: int) -> None:
        self.queue, self.size = queue, size
        self.host = np.random.default_rng(0).integers(0, 2**32, size, np.uint32)
        self.items = cla.to_device(queue, self.host)
        self.out = cla.empty_like(self.items)

    def build(self, question: int, **defines: int) -> clcoop.Program:
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        defines |= {"QUESTION": question, "GROUP": GROUP, "ROUNDS": ROUNDS}
        return clcoop.build(self.queue, source, defines=defines)

    def contender(
        self, name: str, launch: Callable[[], Any], check: Callable[[Items], Any]
    ) -> Contender:
        """`launch` writes to `out`."""

        def is_right() -> bool:
            spoil(self.out)
            launch().wait()
            return bool(check(self.out.get()))

        return Contender(name, lambda: launch().wait(), is_right)

    def launcher(self, kernel: clcoop.Kernel, size: int, *args: object) -> Callable[[], Any]:
        return functools.partial(kernel, self.queue, size, GROUP, *args)

    def in_step(self) -> None:
        print(f"\n1. The most rounds of {ROUNDS} between two work-items of a group\n")
        cases = {f"{n} apart": (n, False) for n in (1, 16, 32, 128)}
        cases["1 apart, in different branches"] = (1, True)
        drift, size, mask = self.build(1).drift, min(self.size, 2**18), self.size - 1
        gaps, widest = cla.empty(self.queue, size, np.int32), []
        for distance, branches in cases.values():
            self.launcher(drift, size, self.items, mask, distance, int(branches), gaps, self.out)()
            places = np.arange(size)
            for step in range(ROUNDS * (1 + branches)):
                moving = slice(None) if step < ROUNDS else slice(1, None, 2)
                places[moving] = self.host[places[moving] & mask]
            if not np.array_equal(self.out[:size].get(), places):
                raise SystemExit("drift gave a wrong result")
            widest.append(gaps.get().max())
        report.print_heading(*cases)
        report.print_row(*widest)

    def arithmetic(self) -> None:
        table = report.Table("2. Four items a work-item", "Multiply-adds an item")
        for steps in (0, 16, 64, 256):
            program, expected = self.build(2, STEPS=steps), self.host[SAMPLE]
            for _ in range(steps):
                expected = expected * expected + 3
            check = functools.partial(lambda a, b: np.array_equal(a, b[SAMPLE]), expected)
            contenders = []
            for name in ("loads_first", "arithmetic_between", "stores_between"):
                launch = self.launcher(getattr(program, name), self.size // 4, self.items, self.out)
                contenders.append(self.contender(name, launch, check))
            table.add([steps], contenders)

    def writers(self) -> None:
        size = max(self.size // ROUNDS, GROUP)
        table = report.Table(f"3. {size:,} work-items share {ROUNDS} values a group", "Memory")
        values = cla.empty(self.queue, size // GROUP, np.uint32)
        expected = np.arange(size) // GROUP * sum(range(ROUNDS + 1))
        for memory in ("local", "global"):
            contenders = []
            for writers, name in enumerate(("One writes", "All write", "All, atomically"), start=1):
                share = self.build(3, IS_LOCAL=int(memory == "local"), WRITERS=writers).share
                launch = self.launcher(share, size, values, self.out)
                contenders.append(
                    self.contender(name, launch, lambda out: (out[:size] == expected).all())
                )
            table.add([memory], contenders)

    def local_memory(self) -> None:
        queue, side = self.queue, math.isqrt(self.size)
        table = report.Table(f"4. {side:,} x {side:,} float32", "Job")
        host = np.random.default_rng(0).random((side, side), np.float32)
        image, out = cla.to_device(queue, host), self.out.view(np.float32).reshape(side, side)
        groups = [None] if paths.is_cpu(queue.device) else [(32, 8), (8, 32), (128, 2)]

        def add(job: str, tiled: Any, direct: Any, args: tuple[Any, ...], expected: Items) -> None:
            def check(result: Items) -> bool:
                rows = result.view(np.float32).reshape(side, side)
                return not np.isnan(rows).any() and np.allclose(rows[: len(expected)], expected)

            launches = [
                functools.partial(direct, queue, (side, side), group, image, side, *args, out)
                for group in groups
            ]
            directs = [self.contender("From global memory", each, check) for each in launches]
            _, best = min(zip(report.checked_seconds(directs), range(len(groups)), strict=True))
            on_tiles = self.contender("On tile.h", functools.partial(tiled, image, out), check)
            table.add([job], [directs[best], on_tiles])

        filters = report.example("image_filter")
        for radius in (0, 1, 2, 4, 8):
            weights = filters.bell(radius)
            tiled, program = filters.Filter(queue, weights, "edge"), self.build(4, RADIUS=radius)
            top = scipy.ndimage.correlate(host[: 100 + radius], weights, mode="nearest")[:100]
            add(f"Filter, radius {radius}", tiled, program.filter, (tiled.weights,), top)
        transposer = report.example("transpose").Transposer(queue)
        add("Transpose", transposer, program.transpose, (), host.T)

    def loaders(self) -> None:
        table = report.Table("5. Each group loads a run and writes it reversed", "Run")
        ways = {"One": 1, "32": 32, f"All {GROUP}": GROUP, "async_work_group_copy": 0}
        for run in (1024, 4096):
            check = functools.partial(np.array_equal, self.host.reshape(-1, run)[:, ::-1].ravel())
            contenders = []
            for name, loaders in ways.items():
                reverse = self.build(5, RUN=run, LOADERS=loaders).reverse
                launch = self.launcher(reverse, self.size // run * GROUP, self.items, self.out)
                contenders.append(self.contender(name, launch, check))
            table.add([f"{run // 256} KiB"], contenders)


QUESTIONS = (Habits.in_step, Habits.arithmetic, Habits.writers, Habits.local_memory, Habits.loaders)


def main() -> None:
    queue, numbers = clcoop.default_queue(), range(1, len(QUESTIONS) + 1)
    parser = argparse.ArgumentParser(description=__doc__)
    powers = range(14, 29, 2)
    parser.add_argument("--power", type=int, choices=powers, default=report.full_power(queue))
    parser.add_argument("--questions", type=int, nargs="+", choices=numbers, default=numbers)
    options = parser.parse_args()
    report.print_device(queue)
    habits = Habits(queue, 2**options.power)
    for number in options.questions:
        QUESTIONS[number - 1](habits)


if __name__ == "__main__":
    main()
