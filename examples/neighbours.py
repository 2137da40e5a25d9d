"""List each point's neighbours within a radius, in one pass, and compare with SciPy's cKDTree.

The cloud is random, or an (n, 3) array in a .npy file. Points are rounded to float32.
"""

import argparse
import math
from pathlib import Path
from typing import Any

import matrices
import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla
import scipy.sparse
import scipy.spatial

import clcoop

Points = npt.NDArray[np.float32]
SEARCH = Path(__file__).with_name("neighbour_search.cl").read_text(encoding="utf-8")
ROUNDING = 1e-6  # float32 may decide either way about a pair that is this close to the radius
CELL_MARGIN = 1.001  # for the rounding of a place among several hundred cells
USUAL_NEIGHBOURS = 30
MOST_NEIGHBOURS = 2**29  # in all


@clcoop.fuse
def cell_of(
    x: Any, y: Any, z: Any, left: Any, front: Any, floor: Any, width: float, side: int
) -> Any:
    i, j, k = ((each / width).astype(np.int32) + 1 for each in (x - left, y - front, z - floor))
    return (i * side + j) * side + k


narrowed = clcoop.fuse(lambda x: x.astype(np.int32))


class Cloud:
    """Points on the device, sorted by cell. Point i there is `order[i]` of those given."""

    def __init__(self, queue: cl.CommandQueue, points: Points, radius: float) -> None:
        self.queue, self.count = queue, len(points)
        padded = cla.to_device(queue, np.pad(points, ((0, 0), (0, 1))))
        low, high = (clcoop.reduce(padded, op, axis=0).get() for op in ("min", "max"))
        extent = float((high - low).max())
        width = max(radius * CELL_MARGIN, extent / (2 * self.count) ** (1 / 3))
        side = int(extent / width * CELL_MARGIN) + 3
        cells = cell_of(*(padded[:, axis] for axis in range(3)), *low[:3], width, side)
        starts, self.order = clcoop.group_by(cells, size=side**3)
        sorted_points, sorted_cells = clcoop.take((padded, cells), self.order, axis=0)
        self.args = (sorted_points, sorted_cells, narrowed(starts), self.count, side, radius)
        source = SEARCH + Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        self._kernel = clcoop.build(queue, source).find_neighbours

    def search(self, neighbours: clcoop.Ragged) -> tuple[cla.Array, cla.Array]:
        neighbours.clear()
        self._kernel(self.queue, self.count + -self.count % 128, 128, *self.args, neighbours)
        return neighbours.arrays()

    def as_matrix(self, offsets: npt.NDArray[Any], values: npt.NDArray[Any]) -> Any:
        """True for each pair of neighbours, in the points' own numbering."""
        order = self.order.get()
        entries = (np.ones(len(values), bool), order[values], offsets)
        return scipy.sparse.csr_array(entries, (self.count,) * 2)[np.argsort(order)]


def find_neighbours(points: Points, radius: float) -> Any:
    cloud = Cloud(clcoop.default_queue(), points, radius)
    guess = (USUAL_NEIGHBOURS + 2) * cloud.count
    try:
        offsets, values = cloud.search(clcoop.Ragged(cloud.queue, np.int32, cloud.count, guess))
    except clcoop.CapacityError as error:  # this kernel has no side effects, so it may run again
        if error.needed > MOST_NEIGHBOURS:
            raise ValueError(
                f"{error.needed} neighbours are too many: use a smaller radius"
            ) from None
        rows = clcoop.Ragged(cloud.queue, np.int32, cloud.count, error.needed)
        offsets, values = cloud.search(rows)
    return cloud.as_matrix(offsets.get(), values.get())


def disagreements(found: Any, points: Points, radius: float) -> int:
    """How many entries differ from cKDTree's, but for those that rounding explains."""
    first, second = scipy.spatial.cKDTree(points).query_pairs(radius, output_type="ndarray").T
    expected = scipy.sparse.csr_array((np.ones(len(first), np.int8), (first, second)), found.shape)
    rows, columns = (found.astype(np.int8) - expected - expected.T).nonzero()
    distances = np.linalg.norm(points[rows].astype(float) - points[columns], axis=1)
    return int(np.count_nonzero(abs(distances - radius) > ROUNDING * radius))


def usual_radius(count: int) -> float:
    """For an even cloud in the unit cube."""
    return math.cbrt(USUAL_NEIGHBOURS / count * 3 / (4 * math.pi))


def read_points(file: Path) -> Points:
    array = matrices.read_array(file)
    if array.shape[1:] != (3,) or array.dtype.kind not in "iuf" or not array.size:
        raise SystemExit(f"{file} must hold an (n, 3) array of real numbers, with n at least 1")
    if not (abs(array.astype(float)) < 1e18).all():
        raise SystemExit(f"{file} must hold finite coordinates below 1e18")
    return np.ascontiguousarray(array, np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE.npy")
    parser.add_argument("--points", type=int, default=100_000, help="of a random cloud")
    parser.add_argument("--radius", type=float, help="by default, one that suits a unit cube")
    parser.add_argument("--out", type=Path, help="save the lists as a SciPy CSR matrix, in .npz")
    options = parser.parse_args()
    if not 1 <= options.points <= 10**8:
        parser.error("--points must be from 1 to 100,000,000")
    if options.radius is not None and not 1e-18 < options.radius < 1e18:
        parser.error("--radius must be between 1e-18 and 1e18")
    if options.file:
        points = read_points(options.file)
    else:
        points = np.random.default_rng(0).random((options.points, 3), np.float32)
    radius = options.radius or usual_radius(len(points))

    found = find_neighbours(points, radius)
    print(f"{len(points)} points, {found.nnz} neighbours within {radius:.6g}")
    if wrong := disagreements(found, points, radius):
        raise SystemExit(f"{wrong} of them differ from cKDTree's")
    print("cKDTree agrees")
    if options.out:
        scipy.sparse.save_npz(options.out, found)


if __name__ == "__main__":
    matrices.run(main)
