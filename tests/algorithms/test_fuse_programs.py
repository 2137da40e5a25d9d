"""Random NumPy programs, with views, totals, gathers and assignments, against NumPy itself.

They compute with integers, so that any order of adding gives the same result.
"""

import os

import numpy as np
import pytest
from helpers import is_simulator, same, to_host, upload

import clcoop

PROGRAMS = int(os.environ.get("CLCOOP_TEST_PROGRAMS", 12))
TOTALS = ("sum", "sum", "min", "max", "argmin", "argmax", "count_nonzero", "any", "prod")


class Program:
    """Grows by lines that NumPy has run without an error."""

    def __init__(self, seed, longest):
        self.random = random = np.random.default_rng(seed)
        lengths = [n for n in (1, 2, 3, 5, 8, 17, 40, 64, 67, 130) if n <= longest]
        shape = self.pick([1, 2, 2, 2, 3])
        shape = [self.pick(lengths[: 6 if axis < shape - 2 else None]) for axis in range(shape)]
        self.arguments = {
            "a": random.integers(-9, 9, shape).astype("i4"),
            "b": random.integers(-9, 9, shape[::-1]).astype(self.pick(["i4", "i2", "i8"])).T,
            "c": random.integers(0, 9, shape[-1]).astype(self.pick(["i4", "u1"])),
            "i": random.integers(-1, 1, self.pick(lengths)).astype(self.pick(["i4", "i8", "i1"])),
        }
        self.arguments["i"] *= random.integers(
            0, min(*shape, 99) + 1, self.arguments["i"].shape, "i1"
        )
        self.names = {name: each.copy("K") for name, each in self.arguments.items()} | {"np": np}
        self.arrays, self.lines = ["a", "b", "c"], []
        while len(self.lines) < 7:
            self.attempt()
        results = dict.fromkeys([*self.arrays[-2:], self.array()])
        self.text = "\n    ".join(
            ["def function(a, b, c, i):", *self.lines, f"return {', '.join(results)},"]
        )

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def array(self):
        return self.pick(self.arrays + self.arrays[-2:] * 2)

    def key(self, name):
        parts = [":", ":", "1:", ":-1", "::2", "::-1", "0", "-1", "1:-1", "None"]
        count = self.random.integers(0, np.ndim(self.names[name]) + 1)
        parts = [self.pick(parts) for _ in range(count)]
        parts.insert(self.random.integers(count + 1), "...")
        return ", ".join(parts)

    def total(self, name):
        rank = np.ndim(self.names[name])
        axis = self.pick([None, -1, -1, 0, rank // 2, (0, -1)]) if rank else None
        keeps = self.pick([True, True, False])
        return f"np.{self.pick(TOTALS)}({name}, axis={axis}, keepdims={keeps})"

    def attempt(self):
        x, y, new = self.array(), self.array(), f"v{len(self.lines)}"
        sign, change = self.pick("+-*^"), self.pick([2, f"{x}[{self.key(x)}]", self.total(x)])
        line = self.pick(
            [
                f"{new} = {x} {sign} {y}",
                f"{new} = np.where({x} > 1, {y}, 3)",
                f"{new} = {x}[{self.key(x)}]",
                f"{new} = {x}[{self.key(x)}] {sign} {y}[{self.key(y)}]",
                f"{new} = {x}.T",
                f"{new} = {self.total(x)}",
                f"{new} = {y} {sign} {self.total(x)}",
                f"{new} = {x} {sign} {self.total(x)}",
                f"{new} = {x}[{self.pick(['i', '..., i', 'i, i', 'i, None, 0', ':, i[:, None]'])}]",
                f"{x}[{self.key(x)}] = {y}[{self.key(y)}]",
                f"{x}[{self.key(x)}] {sign}= {change}",
            ]
        )
        try:
            with np.errstate(all="ignore"):
                exec(line, self.names)
        except (IndexError, ValueError, TypeError):
            return
        made = np.asarray(self.names[new] if line.startswith(f"{new} =") else 0)
        if made.size > 10**6 or made.dtype.kind == "f":
            return
        self.lines.append(line)
        self.arrays += [new] * line.startswith(f"{new} =")


@pytest.mark.parametrize(
    "seed",
    [pytest.param(n, marks=[pytest.mark.variety] * (n > 2)) for n in range(PROGRAMS)],
)
def test_random_programs(queue, guarded, seed):
    program, names = Program(seed, 17 if is_simulator(queue.device) else 130), {"np": np}
    print(program.text, [(each.shape, each.dtype) for each in program.arguments.values()])
    exec(program.text, names)
    hosts = [each.copy("K") for each in program.arguments.values()]
    arrays = [upload(queue, each) for each in hosts]
    results = clcoop.fuse(names["function"])(*arrays, allocator=guarded)
    with np.errstate(all="ignore"):
        expected = names["function"](*hosts)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(to_host(result), np.asarray(wanted), strict=True)
    for array, host in zip(arrays, hosts, strict=True):
        same(array, host)
