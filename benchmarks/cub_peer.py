"""Builds and calls cub_select.cu."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl

from clcoop.cli.append import Job
from clcoop.cli.contest import Contender
from clcoop.runtime import paths


class Cub:
    def __init__(self, capability: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "cub_select.so"
            options = ["-O3", f"-arch=sm_{capability}", "-shared", "-Xcompiler=-fPIC"]
            source = Path(__file__).with_name("cub_select.cu")
            subprocess.run(["nvcc", *options, "-o", str(library), str(source)], check=True)
            self._library = ctypes.CDLL(str(library))

    def select(self, job: Job) -> Contender:
        library = self._library
        _check(library.prepare(job.host.ctypes, job.size, job.limit))

        def is_right() -> bool:
            items, count = np.empty(job.size, np.int32), ctypes.c_int()
            _check(library.fetch(items.ctypes, ctypes.byref(count)))
            return job.is_answer(items[: count.value])

        return Contender("CUB", lambda: _check(library.run()), is_right)


def find_cub(device: cl.Device) -> Cub | None:
    """CUB, on an NVIDIA GPU with nvcc at hand. It runs on CUDA's first device."""
    capability = paths.compute_capability(device)
    return Cub(capability) if capability and shutil.which("nvcc") else None


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA error {status}")
