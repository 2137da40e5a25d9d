"""Builds the peers that are written in CUDA or in C."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

import pyopencl as cl

from clcoop.runtime.device import paths


def load_cuda(device: cl.Device, name: str, *options: str) -> ctypes.CDLL | None:
    """A .cu file of this folder, on an NVIDIA GPU with nvcc at hand. It runs on CUDA's first."""
    capability = paths.compute_capability(device)
    options += (f"-arch=sm_{capability}", "-Xcompiler=-fPIC")
    return _load(name, "nvcc", *options) if capability else None


def load_c(name: str) -> ctypes.CDLL | None:
    """A .c file of this folder, with OpenMP, if GCC is at hand."""
    return _load(name, "gcc", "-march=native", "-fopenmp", "-fPIC")


def _load(name: str, compiler: str, *options: str) -> ctypes.CDLL | None:
    if not shutil.which(compiler):
        return None
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder) / "peer.so", Path(__file__).with_name(name)
        subprocess.run([compiler, "-O3", "-shared", *options, "-o", library, source], check=True)
        return ctypes.CDLL(str(library))


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA error {status}")
