"""A heap's debug mode: the names of the kernels that allocate, and visits to each live block."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
from pyopencl import cltypes

from clcoop.runtime.build.cache import cached
from clcoop.runtime.build.compiler import Recipe
from clcoop.runtime.device.paths import Target
from clcoop.runtime.device.probes import target_of
from clcoop.runtime.launch.program import Program
from clcoop.runtime.launch.structure import Structure
from clcoop.structures.heap.layout import HeapLayout
from clcoop.structures.list.list import List

_LEAK = np.dtype(
    [("ref", np.uint64), ("nbytes", np.int64), ("work_item", np.int64), ("kernel", object)]
)


@cached
def _program(target: Target) -> Program:
    source = Path(__file__).with_name("audit.cl").read_text(encoding="utf-8")
    return Program(Recipe(target, source))


class Debugger:
    def __init__(self, queue: cl.CommandQueue, layout: HeapLayout) -> None:
        self._audit = _program(target_of(queue)).audit
        self._size = (min(layout.slot_words, 32), layout.pages)
        self._kernel_numbers: dict[str, int] = {}

    def number_of(self, kernel: str) -> int:
        return self._kernel_numbers.setdefault(kernel, len(self._kernel_numbers) + 1)

    def check_guards(self, queue: cl.CommandQueue, heap: Structure) -> None:
        self._audit(queue, self._size, None, heap, List(queue, cltypes.ulong4, 0), False)

    def leaks(self, queue: cl.CommandQueue, heap: Structure, count: int) -> npt.NDArray[Any]:
        found = List(queue, cltypes.ulong4, count)
        self._audit(queue, self._size, None, heap, found, True)
        records = found.get().view(np.uint64).reshape(-1, 4)
        *columns, numbers = records[np.argsort(records[:, 0])].T
        leaks = np.empty(len(records), _LEAK)
        leaks["ref"], leaks["nbytes"], leaks["work_item"] = columns
        is_lost = (leaks["nbytes"] < 0) | (numbers > len(self._kernel_numbers))  # overwritten
        leaks["kernel"] = np.array(["?", *self._kernel_numbers], object)[
            np.where(is_lost, 0, numbers)
        ]
        leaks["work_item"][is_lost] = -1
        return leaks
