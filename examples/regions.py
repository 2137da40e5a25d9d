"""Finds the bright regions of images, and prints the brightest of each as CSV.

It smooths an image, keeps the pixels above a quantile, and measures those that share sides.
"""

import argparse
import csv
import functools
import sys
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

import clcoop

SOURCE = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")


@functools.cache
def program() -> clcoop.Program:
    return clcoop.build(clcoop.default_queue(), SOURCE)


@functools.cache
def gaussian(sigma: float, down: int, right: int) -> clcoop.Stencil:
    """A blur along one axis, which reaches four sigmas as SciPy's does."""
    offsets = range(-int(4 * sigma + 0.5), int(4 * sigma + 0.5) + 1)
    bell = np.exp(-0.5 * (np.array(offsets) / sigma) ** 2)
    taps = tuple(zip(offsets, (bell / bell.sum()).tolist(), strict=True))

    def blur(u: Any) -> Any:
        return sum(weight * u[offset * down, offset * right] for offset, weight in taps)

    return clcoop.stencil(boundary="symmetric")(blur)


def measure(pixels: np.ndarray, sigma: float, share: float, k: int) -> tuple[np.ndarray, Any, Any]:
    """Rows of label, area, centroid and peak; and on the device, labels and the smooth image."""
    queue, image = clcoop.default_queue(), clcoop.asarray(pixels)
    size, width = pixels.size, pixels.shape[1]
    smooth = gaussian(sigma, 0, 1)(gaussian(sigma, 1, 0)(image))
    threshold = clcoop.quantile(smooth, share)
    parents, labels = clcoop.empty(size, np.uint32), clcoop.empty(pixels.shape, np.int32)
    program().find_spans(queue, size, None, smooth, threshold, width, parents)
    program().join_spans(queue, size, None, parents, width)
    roots = clcoop.select(parents, "x == i", indices=True).array()  # this waits, for their count
    count = len(roots)
    sums, peaks = clcoop.zeros((count, 3), np.int64), clcoop.full(count, -np.inf, np.float32)
    program().measure(queue, size, None, image, parents, width, roots, count, labels, sums, peaks)
    brightest, regions = clcoop.top_k(peaks, k := min(k, count))
    table = clcoop.empty((k, 5), np.int64)
    program().tabulate(queue, k, None, regions, sums, brightest, table)
    label, area, rows, columns, bits = table.get().T
    peak = bits.astype(np.int32).view(np.float32)
    return np.array([label, area, rows / area, columns / area, peak]).T, labels, smooth


def measure_with_scipy(image: np.ndarray, smooth: np.ndarray, share: float, k: int) -> Any:
    from scipy import ndimage

    labels, count = ndimage.label(smooth > np.quantile(smooth, share))
    places = np.flatnonzero(labels)
    owners, peaks = labels.ravel()[places] - 1, np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, owners, image.ravel()[places])
    regions = np.argsort(-peaks, kind="stable")[:k]
    weights = None, *np.divmod(places, image.shape[1])
    area, rows, columns = (np.bincount(owners, each)[regions] for each in weights)
    return np.array([regions + 1, area, rows / area, columns / area, peaks[regions]]).T, labels


def stars(side: int) -> Any:
    from scipy import ndimage

    random = np.random.default_rng(0)
    points = (random.random((side, side)) < 0.002) * random.lognormal(8, 0.6, (side, side))
    return (ndimage.gaussian_filter(points, 2.5) + random.poisson(30, points.shape)).astype("f4")


def read_image(file: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    try:
        with Image.open(file) as opened:
            if opened.format != "MPO" and getattr(opened, "n_frames", 1) > 1:  # MPO has a preview
                raise ValueError("it has several pages: save each as a file")
            pixels = np.asarray(ImageOps.exif_transpose(opened).convert("F"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read {file}: {error}") from None
    if not (abs(pixels) < 1e30).all():
        raise ValueError(f"{file} has pixels that are NaN, or not below 1e30")
    return pixels


def draw(image: np.ndarray, labels: np.ndarray, table: np.ndarray, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 5), layout="constrained")
    left, right = figure.subplots(1, 2, subplot_kw={"xticks": [], "yticks": []})
    left.imshow(image, cmap="gray", vmax=np.quantile(image, 0.999))
    left.scatter(table[:, 3], table[:, 2], 250, facecolors="none", edgecolors="orange")
    right.imshow(np.ma.array(labels % 10, mask=labels == 0), cmap="tab10", interpolation="nearest")
    left.set_title(f"The {len(table)} brightest")
    right.set_title(f"{labels.max():,} regions")
    figure.savefig(file, dpi=80)


def main() -> None:
    from scipy import ndimage

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="by default, a made-up field of stars")
    parser.add_argument("--sigma", type=float, default=2, help="of the blur, in pixels")
    parser.add_argument("--quantile", type=float, default=0.9, help="of the pixels that are dark")
    parser.add_argument("-k", type=int, default=10, help="how many regions to print")
    parser.add_argument("--picture", type=Path, default=Path("regions.png"), help="of the last")
    options = parser.parse_args()
    if not (0 < options.sigma <= 4 and 0 <= options.quantile <= 1 and options.k >= 0):
        parser.error("--sigma must be above 0 and at most 4, --quantile from 0 to 1, and -k from 0")

    rows, bar = [["file", "label", "area", "row", "column", "peak"]], Console(stderr=True)
    files = options.files or [None]
    for file in track(files, "Measuring", console=bar) if bar.is_terminal else files:
        image = read_image(file) if file else stars(320)
        table, labels, smooth = measure(image, options.sigma, options.quantile, options.k)
        expected = measure_with_scipy(image, smooth.get(), options.quantile, options.k)
        error = abs(smooth.get() - ndimage.gaussian_filter(image, options.sigma)).max()
        is_same = all(map(np.array_equal, (table, labels.get()), expected))
        if error > 1e-5 * abs(image).max() or not is_same:
            raise SystemExit("SciPy disagrees")
        rows += [[str(file or "stars"), *(f"{each:.10g}" for each in row)] for row in table]
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
    draw(image, labels.get(), table, options.picture)


if __name__ == "__main__":
    try:
        main()
    except (clcoop.Error, ValueError, OSError) as error:
        sys.exit(str(error))
