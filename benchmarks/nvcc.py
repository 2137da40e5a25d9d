"""Builds the peers that are written in CUDA."""

import ctypes
import shutil
import subprocess
import tempfile
from pathlib import Path

import pyopencl as cl

from clcoop.runtime.device import paths


def load(device: cl.Device, name: str) -> ctypes.CDLL | None:
    """A .cu file of this folder, on an NVIDIA GPU with nvcc at hand. It runs on CUDA's first."""
    capability = paths.compute_capability(device)
    if not capability or not shutil.which("nvcc"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder) / "peer.so", Path(__file__).with_name(name)
        options = ["-O3", f"-arch=sm_{capability}", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *options, "-o", str(library), str(source)], check=True)
        return ctypes.CDLL(str(library))


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"CUDA error {status}")
