"""Weak scaling of stencils over MPI: each rank keeps one core and a part of one size.

It starts Open MPI's mpiexec itself, for 2, 4 and 8 ranks, as far as there are cores.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl.array as cla
from report import print_device, print_heading, print_row

import clcoop
from clcoop.measure.contests.algorithms import flat_heat, solid_heat
from clcoop.runtime.device import paths

_ROUNDS = 5


def shapes_for(power: int) -> dict[str, tuple[Any, tuple[int, ...]]]:
    """Each rank's part has 2 to the `power` cells."""
    side = 2 ** (power // 3)
    return {
        "2D 5-point": (flat_heat, (2 ** -(-power // 2), 2 ** (power // 2))),
        "3D 7-point": (solid_heat, (2**power // side**2, side, side)),
    }


def part_of(rank: int, shape: tuple[int, ...]) -> npt.NDArray[np.float32]:
    return np.random.default_rng(rank).random(shape, np.float32)


def measure(function: Any, shape: tuple[int, ...], steps: int, comm: Any) -> dict[str, float]:
    """The slowest rank's median seconds, for the ways in turn."""
    parts = clcoop.Partition((comm.size * shape[0], *shape[1:]))
    stencil, u = clcoop.stencil(function), cla.to_device(parts.queue, part_of(comm.rank, shape))

    def seconds(call: Callable[[], object]) -> float:
        comm.Barrier()
        start = time.perf_counter()
        call()
        parts.queue.finish()
        own = time.perf_counter() - start
        request = comm.Ibarrier()
        while not request.Test():  # a rank that spins would slow one that shares its core
            time.sleep(0.001)
        return float(max(comm.allgather(own)))

    ways = {
        "one rank": lambda: stencil(u, steps=steps, partition=False) if comm.rank == 0 else None,
        "apart": lambda: stencil(u, steps=steps, partition=False),
        "together": lambda: stencil(u, steps=steps, partition=parts),
    }
    rounds = [[seconds(way) for way in ways.values()] for _ in range(1 + _ROUNDS)][1:]
    check(stencil, stencil(u, steps=steps, partition=parts), steps, comm)
    times = dict(zip(ways, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    return {**times, "depth": stencil.depth_for(u, steps=steps)}


def check(stencil: clcoop.Stencil, result: cla.Array, steps: int, comm: Any) -> None:
    """Against one device, on this rank's part and all that can reach it."""
    shape, rank = result.shape, comm.rank
    below = [part_of(rank - 1, shape)[-steps:]] if rank > 0 else []
    above = [part_of(rank + 1, shape)[:steps]] if rank + 1 < comm.size else []
    window = np.concatenate([*below, part_of(rank, shape), *above])
    expected = stencil(window, steps=steps, queue=result.queue).get()[steps * len(below) :]
    if not np.array_equal(result.get(), expected[: shape[0]]):
        raise RuntimeError("the result differs from that of one device")


def on_each_rank(power: int, steps: int) -> None:
    from mpi4py import MPI

    cases = shapes_for(power).items()
    found = {name: measure(*case, steps, MPI.COMM_WORLD) for name, case in cases}
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--power", type=int, default=25, help="of two: the cells of each rank")
    parser.add_argument("--steps", type=int, default=48)
    parser.add_argument("--ranks", type=int, nargs="+", help="default: 2, 4 and 8, if they fit")
    parser.add_argument("--binding", default="--bind-to core", help="options for mpiexec")
    parser.add_argument("--is-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    shapes = shapes_for(options.power)
    if options.steps > min(shape[0] for _, shape in shapes.values()):
        parser.error("the check needs parts that are at least as long as --steps")
    if options.is_rank:
        return on_each_rank(options.power, options.steps)

    os.environ.setdefault("HWLOC_COMPONENTS", "-opencl")  # see docs/mpi.md
    print_device(clcoop.default_queue())
    print("10^9 cell steps a second for each rank. Scaling is the last over that of one rank.\n")
    print_heading("Stencil", "Part", "Depth", "Ranks", "One rank", "Apart", "Together", "Scaling")
    for ranks in options.ranks or [n for n in (2, 4, 8) if n <= paths.usable_cores()]:
        command = ["mpiexec", "-n", str(ranks), *options.binding.split(), sys.executable]
        command += [*sys.argv, "--is-rank"]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        for name, found in json.loads(output.splitlines()[-1]).items():
            work = 2**options.power * options.steps / 1e9
            rates = (f"{work / found[way]:.2f}" for way in ("one rank", "apart", "together"))
            part, scaling = (
                " x ".join(map(str, shapes[name][1])),
                found["one rank"] / found["together"],
            )
            print_row(name, part, found["depth"], ranks, *rates, f"{scaling:.0%}")


if __name__ == "__main__":
    main()
