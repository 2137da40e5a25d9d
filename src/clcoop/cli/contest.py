"""Timing several ways to do one job, for the demo and the benchmarks."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyopencl.array as cla


@dataclass(frozen=True)
class Contender:
    name: str
    run: Callable[[], object]  # does the whole job, every clear included, and waits for it
    is_right: Callable[[], bool]  # runs it once more over a spoiled output, and checks that


def spoil(array: cla.Array) -> None:
    """Overwrite an output, so that an earlier run's result cannot pass for the next one's."""
    array.set(np.full(array.shape, -1, array.dtype))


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
