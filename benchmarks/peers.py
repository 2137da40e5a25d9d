"""Peers in CUDA. Each takes a job's arrays, and its run returns what it has found."""

import ctypes
import functools
import importlib.util
import shutil
from collections.abc import Callable
from typing import Any, NamedTuple

import compilers
import numpy as np
import pyopencl as cl

from clcoop.measure.contest import Items
from clcoop.runtime.device import paths


class Peer(NamedTuple):
    name: str
    run: Callable[[], Any]  # which waits
    fetch: Callable[[Any], Items] = np.asarray


def has_cuda_peers(device: cl.Device) -> bool:
    are_installed = all(map(importlib.util.find_spec, ("cupy", "torch")))
    return bool(paths.compute_capability(device) and are_installed and shutil.which("nvcc"))


def on_cupy(name: str, call: Callable[..., Any], *arrays: Items) -> Peer:
    import cupy

    cupy.get_default_memory_pool().free_all_blocks()
    on_device = [*map(cupy.asarray, arrays)]

    def run() -> Any:
        result = call(*on_device)
        cupy.cuda.Stream.null.synchronize()
        return result

    return Peer(name, run, cupy.asnumpy)


def on_torch(call: Callable[..., Any], *arrays: Items) -> Peer:
    """`call` takes the module first."""
    import torch

    torch.cuda.empty_cache()
    on_device = [torch.as_tensor(each, device="cuda") for each in arrays]

    def run() -> Any:
        result = call(torch, *on_device)
        torch.cuda.synchronize()
        return result

    return Peer("PyTorch", run, lambda result: result.cpu().numpy())


def cub_call(
    device: cl.Device, file: str, name: str, result: Any, *given: Any
) -> Callable[[], Any]:
    """A function of that file, with its scratch, on CuPy's arrays. The call returns `result`."""
    import cupy

    function, nbytes = getattr(_library(device, file), name), ctypes.c_size_t()

    def call(scratch: Any) -> Any:
        arguments = (
            ctypes.c_void_p(each.data.ptr) if isinstance(each, cupy.ndarray) else each
            for each in (scratch, ctypes.byref(nbytes), *given)
        )
        compilers.check(function(*arguments))
        return result

    call(None)
    return functools.partial(call, cupy.empty(nbytes.value or 1, np.uint8))


_library = functools.cache(compilers.load_cuda)
