"""Times the three whole programs from NumPy's arrays to NumPy's, beside CuPy or NumPy and SciPy.

On a GPU the peer is CuPy, if it is installed. Making the input and drawing are not timed.
"""

import argparse
import functools
import importlib
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from report import checked_seconds, example, held_bytes, print_device, print_heading, print_row

import clcoop
from clcoop.measure.contest import Contender
from clcoop.runtime.device import paths

particles, regions, voxels = map(example, ("particles", "regions", "voxels"))
_NEW_SIZES = 11


class Job(NamedTuple):
    arguments: tuple[Any, ...]
    ours: Callable[..., Any]
    numpy: Callable[..., Any]
    cupy: str  # the function's name in program_peers.py
    is_right: Callable[[Callable[..., Any]], bool]


def simulate_with_scipy(start: Any, inflow: Any, width: int, steps: range) -> Any:
    for step in steps:
        start = particles.step_with_scipy(start, inflow[step % len(inflow)], width)
    return start


def particle_job(size: int, steps: int, crowding: int = 1) -> Job:
    """Rounding errors grow with each step, so one is checked in full, and the last by its means."""
    start, inflow, width = particles.channel(size)
    start[:, 0] /= crowding
    first = simulate_with_scipy(start, inflow, width, range(1))

    @functools.cache  # and not made ahead, which would also make the plans for this size
    def last() -> Any:
        return particles.simulate(start, inflow, width, range(steps))

    def is_right(simulate: Callable[..., Any]) -> bool:
        one, many = (simulate(start, inflow, width, range(each)) for each in (1, steps))
        is_alike = np.allclose(many.mean(0, float), last().mean(0, float), 0.05, 0.1)
        return is_alike and one.shape == first.shape and np.allclose(one, first, 1e-5, 1e-3)

    arguments = start, inflow, width, range(steps)
    return Job(arguments, particles.simulate, simulate_with_scipy, "simulate", is_right)


def measure_with_scipy(image: Any, sigma: float, share: float, k: int) -> Any:
    from scipy import ndimage

    return regions.measure_with_scipy(image, ndimage.gaussian_filter(image, sigma), share, k)[0]


def image_job(size: int, share: float) -> Job:
    """Each blur rounds in its own way, which moves a few pixels across the threshold."""
    arguments = regions.stars(round(size**0.5)), 2.0, share, 10
    expected = measure_with_scipy(*arguments)

    def is_right(measure: Callable[..., Any]) -> bool:
        return bool(np.allclose(measure(*arguments)[:, 1:], expected[:, 1:], 0.01))

    def measure(*given: Any) -> Any:
        return regions.measure(*given)[0]

    return Job(arguments, measure, measure_with_scipy, "measure", is_right)


def voxel_job(size: int, side: float, least: int) -> Job:
    arguments = voxels.terrain(size), side, least
    expected = voxels.downsample_with_numpy(*arguments)

    def is_right(downsample: Callable[..., Any]) -> bool:
        found = downsample(*arguments)
        return found.shape == expected.shape and np.allclose(found, expected, 1e-5, 0)

    return Job(arguments, voxels.downsample, voxels.downsample_with_numpy, "downsample", is_right)


USUAL: dict[str, Callable[[int, int], Job]] = {
    "Particles": particle_job,
    "Image": lambda size, _: image_job(size, 0.9),
    "Voxels": lambda size, _: voxel_job(size, 1.0, 4),
}
HARD: dict[str, Callable[[int, int], Job]] = {
    "Particles, four times as dense": lambda size, steps: particle_job(size, steps, 4),
    "Image, one region of 90%": lambda size, _: image_job(size, 0.1),
    "Voxels, about one point in each": lambda size, _: voxel_job(size, 0.125, 1),
}


def contender(name: str, job: Job, function: Callable[..., Any]) -> Contender:
    return Contender(name, lambda: function(*job.arguments), lambda: job.is_right(function))


