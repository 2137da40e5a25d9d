"""Timing several ways to do one job, for the demo and the benchmarks."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.launch.program import Program, own_program
from clcoop.structures.list.list import List

Items = npt.NDArray[Any]


class ContestJob:
    """Random items from 0 up, of which a share of `density` lies below `limit`."""

    def __init__(
        self, queue: cl.CommandQueue, size: int, density: float, dtype: npt.DTypeLike = np.int32
    ) -> None:
        self.queue, self.size = queue, size
        random = np.random.default_rng(0)
        item: np.dtype[Any] = np.dtype(dtype)
        self.end = 1 if item.kind == "f" else np.iinfo(item).max
        self.host: Items = (
            random.random(size).astype(item)
            if item.kind == "f"
            else random.integers(0, self.end, size, item)
        )
        self.device = cla.to_device(queue, self.host)
        self.limit = item.type(density * self.end).item()

    @functools.cached_property
    def kept(self) -> Items:
        return np.compress(self.host < self.limit, self.host)

    @functools.cached_property
    def _sorted(self) -> Items:
        return _sort(self.kept)

    def is_answer(self, items: Items) -> bool:
        """Whether these are the items below the limit, in any order."""
        return np.array_equal(_sort(items), self._sorted)


def _sort(items: Items) -> Items:
    return np.sort(items, kind="stable" if items.itemsize == 1 else None)  # whichever is faster


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[], object]  # does the whole job, every clear included, and waits for it
    is_right: Callable[[], bool]  # runs it once more over a spoiled output, and checks that


def enqueuing(
    name: str, queue: cl.CommandQueue, enqueue: Callable[[], object], is_right: Callable[[], bool]
) -> Contender:
    """For work that is only enqueued, so that a run must wait for the queue."""

    def run() -> None:
        enqueue()
        queue.finish()

    return Contender(name, run, is_right)


def returning(
    name: str, queue: cl.CommandQueue, call: Callable[[], Any], is_answer: Callable[[Any], object]
) -> Contender:
    """For a `call` that enqueues work, and returns its result."""

    def is_right() -> bool:
        if isinstance(earlier := call(), (cla.Array, List)):
            spoil(earlier)
        del earlier  # so the next call gets the same memory, if it comes from a pool
        return bool(is_answer(call()))

    return enqueuing(name, queue, call, is_right)


def kernels_of(queue: cl.CommandQueue, module: str, **defines: object) -> Program:
    """Builds the .cl file that has the name of the file `module`."""
    return own_program(queue, Path(module).with_suffix(".cl").read_text("utf-8"), **defines)


def spoil(output: cla.Array | List) -> None:
    """Overwrite an output, so that an earlier run's result cannot pass for the next one's."""
    array = output.array() if isinstance(output, List) else output
    step, ones = 2**30, np.full(1, 255, np.uint8)  # NVIDIA's fill hangs on 2^31 bytes
    assert array.queue is not None
    array.finish()
    for start in range(0, array.nbytes, step):
        memory: Any = array.base_data
        size = min(step, array.nbytes - start)
        cl.enqueue_fill_buffer(array.queue, memory, ones, array.offset + start, size).wait()


def median_seconds(contenders: Sequence[Contender], budget: float) -> list[float]:
    """Each contender's median time by the host's clock, from about `budget` seconds of runs.

    They take five turns each, so that a machine's changing load falls on all alike.
    """
    samples: list[list[float]] = [[] for _ in contenders]
    for contender in contenders:
        contender.run()
    for _ in range(5):
        for contender, times in zip(contenders, samples, strict=True):
            turn_ends = time.perf_counter() + budget / 5
            while True:
                start = time.perf_counter()
                contender.run()
                end = time.perf_counter()
                times.append(end - start)
                if end >= turn_ends:
                    break
    return [statistics.median(times) for times in samples]
