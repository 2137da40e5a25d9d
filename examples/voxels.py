"""Reduces point clouds to one centroid for each voxel, and drops voxels with few neighbours.

A cloud is a .npy array, or text with no header. Its first three columns are x, y and z. Commas
separate them in a .csv file, and spaces or tabs in any other.
"""

import argparse
import functools
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import track

import clcoop

SOURCE = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")


@functools.cache
def program() -> clcoop.Program:
    return clcoop.build(clcoop.default_queue(), SOURCE)


@clcoop.fuse
def key_of(points: Any, size: float) -> Any:
    x, y, z = (np.floor(each / size).astype(np.int64) + 1 for each in points.T)
    return x << 42 | y << 21 | z


def downsample(cloud: np.ndarray, size: float, least: int) -> Any:
    """The cloud's coordinates are float32, from 0 to 2^20 times `size`."""
    queue, points = clcoop.default_queue(), clcoop.asarray(cloud)
    keys, owners, counts = clcoop.unique(
        key_of(points, size), return_inverse=True, return_counts=True
    )
    keys, counts = keys.array(), counts.array()  # this waits, for their count
    count, work_items = len(keys), len(keys) + -len(keys) % 256  # a prime allows no groups
    centroids = clcoop.scatter_reduce(owners, points, size=count)
    program().finish(queue, work_items, None, keys, count, least, counts, centroids)
    return clcoop.select(centroids, counts, axis=0).get()


def downsample_with_numpy(points: np.ndarray, size: float, least: int) -> Any:
    keys = key_of.__wrapped__(points, size)
    keys, owners, counts = np.unique(keys, return_inverse=True, return_counts=True)
    centroids = np.stack([np.bincount(owners, each) / counts for each in points.T], axis=1)
    columns = [keys + (x << 42) + (y << 21) for x in (-1, 0, 1) for y in (-1, 0, 1)]
    found = sum(keys.searchsorted(each + 2) - keys.searchsorted(each - 1) for each in columns)
    return centroids[found - 1 >= least]


def terrain(count: int) -> np.ndarray:
    """A scan of hills, with about ten points in a voxel of size 1. One point in 100 is a stray."""
    random, side = np.random.default_rng(0), (count / 14) ** 0.5
    x, y = random.random((2, count)) * side
    z = 10 + 4 * np.sin(x / 7) * np.cos(y / 9) + random.normal(0, 0.05, count)
    z[::100] = random.random(len(z[::100])) * 40
    return np.stack([x, y, z], axis=1).astype(np.float32)


def read_cloud(file: Path) -> np.ndarray:
    kind = file.suffix.lower()
    comma = "," if kind == ".csv" else None
    try:
        with warnings.catch_warnings(action="error"):  # such as that there are no rows
            if kind == ".npy":
                rows = np.load(file).astype(float)
            else:
                rows = np.loadtxt(file, float, "# ", comma, ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError, TypeError, EOFError, Warning) as error:
        raise ValueError(f"cannot read {file} as plain numbers (see --help): {error}") from None
    if rows.ndim != 2 or not len(rows) or rows.shape[1] < 3 or not np.isfinite(rows[:, :3]).all():
        raise ValueError(f"{file} must have rows that begin with three finite numbers")
    return np.asarray(rows[:, :3])


def draw(cloud: np.ndarray, centroids: np.ndarray, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 4.5), layout="constrained")
    panels = figure.subplots(1, 2, subplot_kw={"projection": "3d"})
    low, high = np.quantile(cloud[:, 2], [0.01, 0.99])
    for axes, points, name in zip(panels, (cloud, centroids), ("points", "centroids"), strict=True):
        shown = points[:: len(points) // 50_000 + 1].T
        axes.scatter(*shown, c=shown[2], s=2, lw=0, vmin=low, vmax=high)
        axes.set(title=f"{len(points):,} {name}", zlim=panels[0].get_zlim())
    figure.savefig(file, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", type=Path, nargs="*", help="of one scene; by default, made-up hills"
    )
    parser.add_argument("--size", type=float, default=1, help="the side of a voxel")
    parser.add_argument(
        "--least", type=int, default=4, help="of 26 neighbours, for a voxel to stay"
    )
    parser.add_argument("--out", type=Path, help="a .npy file for the centroids")
    parser.add_argument("--picture", type=Path, default=Path("voxels.png"), help="to save")
    options = parser.parse_args()
    if not (1e-20 < options.size < 1e20 and 0 <= options.least <= 26):
        parser.error("--size must be from 1e-20 to 1e20, and --least from 0 to 26")

    files = options.files or [None]
    bar = track(files, "Reading") if sys.stdout.isatty() else files
    cloud = np.concatenate([read_cloud(file) if file else terrain(10**5) for file in bar])
    corner = np.floor(cloud.min(0) / options.size) * options.size  # float32 is too coarse for a map
    points = np.maximum(cloud - corner, 0)
    if not points.max() < 2**20 * options.size:
        raise ValueError("the cloud spans more than 2^20 voxels: give a larger --size")
    job = points.astype(np.float32), options.size, options.least
    ours, expected = downsample(*job), downsample_with_numpy(*job)
    if ours.shape != expected.shape or not np.allclose(ours, expected, 1e-5, 0):
        raise SystemExit("NumPy disagrees")
    print(f"{len(cloud):,} points give {len(ours):,} centroids, and NumPy agrees")
    if options.out:
        np.save(options.out, ours + corner)
    draw(cloud, ours + corner, options.picture)


if __name__ == "__main__":
    try:
        main()
    except (clcoop.Error, ValueError, OSError) as error:
        sys.exit(str(error))
