"""Draws the Mandelbrot set with smooth edges, and estimates its area.

One kernel marks the few pixels on the edge. The next works on that sparse array directly: each
group closes up its share of the marks in local memory, so that all its work-items have work.
"""

import argparse
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

import clcoop

SPAN = 2.5
SHARE = 8192
LARGEST_SIDE = 16384


def draw(queue: cl.CommandQueue, side: int) -> tuple[cla.Array, cla.Array]:
    """The part of each pixel that the set covers, and which pixels are on its edge."""
    source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
    defines = {"SPAN": np.float32(SPAN), "STEPS": 1000, "SHARE": SHARE}
    program = clcoop.build(queue, source, defines=defines)
    inside, is_edge = (cla.empty(queue, (side, side), np.uint8) for _ in range(2))
    cover = cla.empty(queue, (side, side), np.float32)

    program.sample_centres(queue, (side * side,), None, side, inside, cover)
    program.mark_edges(queue, (side * side,), None, side, inside, is_edge)
    groups = -(-side * side // SHARE)  # any number would do, and one for each share is fastest
    group_size = min(128, queue.device.max_work_group_size)
    program.refine_edges(queue, (groups * group_size,), (group_size,), side, is_edge, cover)
    return cover, is_edge


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=1024, help="in pixels")
    parser.add_argument("--out", type=Path, help="save the picture as a .npy file")
    options = parser.parse_args()
    if not 1 <= options.side <= LARGEST_SIDE:
        parser.error(f"--side must be from 1 to {LARGEST_SIDE}")

    try:
        cover, is_edge = draw(clcoop.default_queue(), options.side)
        area = clcoop.reduce(cover).get() * (SPAN / options.side) ** 2
        print(
            f"area {area:.3f}, with {clcoop.reduce(is_edge).get()} of {cover.size} pixels refined"
        )
        if options.out:
            np.save(options.out, cover.get())
    except (clcoop.Error, OSError) as error:
        raise SystemExit(f"mandelbrot: {error}") from None


if __name__ == "__main__":
    main()
