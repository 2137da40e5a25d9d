"""CuPy and PyOpenCL's own algorithms as peers, with pooled memory and kernels built ahead."""

import importlib.util
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools

from clcoop.measure.contest import Contender, enqueuing
from clcoop.measure.contests.algorithms import Contest
from clcoop.runtime.device import paths


def cupy_peers(contest: Contest) -> list[Contender]:
    """One, on an NVIDIA GPU with CuPy installed."""
    job = contest.job
    if not paths.compute_capability(job.queue.device) or not importlib.util.find_spec("cupy"):
        return []
    import cupy

    x = cupy.asarray(job.host)
    totals = cupy.empty_like(x)
    calls: dict[str, Callable[[], Any]] = {
        "select": lambda: x[x < job.limit],
        "scan": lambda: cupy.cumsum(x, dtype=x.dtype, out=totals),
        "reduce": lambda: cupy.sum(x, dtype=x.dtype),
    }
    call = calls[contest.algorithm]

    def run() -> None:
        call()
        cupy.cuda.Stream.null.synchronize()

    def is_right() -> bool:
        call().fill(1)
        return contest.is_answer(call().get())

    return [Contender("CuPy", run, is_right)]


def pyopencl_peers(contest: Contest) -> list[Contender]:
    """One, if Mako is installed."""
    if not importlib.util.find_spec("mako"):
        return []
    from pyopencl.algorithm import copy_if
    from pyopencl.scan import InclusiveScanKernel

    warnings.simplefilter("ignore", cl.CompilerWarning)  # it warns of any build log
    job, queue, dtype = contest.job, contest.job.queue, contest.job.host.dtype
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    x = cla.Array(queue, job.size, dtype, allocator=pool, data=job.device.data)
    if contest.algorithm == "reduce":
        return [contest.on_device("PyOpenCL", lambda: cla.sum(x, dtype=dtype))]
    if contest.algorithm == "scan":
        if dtype.itemsize < 4:  # which it refuses
            return []
        kernel, totals = InclusiveScanKernel(queue.context, dtype, "a + b", "0"), cla.empty_like(x)
        return [contest.on_device("PyOpenCL", lambda: kernel(x, totals, allocator=pool))]

    limit = [("t", np.array(job.limit, dtype)[()])]

    def keep() -> Any:
        return copy_if(x, "ary[i] < t", extra_args=limit)

    def is_right() -> bool:
        items, count, _ = keep()
        return contest.is_answer(items.get()[: count.get()])

    return [enqueuing("PyOpenCL", queue, keep, is_right)]
