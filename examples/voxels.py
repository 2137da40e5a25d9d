"""Reduces point clouds to one centroid for each voxel, and drops voxels with few neighbours."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

import clcoop

SOURCE = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")


@functools.cache
def program() -> clcoop.Program:
    return clcoop.build(clcoop.default_queue(), SOURCE)


@clcoop.fuse
def key_of(points: Any, size: float) -> Any:
    x, y, z = (np.floor(each / size).astype(np.int64) + 2**20 for each in points.T)
    return x << 42 | y << 21 | z


def downsample(cloud: np.ndarray, size: float, least: int) -> np.ndarray:
    queue, points = clcoop.default_queue(), clcoop.asarray(cloud)
    keys, owners, counts = clcoop.unique(
        key_of(points, size), return_inverse=True, return_counts=True
    )
    keys = keys.array()
    count = len(keys)
    centroids, stays = (
        clcoop.scatter_reduce(owners, points, size=count),
        clcoop.empty(count, np.uint8),
    )
    program().finish(queue, count, None, keys, count, counts.array(), least, centroids, stays)
    return clcoop.select(centroids, stays, axis=0).get()


def downsample_with_numpy(points: np.ndarray, size: float, least: int) -> np.ndarray:
    keys, owners, counts = np.unique(
        key_of.__wrapped__(points, size), return_inverse=True, return_counts=True
    )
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
