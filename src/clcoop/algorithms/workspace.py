"""What the algorithms keep for each queue."""

import functools
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clcoop.runtime import memory, probes
from clcoop.runtime.memory import Memory, Origin, Pool
from clcoop.runtime.paths import DevicePath

_LAST_STAMP = 2**24 - 1  # what fits above STAMP_SHIFT in records.cl


class Target(NamedTuple):
    """What a program is built for."""

    context: cl.Context
    device: cl.Device
    path: DevicePath
    has_double: bool


class Workspace:
    def __init__(self, queue: cl.CommandQueue) -> None:
        device = queue.device
        self.pool = Pool(queue)
        self.origin = Origin(self.pool)
        self.queue, self.context, self.in_order = queue, queue.context, self.pool.in_order
        has_double = "cl_khr_fp64" in device.extensions.split()
        self.target = Target(self.context, device, probes.path_of(device), has_double)
        self.largest_buffer = device.max_mem_alloc_size
        self._records: Memory = None
        self._record_bytes = self._stamp = 0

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


def workspace_of(queue: cl.CommandQueue) -> Workspace:
    return _workspace(queue, probes.portable_is_forced())


@functools.lru_cache(maxsize=16)
def _workspace(queue: cl.CommandQueue, is_portable: bool) -> Workspace:
    return Workspace(queue)
