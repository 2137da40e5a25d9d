"""Transposes a random matrix through tiles, and asks how near that comes to a plain copy."""

import argparse
from pathlib import Path

import matrices
import numpy as np
import pyopencl as cl
import pyopencl.array as cla

import clcoop

SIDE = 64  # of a tile
LARGEST_SIDE = 16384


class Transposer:
    """For matrices of float32 in C order."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        self.program = clcoop.build(queue, source, defines={"ITEM": np.float32, "SIDE": SIDE})
        is_cpu = queue.device.type == cl.device_type.CPU
        self.queue, self.group = queue, 1 if is_cpu else min(256, queue.device.max_work_group_size)

    def __call__(self, matrix: cla.Array, out: cla.Array) -> cl.Event:
        height, width = matrix.shape
        size = (-(-width // SIDE) * self.group, -(-height // SIDE))
        return self.program.transpose(self.queue, size, (self.group, 1), matrix, width, height, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shape", type=int, nargs=2, default=(6000, 8000), metavar=("ROWS", "COLS")
    )
    rows, columns = parser.parse_args().shape
    if not (1 <= rows <= LARGEST_SIDE and 1 <= columns <= LARGEST_SIDE):
        parser.error(f"each side must be from 1 to {LARGEST_SIDE}")

    queue = clcoop.default_queue()
    matrix = np.random.default_rng(0).random((rows, columns), np.float32)
    out = cla.empty(queue, (columns, rows), np.float32)
    print(clcoop.roofline(Transposer(queue), cla.to_device(queue, matrix), out))
    if not np.array_equal(out.get(), matrix.T):
        raise SystemExit("the result differs from NumPy's")
    print("NumPy agrees")


if __name__ == "__main__":
    matrices.run(main)
