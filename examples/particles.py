"""Particles are born, push each other apart and die, with no wait on the host in a step.

They live in three Lists, and their neighbours in a Ragged. NumPy then repeats the run.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import cltypes

import clcoop

RADIUS = 0.05
LONGEST_LIFE = 20  # in steps
Births = tuple[npt.NDArray[Any], ...]  # lives, positions and velocities, with a row for each step


class Particles:
    def __init__(self, queue: cl.CommandQueue, capacity: int) -> None:
        self.queue = queue
        self.lists = tuple(
            clcoop.List(queue, dtype, capacity)
            for dtype in (np.int32, cltypes.float2, cltypes.float2)
        )
        pairs = int(np.pi * RADIUS**2 * capacity**2) + capacity  # in an even crowd
        self.neighbours = clcoop.Ragged(queue, np.int32, rows=capacity, capacity=pairs)
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        self.program = clcoop.build(queue, source)

    def step(self, newborn: list[cla.Array]) -> None:
        """If anything overflows, the lists fail, and their next read says what was needed."""
        queue, program, (lives, positions, velocities) = self.queue, self.program, self.lists
        for own, new in zip(self.lists, newborn, strict=True):
            clcoop.append(own, new)
        self.neighbours.clear()
        program.find_neighbours(queue, positions, None, positions, RADIUS, self.neighbours)
        offsets, others = self.neighbours.lists()
        program.accelerate(queue, positions, None, positions, RADIUS, offsets, others, velocities)
        program.move(queue, positions, None, velocities, positions, lives)
        clcoop.select(self.lists, "x0 > 0", out=self.lists)


def on_device(births: Births) -> npt.NDArray[np.float32]:
    """The positions of those that are left."""
    queue, (steps, count) = clcoop.default_queue(), births[0].shape
    particles = Particles(queue, count * LONGEST_LIFE)
    arrays = [
        cla.to_device(queue, each.view(own.dtype).reshape(steps, count))
        for own, each in zip(particles.lists, births, strict=True)
    ]
    for step in range(steps):
        particles.step([each[step] for each in arrays])
    return particles.lists[1].get().view(np.float32).reshape(-1, 2)


def with_numpy(births: Births) -> npt.NDArray[np.float32]:
    state = [each[0, :0] for each in births]
    for newborn in zip(*births, strict=True):
        lives, positions, velocities = map(np.concatenate, zip(state, newborn, strict=True))
        away = positions[:, None] - positions
        strength = np.maximum(1 - np.linalg.norm(away, axis=2, keepdims=True) / RADIUS, 0)
        velocities = (velocities + (away * strength).sum(axis=1) / 8) / 2
        positions, lives = np.clip(positions + velocities, 0, 1), lives - 1
        state = [each[lives > 0] for each in (lives, positions, velocities)]
    return state[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--births", type=int, default=100, help="in each step")
    parser.add_argument("--steps", type=int, default=50)
    options = parser.parse_args()
    if not (1 <= options.births <= 500 and 1 <= options.steps <= 10_000):
        parser.error("--births must be from 1 to 500, and --steps from 1 to 10,000")
    random, shape = np.random.default_rng(0), (options.steps, options.births)
    births = (
        random.integers(1, LONGEST_LIFE + 1, shape, np.int32),
        random.random((*shape, 2), np.float32),
        (random.random((*shape, 2), np.float32) - 0.5) * RADIUS,
    )
    found, expected = on_device(births), with_numpy(births)
    print(f"{len(found)} particles are left after {options.steps} steps")
    if found.shape != expected.shape or not np.allclose(found, expected, atol=1e-4):
        raise SystemExit("NumPy disagrees")
    print("NumPy agrees")


if __name__ == "__main__":
    main()
