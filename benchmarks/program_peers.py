"""The three whole programs in CuPy. Each has a raw kernel where the example has a kernel, unless
cupyx has the function. Each takes NumPy's or CuPy's arrays, and gives NumPy's."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
from cupyx.scipy import ndimage
from report import example


@functools.cache
def kernel(name: str) -> Any:
    constants = {
        name: getattr(example("particles"), name) for name in ("STIFFNESS", "DRAG", "TIME_STEP")
    }
    options = tuple(f"-D{name}={float(value)}f" for name, value in constants.items())
    source = Path(__file__).with_suffix(".cu").read_text(encoding="utf-8")
    return cp.RawModule(code=source, options=options).get_function(name)


def launch(name: str, first: Any, count: int, *others: Any) -> None:
    others = tuple(np.int32(each) if isinstance(each, int) else each for each in others)
    kernel(name)((count // 256 + 1,), (256,), (first, np.int32(count), *others))


def simulate(start: Any, inflow: Any, width: int, steps: Iterable[int]) -> Any:
    """As complex128, a particle moves in one access."""
    length = 3 * width
    particles, batches = (cp.asarray(each).view(np.complex128)[..., 0] for each in (start, inflow))
    all_cells = cp.arange(length * width + 1, dtype=np.int32)
    for step in steps:
        particles = cp.concatenate([particles, batches[step % len(batches)]])
        count = len(particles)
        cells, stays = cp.empty(count, np.int32), cp.empty(count, bool)
        launch("find_cells", particles, count, length, width, cells)
        order = cp.argsort(cells)
        starts = cp.searchsorted(cells.take(order), all_cells)
        launch("advance", particles.take(order), count, starts, length, width, particles, stays)
        particles = particles[stays]
    return particles.get().view(np.float32).reshape(-1, 4)


def measure(pixels: Any, sigma: float, share: float, k: int) -> Any:
    image = cp.asarray(pixels)
    smooth = ndimage.gaussian_filter(image, sigma)
    labels, count = ndimage.label(smooth > cp.quantile(smooth, share))
    sums, peaks = cp.zeros((count, 3), np.int64), cp.zeros(count, np.float32)
    launch("measure", image, image.size, labels, image.shape[1], sums, peaks)
    regions = cp.argsort(-peaks)[:k]
    area, rows, columns = sums.take(regions, axis=0).get().T
    return np.array(
        [regions.get() + 1, area, rows / area, columns / area, peaks.take(regions).get()]
    ).T


def downsample(cloud: Any, size: float, least: int) -> Any:
    points = cp.asarray(cloud)
    keys = cp.empty(len(points), np.int64)
    launch("find_voxels", points, len(points), np.float32(size), keys)
    keys, owners = cp.unique(keys, return_inverse=True)
    count = len(keys)
    sums = cp.zeros((count, 4))
    centroids, stays = cp.empty((count, 3), np.float32), cp.empty(count, bool)
    launch("add_points", points, len(points), owners, sums)
    launch("finish_voxels", keys, count, sums, least, centroids, stays)
    return centroids[stays].get()
