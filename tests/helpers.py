"""Shared by the tests."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

import clcoop

ROOT = Path(__file__).resolve().parent.parent


def build_file(queue, name, **defines):
    return clcoop.build(queue, (ROOT / "tests/kernels" / name).read_text(), defines=defines)


def is_simulator(device):
    return device.platform.name == "Oclgrind"


def zeros(queue, shape, dtype=np.int32):
    """pyopencl.array.zeros, without a kernel of PyOpenCL's to build."""
    return upload(queue, np.zeros(shape, dtype))


def upload(queue, array):
    return cla.to_device(queue, np.asarray(array))


def ordered(items):
    return np.sort(items.get()).tolist()


def repeated_ids(counts):
    """What a kernel gives if work-item i pushes i, counts[i] times."""
    return np.repeat(np.arange(len(counts)), counts).tolist()


def run_python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


class GuardedAllocator:
    """Hands out dirty buffers with a guard zone on each side."""

    GUARD = 4096
    DIRT = 0xA5

    def __init__(self, queue):
        self.queue = queue
        self.whole_buffers = []

    def __call__(self, nbytes):
        dirt = np.full(nbytes + 2 * self.GUARD, self.DIRT, np.uint8)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self.whole_buffers.append(cl.Buffer(self.queue.context, flags, hostbuf=dirt))
        return self.whole_buffers[-1].get_sub_region(self.GUARD, nbytes)

    def check(self):
        self.queue.finish()
        guard = np.empty(self.GUARD, np.uint8)
        for buffer in self.whole_buffers:
            for offset in (0, buffer.size - self.GUARD):
                cl.enqueue_copy(self.queue, guard, buffer, src_offset=offset)
                assert (guard == self.DIRT).all(), "a guard zone was overwritten"
