"""Sweeps cubes by Gauss-Seidel, a front of blocks at a time, with a serial sweep's very result.

The blocks that are still needed stay in a ring in local memory, whose use is planned ahead.
"""

import argparse
import itertools
from pathlib import Path

import matrices
import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

import clcoop

BLOCKS = 16  # along each side of a cube
BATCH, BLOCK_CELLS = 128, 8
Cubes = npt.NDArray[np.float32]


def lower_neighbours(side: int) -> list[list[int]]:
    strides = (1, side, side * side)
    return [[block - s for s in strides if block // s % side] for block in range(side**3)]


def sweep(queue: cl.CommandQueue, plan: clcoop.RingPlan, u: cla.Array, f: cla.Array) -> int:
    """Returns the size of its groups."""
    source = plan.code("sweep") + Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
    program = clcoop.build(queue, source, defines={"BLOCKS": u.shape[1] // 2})
    group = min(BATCH * BLOCK_CELLS, queue.device.max_work_group_size)
    program.gauss_seidel(queue, u.shape[0] * group, group, u, f)
    return group


def serial_sweep(u: Cubes, f: Cubes) -> Cubes:
    """Cell after cell, in all cubes at once."""
    v = np.pad(u, [(0, 0), *[(1, 1)] * 3])
    for z, y, x in itertools.product(range(1, u.shape[1] + 1), repeat=3):
        old = f[:, z - 1, y - 1, x - 1] + v[:, z, y, x + 1] + v[:, z, y + 1, x] + v[:, z + 1, y, x]
        total = old + v[:, z, y, x - 1] + v[:, z, y - 1, x] + v[:, z - 1, y, x]
        v[:, z, y, x] = total * np.float32(1 / 6)
    return v[:, 1:-1, 1:-1, 1:-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cubes", type=int, default=8, help="of 32 cells a side")
    parser.add_argument("--picture", type=Path, help="save the plan's picture as a .svg file")
    options = parser.parse_args()
    if not 1 <= options.cubes <= 4096:
        parser.error("--cubes must be from 1 to 4096")

    plan = clcoop.plan_ring(lower_neighbours(BLOCKS), batch=BATCH)
    if options.picture:
        options.picture.write_text(plan.picture(), encoding="utf-8")
    queue = clcoop.default_queue()
    u, f = np.random.default_rng(0).random((2, options.cubes, *[2 * BLOCKS] * 3), np.float32)
    swept = cla.to_device(queue, u)
    group = sweep(queue, plan, swept, cla.to_device(queue, f))
    print(f"{len(plan.counts)} steps and {plan.slots} slots, in groups of {group}")
    if not np.array_equal(swept.get(), serial_sweep(u, f)):
        raise SystemExit("the result differs from a serial sweep's")
    print("A serial sweep agrees")


if __name__ == "__main__":
    matrices.run(main)
