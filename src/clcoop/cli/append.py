"""The appending contest: list the 32-bit items that are below a limit."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.cli.contest import Contender, spoil
from clcoop.runtime import paths
from clcoop.runtime.program import build
from clcoop.structures.list import List

Items = npt.NDArray[np.int32]


class Job:
    """Random items, of which a share of `density` is to be listed."""

    def __init__(self, queue: cl.CommandQueue, size: int, density: float) -> None:
        self.host = np.random.default_rng(0).integers(0, 2**31 - 1, size, np.int32)
        self.device = cla.to_device(queue, self.host)
        self.size = size
        self.limit = int(density * (2**31 - 1))
        self._expected = np.sort(np.compress(self.host < self.limit, self.host))

    def is_answer(self, items: Items) -> bool:
        return np.array_equal(np.sort(items), self._expected)


class Appenders:
    """The kernels of append.cl, built on the path that is in force."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        # A CPU's work-items take turns, so there one of them does a whole tile.
        on_cpu = paths.is_cpu(queue.device)
        self._group = 1 if on_cpu else min(256, queue.device.max_work_group_size)
        self._tile = 4096
        defines = {"GROUP": self._group, "TILE": self._tile}
        source = Path(__file__).with_name("append.cl").read_text(encoding="utf-8")
        self._program = build(queue, source, defines=defines)

    def atomic_inc(self, job: Job) -> Contender:
        """Launched through bare PyOpenCL, in its fastest form."""
        queue = self._queue
        kernel = cl.Kernel(self._program.by_atomic_inc._program, "by_atomic_inc")
        kernel.set_scalar_arg_dtypes([None, np.int32, None, None])
        out, count = cla.empty(queue, job.size, np.int32), cla.empty(queue, 1, np.uint32)
        arguments: tuple[Any, ...] = (job.device.data, job.limit, out.data, count.data)
        zero = np.zeros(1, np.uint32)

        def run() -> None:
            cl.enqueue_fill_buffer(queue, arguments[3], zero, 0, 4)
            kernel(queue, (job.size,), None, *arguments)
            queue.finish()

        def is_right() -> bool:
            spoil(out)
            run()
            return job.is_answer(out.get()[: count.get()[0]])

        return Contender("atomic_inc", run, is_right)

    def push(self, job: Job, name: str = "coop_push") -> Contender:
        kernel, queue, size = self._program.by_push, self._queue, (job.size,)
        return self._on_list(
            name, job, lambda out: kernel(queue, size, None, job.device, job.limit, out)
        )

    def staged(self, job: Job, name: str = "staged") -> Contender:
        kernel, queue = self._program.by_stage, self._queue
        sizes = (-(-job.size // self._tile) * self._group,), (self._group,)
        return self._on_list(
            name, job, lambda out: kernel(queue, *sizes, job.device, job.size, job.limit, out)
        )

    def _on_list(self, name: str, job: Job, launch: Callable[[List], object]) -> Contender:
        queue = self._queue
        out = List(queue, np.int32, job.size)

        def run() -> None:
            out.clear()
            launch(out)
            queue.finish()

        def is_right() -> bool:
            spoil(out.array())
            run()
            return job.is_answer(out.get())

        return Contender(name, run, is_right)
