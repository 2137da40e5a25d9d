"""Builds and calls cub_peer.cu."""

import ctypes

import compilers
import numpy as np
import pyopencl as cl

from clcoop.measure.contest import Contender
from clcoop.measure.contests.algorithms import ALGORITHMS, Contest


class Cub:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    def contender(self, contest: Contest) -> Contender:
        """It holds one job at a time, so this ends the use of any earlier contender."""
        library, host, algorithm = self._library, contest.job.host, contest.algorithm
        limit = np.array(contest.job.limit, host.dtype)
        kind = (ALGORITHMS.index(algorithm), ord(host.dtype.char))
        compilers.check(library.prepare(*kind, host.ctypes, host.size, host.itemsize, limit.ctypes))

        def is_right() -> bool:
            items, count = np.empty_like(host), ctypes.c_int()
            compilers.check(library.fetch(items.ctypes, ctypes.byref(count)))
            results = {"select": items[: count.value], "scan": items, "reduce": items[0]}
            return contest.is_answer(results[algorithm])

        return Contender("CUB", lambda: compilers.check(library.run()), is_right)


def find_cub(device: cl.Device) -> Cub | None:
    library = compilers.load_cuda(device, "cub_peer.cu")
    return Cub(library) if library else None
