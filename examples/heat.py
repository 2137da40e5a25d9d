"""Heat flows from a hot wall to a cold one, through a plate with inserts that conduct badly."""

import argparse
import sys
from pathlib import Path
from typing import Any

import matrices
import numpy as np
import pyopencl.array as cla
from matplotlib.figure import Figure

import clcoop

FRAMES = 4


@clcoop.stencil(boundary=("symmetric", "fixed"))  # insulated above and below
def conduct(u: Any, k: Any) -> Any:
    down = (u[1, 0] - u) * np.minimum(k[1, 0], k)  # the flow through a cell's faces
    right = (u[0, 1] - u) * np.minimum(k[0, 1], k)
    return u + (down - down[-1, 0]) + (right - right[0, -1])


def plate(side: int) -> tuple[np.ndarray, np.ndarray]:
    """The first temperatures, and each cell's conductivity. Up to 1/4 is stable."""
    y, x = (np.indices((side, side)) + 0.5) / side
    inserts = ((0.3, 0.3, 0.14), (0.7, 0.42, 0.18), (0.4, 0.72, 0.12))
    is_insert = np.any([np.hypot(y - row, x - column) < r for row, column, r in inserts], axis=0)
    u = np.zeros((side, side), np.float32)
    u[:, 0] = 100
    return u, np.where(is_insert, 0.002, 0.24).astype(np.float32)


def draw(frames: dict[int, np.ndarray], k: np.ndarray, file: Path) -> None:
    figure = Figure((3 * len(frames) + 1, 3.2), layout="constrained")
    for axes, (step, u) in zip(figure.subplots(1, len(frames)), frames.items(), strict=True):
        image = axes.imshow(u, cmap="inferno", vmin=0, vmax=100)
        axes.contour(k, [0.1], colors="white", linewidths=0.6)
        axes.set(title=f"Step {step:,}", xticks=[], yticks=[])
    figure.colorbar(image, ax=figure.axes, label="Temperature")
    figure.savefig(file, dpi=70)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--side", type=int, default=256, help="in cells; the steps are twice its square"
    )
    parser.add_argument("--picture", type=Path, default=Path("heat.png"))
    options = parser.parse_args()
    if not 16 <= options.side <= 4096:
        parser.error("--side must be from 16 to 4096")

    queue = clcoop.default_queue()
    start, k = plate(options.side)
    u, conductivity = cla.to_device(queue, start), cla.to_device(queue, k)
    frames, done = {}, 0
    for frame in reversed(range(FRAMES)):
        step = 2 * options.side**2 // 4**frame
        u = conduct(u, conductivity, steps=step - done, progress=sys.stderr.isatty())
        frames[step], done = u.get(), step
        print(f"step {step}: mean temperature {frames[step].mean():.2f}")
    draw(frames, k, options.picture)
    print(f"saved {options.picture}")


if __name__ == "__main__":
    matrices.run(main)