def peer_name() -> str:
    has_cupy = not paths.is_cpu(clcoop.default_queue().device) and importlib.util.find_spec("cupy")
    return "CuPy" if has_cupy else "NumPy and SciPy"


def peer_of(job: Job) -> Any:
    if peer_name() == "CuPy":
        return getattr(importlib.import_module("program_peers"), job.cupy)
    return job.numpy


def compare(jobs: dict[str, Callable[[int, int], Job]], sizes: list[int], steps: int) -> None:
    queue, peer = clcoop.default_queue(), peer_name()
    print_heading("Program", "Items", "clcoop, ms", f"{peer}, ms", "Ratio", "clcoop's memory, MB")
    for name, make in jobs.items():
        for size in sizes:
            job = make(size, steps)
            clcoop.free_held()
            job.ours(*job.arguments)
            megabytes = held_bytes(queue) / 1e6
            theirs = contender(peer, job, peer_of(job))
            own, other = checked_seconds([contender("clcoop", job, job.ours), theirs], budget=1)
            times = (f"{each * 1e3:.{2 if each < 0.1 else 0}f}" for each in (own, other))
            print_row(name, f"{size:,}", *times, f"{other / own:.2f}", f"{megabytes:.1f}")


def new_sizes(size: int, steps: int) -> None:
    """Each input is a little larger than the last, so each call makes a plan."""
    print_heading("Program", "Items", "clcoop, ms", f"{peer_name()}, ms", "Ratio")
    for name, make in USUAL.items():
        times = []
        for more in range(1, _NEW_SIZES + 1):
            job = make((round(size**0.5) + more) ** 2, steps)
            for function in (job.ours, peer_of(job)):
                start = time.perf_counter()
                function(*job.arguments)
                times.append(1e3 * (time.perf_counter() - start))
                if not job.is_right(function):
                    raise SystemExit(f"{name} gave a wrong result")
        own, other = np.median(times[::2]), np.median(times[1::2])
        print_row(
            f"{name}, a new size", f"{size:,}", f"{own:.2f}", f"{other:.2f}", f"{other / own:.2f}"
        )


FIRST_CALLS = {
    "particles": ("channel(10**4)", "simulate(*given, range(1))"),
    "regions": ("np.random.default_rng(0).random((100, 100), 'f4')", "measure(given, 2, 0.9, 10)"),
    "voxels": ("terrain(10**4)", "downsample(given, 1.0, 4)"),
}
CACHES = "CLCOOP_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR", "XDG_CACHE_HOME"


def first_results() -> None:
    """From the start of Python to its exit, with empty caches and then with those that it left."""
    print_heading("Program", "First process, s", "Second process, s")
    for name, (given, call) in FIRST_CALLS.items():
        command = [sys.executable, "-c", f"from {name} import *; given = {given}; {call}"]
        with tempfile.TemporaryDirectory() as folder:
            environment, times = os.environ | dict.fromkeys(CACHES, folder), []
            for _ in range(2):
                start = time.perf_counter()
                subprocess.run(
                    command, check=True, cwd=Path(voxels.__file__).parent, env=environment
                )
                times.append(f"{time.perf_counter() - start:.2f}")
        print_row(name, *times)


def main() -> None:
    tables = "usual", "hard", "new", "first"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--sizes", type=int, nargs="+", help="by default, powers of ten")
    parser.add_argument("--steps", type=int, help="of the particles: 100 on a GPU, 5 on a CPU")
    options, queue = parser.parse_args(), clcoop.default_queue()
    is_cpu = paths.is_cpu(queue.device)
    sizes = options.sizes or ([10**5, 10**6] if is_cpu else [10**4, 10**6, 10**7])
    steps = options.steps or (5 if is_cpu else 100)
    print_device(queue)
    for table in options.tables:
        if table == "first":
            first_results()
        elif table == "new":
            new_sizes(sizes[0], steps)
        else:
            compare(*((USUAL, sizes) if table == "usual" else (HARD, sizes[-1:])), steps)
        print()


if __name__ == "__main__":
    main()
