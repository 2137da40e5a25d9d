"""Blurs an image through tiles with a halo, and checks the result against SciPy."""

import argparse
from pathlib import Path

import matrices
import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla
import scipy.ndimage

import clcoop

Image = npt.NDArray[np.float32]
WIDTH, HEIGHT = 64, 32  # of a tile
LARGEST_RADIUS = 8
SCIPY_MODES = {
    "constant": "constant",
    "edge": "nearest",
    "periodic": "wrap",
    "reflect": "mirror",
    "symmetric": "reflect",
}


def bell(radius: int) -> Image:
    line = np.exp(-2 * np.linspace(-1, 1, 2 * radius + 1) ** 2)
    return np.array(np.outer(line, line) / line.sum() ** 2, np.float32)


class Filter:
    """For square weights with an odd side, and images in C order."""

    def __init__(self, queue: cl.CommandQueue, weights: Image, boundary: str) -> None:
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        sizes = {"WIDTH": WIDTH, "HEIGHT": HEIGHT, "RADIUS": len(weights) // 2}
        rule = f"COOP_BOUNDARY_{boundary.upper()}"
        self.program = clcoop.build(queue, source, defines={**sizes, "BOUNDARY": rule})
        self.queue, self.weights = queue, cla.to_device(queue, weights)
        is_cpu = queue.device.type == cl.device_type.CPU
        self.group = 1 if is_cpu else min(256, queue.device.max_work_group_size)

    def __call__(self, image: cla.Array, out: cla.Array) -> cl.Event:
        height, width = image.shape
        size, group = (-(-width // WIDTH) * self.group, -(-height // HEIGHT)), (self.group, 1)
        return self.program.filter(self.queue, size, group, image, width, height, self.weights, out)


def read_image(file: Path) -> Image:
    array = matrices.read_array(file)
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise ValueError(f"{file} must hold a 2D array of real numbers, with at least one")
    if not (abs(array.astype(float)) < 1e30).all():
        raise ValueError(f"{file} must hold finite numbers below 1e30")
    return np.ascontiguousarray(array, np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE.npy", help="by default, noise")
    parser.add_argument("--radius", type=int, default=2, choices=range(1, LARGEST_RADIUS + 1))
    parser.add_argument("--boundary", default="edge", choices=SCIPY_MODES)
    parser.add_argument("--out", type=Path, help="save the result as a .npy file")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    image = read_image(options.file) if options.file else random.random((1080, 1920), np.float32)

    queue, weights = clcoop.default_queue(), bell(options.radius)
    out = cla.empty(queue, image.shape, np.float32)
    Filter(queue, weights, options.boundary)(cla.to_device(queue, image), out)
    blurred = out.get()
    expected = scipy.ndimage.correlate(image, weights, mode=SCIPY_MODES[options.boundary])
    if not np.allclose(blurred, expected, rtol=0, atol=1e-5 * abs(image).max()):
        raise SystemExit("the result differs from SciPy's")
    print(f"{image.shape[1]} x {image.shape[0]} pixels, radius {options.radius}: SciPy agrees")
    if options.out:
        np.save(options.out, blurred)


if __name__ == "__main__":
    matrices.run(main)
