"""Builds and calls cub_peer.cu."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl

from clcoop.cli.algorithms import ALGORITHMS, Contest
from clcoop.cli.contest import Contender
from clcoop.runtime import paths


class Cub:
    def __init__(self, capability: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "cub_peer.so"
            options = ["-O3", f"-arch=sm_{capability}", "-shared", "-Xcompiler=-fPIC"]
            source = Path(__file__).with_name("cub_peer.cu")
            subprocess.run(["nvcc", *options, "-o", str(library), str(source)], check=True)
            self._library = ctypes.CDLL(str(library))

    def contender(self, contest: Contest) -> Contender:
        """It holds one job at a time, so this ends the use of any earlier contender."""
        library, host, algorithm = self._library, contest.job.host, contest.algorithm
        limit = np.array(contest.job.limit, host.dtype)
        kind = (ALGORITHMS.index(algorithm), ord(host.dtype.char))
        _check(library.prepare(*kind, host.ctypes, host.size, host.itemsize, limit.ctypes))

        def is_right() -> bool:
            items, count = np.empty_like(host), ctypes.c_int()
            _check(library.fetch(items.ctypes, ctypes.byref(count)))
            results = {"select": items[: count.value], "scan": items, "reduce": items[0]}
            return contest.is_answer(results[algorithm])

        return Contender("CUB", lambda: _check(library.run()), is_right)


def find_cub(device: cl.Device) -> Cub | None:
    """CUB, on an NVIDIA GPU with nvcc at hand. It runs on CUDA's first device."""
    capability = paths.compute_capability(device)
    return Cub(capability) if capability and shutil.which("nvcc") else None


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA error {status}")
