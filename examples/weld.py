"""Weld a triangle soup: give equal corners one vertex, and each face its vertices' numbers.

The soup is a torus, whose triangles each have their own three corners.
"""

import argparse
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import cltypes

import clcoop

Floats = npt.NDArray[np.float32]


def weld(queue: cl.CommandQueue, soup: Floats) -> tuple[Floats, npt.NDArray[np.int32]]:
    """From corners of shape (triangles, 3, 3), make vertices and faces that index those."""
    program = clcoop.build(queue, Path(__file__).with_suffix(".cl").read_text(encoding="utf-8"))
    corners = cla.to_device(queue, np.ascontiguousarray(soup).ravel())
    faces = cla.empty(queue, soup.shape[:2], np.int32)
    # A closed surface has about half as many vertices as triangles. If there are more, it grows.
    vertices = clcoop.HashSet(queue, cltypes.float3, len(soup) // 2, numbered=True)
    clcoop.collect(program.add_corners, queue, faces.size, None, corners, vertices)
    program.number_corners(queue, faces.size, None, corners, vertices, faces)
    return vertices.get().view(np.float32).reshape(-1, 4)[:, :3], faces.get()


def torus(side: int) -> Floats:
    """Two triangles for each of `side` by `side` cells."""
    around, across = np.meshgrid(*[np.arange(side) * 2 * np.pi / side] * 2)
    radius = 3 + np.cos(across)
    points = np.stack([radius * np.cos(around), radius * np.sin(around), np.sin(across)], -1)
    a, b, c, d = (np.roll(points, shift, (0, 1)) for shift in [(0, 0), (1, 0), (1, 1), (0, 1)])
    return np.stack([a, b, c, a, c, d], 2).reshape(-1, 3, 3).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=500, help="cells each way; default 500")
    if (side := parser.parse_args().side) < 3:
        parser.error("--side must be at least 3")

    soup = torus(side)
    vertices, faces = weld(clcoop.default_queue(), soup)
    print(f"{faces.size} corners became {len(vertices)} vertices")
    if len(vertices) != side**2 or not np.array_equal(vertices[faces], soup):
        raise SystemExit("they do not give the torus back")
    print("they give the torus back")


if __name__ == "__main__":
    main()
