"""Soft spheres stream through a channel and round a pillar, with no wait on the host in a step.

They enter on the left and leave on the right. SciPy then checks one more step.
"""

import argparse
import functools
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pyopencl.cltypes import float4
from rich.progress import track

import clcoop

DENSITY, STIFFNESS, DRAG, TIME_STEP = 0.8, 50.0, 0.5, 0.05
SOURCE = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")


@functools.cache
def program() -> clcoop.Program:
    constants = {"STIFFNESS": STIFFNESS, "DRAG": DRAG, "TIME_STEP": TIME_STEP}
    defines = {name: np.float32(value) for name, value in constants.items()}
    return clcoop.build(clcoop.default_queue(), SOURCE, defines=defines)


@clcoop.fuse
def cell_of(particle: Any, length: int, width: int) -> Any:
    column = np.clip(particle.x.astype(np.int32), 0, length - 1)
    return column * width + np.clip(particle.y.astype(np.int32), 0, width - 1)


def simulate(start: np.ndarray, inflow: np.ndarray, width: int, steps: Iterable[int]) -> np.ndarray:
    """Rows of x, y and the velocity. Each step takes the next of `inflow`'s batches."""
    queue, length = clcoop.default_queue(), 3 * width
    particles = clcoop.List(queue, float4, capacity=len(start) + 8 * width + len(start) // 8)
    clcoop.append(particles, start.view(float4)[:, 0])
    batches = [clcoop.asarray(each.view(float4)[:, 0]) for each in inflow]
    for step in steps:
        clcoop.append(particles, batches[step % len(batches)])
        cells = cell_of(particles, length, width)
        starts, binned = clcoop.group_by(cells, particles, size=length * width)
        program().advance(queue, binned, None, binned, starts, (length, width), particles)
        clcoop.select(particles, "x.x < end", args={"end": np.float32(length)}, out=particles)
    return particles.get().view(np.float32).reshape(-1, 4)  # this raises any failure on the way


def step_with_scipy(particles: np.ndarray, batch: np.ndarray, width: int) -> Any:
    from scipy.spatial import KDTree

    def repulsion(away: np.ndarray, reach: float) -> Any:
        distance = np.maximum(np.hypot(*away.T), 1e-30)[:, None]
        return STIFFNESS * np.maximum(reach / distance - 1, 0) * away

    particles = np.concatenate([particles, batch])
    column, row = np.clip(particles[:, :2].astype(int), 0, [3 * width - 1, width - 1]).T
    place, velocity = np.hsplit(particles[np.argsort(column * width + row, kind="stable")], 2)
    one, other = KDTree(place, balanced_tree=False).query_pairs(1, output_type="ndarray").T
    force = repulsion(place - width / 2, width / 8) + DRAG * (np.array([1, 0], "f4") - velocity)
    force[:, 1] += STIFFNESS * (np.clip(place[:, 1], 0.5, width - 0.5) - place[:, 1])
    for axis, pushes in enumerate(repulsion(place[one] - place[other], 1).T):
        force[:, axis] += np.bincount(one, pushes, len(place))
        force[:, axis] -= np.bincount(other, pushes, len(place))
    velocity = velocity + TIME_STEP * force
    particles = np.hstack([place + TIME_STEP * velocity, velocity])
    return particles[particles[:, 0] < 3 * width]


def channel(count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """About `count` spheres, batches that keep up their density, and the channel's width."""
    random, width = np.random.default_rng(0), round((count / DENSITY / 3) ** 0.5)
    start = random.random((count, 4), np.float32) * np.array([3 * width, width, 0, 0], "f4")
    start = start[np.hypot(*(start[:, :2] - width / 2).T) > width / 8]
    inflow = random.random((20, int(DENSITY * width * TIME_STEP), 4), np.float32)
    inflow *= [TIME_STEP, width, 0, 0]
    start[:, 2] = inflow[..., 2] = 1
    return start, inflow, width


def draw(particles: np.ndarray, width: int, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 3.3), layout="constrained")
    axes = figure.add_subplot(aspect=1, xlim=(0, 3 * width), ylim=(0, width), xticks=[], yticks=[])
    x, y, speed = particles[:, 0], particles[:, 1], np.hypot(*particles.T[2:])
    dots = axes.scatter(x, y, (200 / width) ** 2, speed, lw=0, vmin=0, vmax=2)
    figure.colorbar(dots, label="Speed", shrink=0.9)
    figure.savefig(file, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="how many spheres, at the start")
    parser.add_argument("--steps", type=int, default=2000, help="how many steps to take")
    parser.add_argument("--picture", type=Path, default=Path("particles.png"), help="to save")
    options = parser.parse_args()
    if not (2000 <= options.count <= 10**8 and options.steps >= 0):
        parser.error("--count must be from 2,000 to 10^8, and --steps at least 0")

    start, inflow, width = channel(options.count)
    steps = range(options.steps)
    bar = track(steps, "Simulating") if sys.stdout.isatty() else steps
    particles = simulate(start, inflow, width, bar)
    print(f"{len(particles):,} spheres, with checksum {zlib.crc32(particles.tobytes()):08x}")
    ours = simulate(particles, inflow, width, [0])
    expected = step_with_scipy(particles, inflow[0], width)
    if ours.shape != expected.shape or not np.allclose(ours, expected, atol=1e-3):
        raise SystemExit("SciPy disagrees")
    print("SciPy agrees")
    draw(particles, width, options.picture)


if __name__ == "__main__":
    try:
        main()
    except (clcoop.Error, ValueError, OSError) as error:
        sys.exit(str(error))
