"""The demo's iteration: small steps until nothing changes, with and without the host's help."""

from collections.abc import Callable

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.loop.loop import Loop
from clcoop.expr.phases import Phase
from clcoop.measure.contest import Contender, kernels_of
from clcoop.structures.grid.grid import Grid

CELLS = 1024
_PHASES = [
    Phase("other[i] = i == 0 ? 0 : min(one[i], one[i - 1] + 1);"),
    Phase("changed = one[i] != other[i]; one[i] = other[i];", reduce={"changed": "max"}),
]


class Spreading:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._program = kernels_of(queue, __file__)
        self._grid = Grid(queue, max_groups=4)
        self._loop = Loop(queue, _PHASES, until="!changed")

    def contenders(self) -> list[Contender]:
        ways = {"host loop": self._by_host, "Grid": self._by_grid, "Loop": self._by_loop}
        return [self._contender(name, way) for name, way in ways.items()]

    def _contender(self, name: str, way: Callable[[cla.Array, cla.Array], None]) -> Contender:
        def is_right() -> bool:
            one, other = (cla.to_device(self._queue, np.full(CELLS, CELLS, np.int32)) for _ in "ab")
            way(one, other)
            return np.array_equal(one.get(), np.arange(CELLS))

        return Contender(name, is_right, is_right)

    def _by_host(self, one: cla.Array, other: cla.Array) -> None:
        on_host, step = np.zeros(1, np.int32), 0
        last_change = cla.to_device(self._queue, on_host)
        while last_change.get(ary=on_host)[0] == step:
            step += 1
            self._program.one_step(self._queue, CELLS, None, one, other, step, last_change)
            one, other = other, one

    def _by_grid(self, one: cla.Array, other: cla.Array) -> None:
        self._program.all_steps(self._queue, None, None, self._grid, one, other, CELLS)
        self._grid.check()

    def _by_loop(self, one: cla.Array, other: cla.Array) -> None:
        arrays = {"one": one, "other": other}
        self._loop.run(CELLS, max_iterations=2 * CELLS, state={"changed": True}, args=arrays)
