"""List each triangle of a graph once. Nobody knows how many there are until the kernel has run.

The graph is a square Matrix Market file, read as undirected and without self-loops. Every stored
entry is an edge, even a zero; in the dense `array` format, every entry but the zeros.
"""

import argparse
from pathlib import Path

import matrices
import numpy as np
import numpy.typing as npt
import pyopencl.array as cla
import scipy.sparse

import clcoop

Indices = npt.NDArray[np.int64]
TRIANGLE = np.dtype([("a", np.int32), ("b", np.int32), ("c", np.int32)])


def find_triangles(edges: Indices) -> Indices:
    """One row of three vertices for each triangle. `edges` has the two ends as two rows."""
    edges = edges[:, edges[0] != edges[1]]
    if edges.size == 0:
        return np.empty((0, 3), np.int64)

    # Number the vertices by rising degree and point each edge upward, which keeps rows short.
    vertices, ends, degrees = np.unique(edges.ravel(), return_inverse=True, return_counts=True)
    by_degree = np.argsort(degrees)
    ends = np.argsort(by_degree)[ends].reshape(2, -1)
    upward = (np.ones(ends.shape[1], bool), (ends.min(axis=0), ends.max(axis=0)))
    graph = scipy.sparse.csr_array(upward, shape=(vertices.size, vertices.size))
    graph.sum_duplicates()  # also sorts each row

    queue = clcoop.default_queue()
    program = clcoop.build(queue, Path(__file__).with_suffix(".cl").read_text(encoding="utf-8"))
    row_starts = cla.to_device(queue, graph.indptr.astype(np.int64))
    tails = cla.to_device(queue, graph.tocoo().row.astype(np.int32))
    heads = cla.to_device(queue, graph.indices.astype(np.int32))
    found = clcoop.List(queue, TRIANGLE, capacity=graph.nnz)  # a guess: collect grows it
    clcoop.collect(program.find_triangles, queue, graph.nnz, None, row_starts, tails, heads, found)

    corners = found.get().view(np.int32).reshape(-1, 3)
    return np.sort(vertices[by_degree][corners], axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE.mtx")
    parser.add_argument("--out", type=Path, help="save the triangles' 0-based vertices as .npy")
    options = parser.parse_args()
    matrix = matrices.read_square(options.file)
    triangles = find_triangles(np.array([matrix.row, matrix.col], np.int64))
    print(f"{len(triangles)} triangles")
    if options.out:
        np.save(options.out, triangles)


if __name__ == "__main__":
    matrices.run(main)
