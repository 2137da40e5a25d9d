"""What the algorithms keep for each queue."""

import functools
from dataclasses import dataclass

import numpy as np
import pyopencl as cl

from clcoop.runtime import memory, probes
from clcoop.runtime.memory import Memory, Origin, Pool
from clcoop.runtime.paths import DevicePath

_LAST_STAMP = 2**24 - 1  # what fits above STAMP_SHIFT in records.cl


@dataclass(frozen=True, eq=False)
class Target:
    """What a program is built for. There is one of each, so it hashes quickly, by identity."""

    context: cl.Context
    device: cl.Device
    path: DevicePath
    has_double: bool


@functools.lru_cache(maxsize=16)
def _target(context: cl.Context, device: cl.Device, path: DevicePath) -> Target:
    return Target(context, device, path, "cl_khr_fp64" in device.extensions.split())


class Workspace:
    def __init__(self, queue: cl.CommandQueue) -> None:
        device = queue.device
        self.pool = Pool(queue)
        self.origin = Origin(self.pool)
        self.queue, self.context, self.in_order = queue, queue.context, self.pool.in_order
        self.target = _target(self.context, device, probes.path_of(device))
        self.accepted_context = self.context  # the last equal object, which is quicker to compare
        self.largest_buffer = device.max_mem_alloc_size
        self._records: Memory = None
        self._record_bytes = self._stamp = 0

    def check_context(self, label: str, context: cl.Context | None) -> None:
        if context != self.context:
            raise ValueError(f"{label} belongs to another OpenCL context than the queue")
        self.accepted_context = context

    def stamped_records(self, nbytes: int) -> tuple[Memory, int, list[cl.Event]]:
        """Memory for one launch's records, a stamp that nothing in it bears, and what to wait for.

        Launches on an in-order queue take turns with one buffer. The caller holds ENQUEUE_LOCK.
        """
        if not self.in_order:
            records = self.pool.take(nbytes)
            return records, 1, [self._zero(records, nbytes)]
        if nbytes > self._record_bytes or self._stamp == _LAST_STAMP:
            records = memory.allocate(self.context, None, nbytes)
            self._zero(records, nbytes)
            self._records, self._record_bytes, self._stamp = records, nbytes, 0
        self._stamp += 1
        return self._records, self._stamp, []

    def _zero(self, records: Memory, nbytes: int) -> cl.Event:
        return cl.enqueue_fill_buffer(self.queue, records, np.uint32(0), 0, nbytes)


@functools.lru_cache(maxsize=16)
def workspace_of(queue: cl.CommandQueue, is_portable: bool) -> Workspace:
    return Workspace(queue)
