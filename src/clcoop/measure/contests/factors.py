"""The demo's lists of unknown lengths: the prime factors of each number."""

from collections.abc import Callable

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.scan.scan import scan
from clcoop.containers.ragged.ragged import Ragged
from clcoop.measure.contest import Contender, enqueuing, kernels_of
from clcoop.runtime.launch.kernel import Kernel
from clcoop.structures.heap.heap import Heap

Rows = tuple[cla.Array, cla.Array]  # offsets and values


class Factors:
    def __init__(self, queue: cl.CommandQueue, count: int) -> None:
        self._queue, self._count = queue, count
        self._program = kernels_of(queue, __file__)
        self._rows, self._heap = Ragged(queue, np.int32, count, 5 * count), Heap(queue, 64 * count)
        self._counts = cla.to_device(queue, np.zeros(count + 1, np.int32))
        self._refs = cla.to_device(queue, np.zeros(count, np.uint64))

    def contenders(self) -> list[Contender]:
        return [
            self._contender("two passes", self._in_two_passes, self._in_two_passes),
            self._contender("Ragged", self._in_rows, self._in_rows),
            self._contender("Heap", self._in_blocks, self._blocks_as_rows),
        ]

    def _contender(
        self, name: str, way: Callable[[], object], rows: Callable[[], Rows]
    ) -> Contender:
        return enqueuing(name, self._queue, way, lambda: self._are_right(rows()))

    def _are_right(self, rows: Rows) -> bool:
        offsets, factors = (each.get() for each in rows)
        is_prime = np.arange(self._count + 2) > 1
        for divisor in range(2, int(len(is_prime) ** 0.5) + 1):
            is_prime[divisor**2 :: divisor] = False
        if not (np.diff(offsets) > 0).all():
            return False
        products = np.multiply.reduceat(factors, offsets[:-1])
        return np.array_equal(products, np.arange(self._count) + 2) and is_prime[factors].all()

    def _launch(self, kernel: Kernel, *args: object) -> None:
        kernel(self._queue, self._count, None, *args)

    def _in_two_passes(self) -> Rows:
        self._launch(self._program.count_pass, self._counts)
        offsets = scan(self._counts, exclusive=True)
        values = cla.empty(self._queue, offsets[-1:].get()[0], np.int32)
        self._launch(self._program.write_pass, offsets, values)
        return offsets, values

    def _in_rows(self) -> Rows:
        self._rows.clear()
        self._launch(self._program.into_rows, self._rows)
        return self._rows.arrays()

    def _in_blocks(self) -> None:
        self._heap.reset()
        self._launch(self._program.into_blocks, self._heap, self._refs)
        self._heap.check()

    def _blocks_as_rows(self) -> Rows:
        self._in_blocks()
        self._rows.clear()
        self._launch(self._program.blocks_to_rows, self._heap, self._refs, self._rows)
        return self._rows.arrays()
