"""Solves a sparse triangular system, whose rows depend on one another irregularly, in a ring.

The matrix is the lower triangle of a graph's Laplacian plus the identity, as in a Gauss-Seidel
smoother. Without a file, the graph joins random points that lie near one another.
"""

import argparse
from pathlib import Path

import matrices
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import scipy.sparse
import scipy.sparse.linalg
import scipy.spatial

import clcoop

BATCH, COLUMNS, GROUPS = 64, 4, 16


def random_mesh(points: int) -> scipy.sparse.coo_array:
    places = np.random.default_rng(0).random((points, 2))
    places = places[np.argsort(places[:, 0])]
    pairs = scipy.spatial.KDTree(places).query_pairs(1.6 / points**0.5, output_type="ndarray")
    return scipy.sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(points, points))


def lower_laplacian(graph: scipy.sparse.coo_array) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """The entries below the diagonal, and those on it."""
    edges = scipy.sparse.coo_array((np.ones(graph.nnz, bool), graph.coords), shape=graph.shape)
    below = scipy.sparse.tril(edges + edges.T, -1, format="csr").astype(np.float32)
    return -below, 1 + below.sum(axis=0) + below.sum(axis=1)


def solve(
    queue: cl.CommandQueue, below: scipy.sparse.csr_array, diagonal: np.ndarray, x: cla.Array
) -> clcoop.RingPlan:
    needs = np.split(below.indices, below.indptr[1:-1])
    plan = clcoop.plan_ring(needs, batch=BATCH)
    room = (queue.device.local_mem_size - 1024) // (4 * COLUMNS)
    if plan.slots > room:  # more steps, in a smaller ring
        plan = clcoop.plan_ring(needs, batch=BATCH, slots=room)
    source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
    code = plan.code("rows", constant=False)  # the table may be too large for constant memory
    program = clcoop.build(queue, code + source, defines={"COLUMNS": COLUMNS})
    group = min(BATCH * COLUMNS, queue.device.max_work_group_size)
    matrix = below.indptr.astype(np.int32), below.data, diagonal
    program.solve(queue, x.shape[1] // COLUMNS * group, group, plan.table(), *matrix, x)
    return plan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="a graph, in Matrix Market format")
    parser.add_argument("--picture", type=Path, help="save the plan's picture as a .svg file")
    options = parser.parse_args()

    graph = matrices.read_square(options.file) if options.file else random_mesh(20_000)
    if not 0 < graph.shape[0] <= 2**20:
        raise ValueError(f"a graph here has from 1 to 2^20 vertices, not {graph.shape[0]}")
    below, diagonal = lower_laplacian(graph)
    queue = clcoop.default_queue()
    b = np.random.default_rng(1).random((len(diagonal), GROUPS * COLUMNS), np.float32)
    x = cla.to_device(queue, b)
    plan = solve(queue, below, diagonal, x)
    print(f"{len(plan.order)} rows in {len(plan.counts)} steps and {plan.slots} slots")
    if options.picture:
        options.picture.write_text(plan.picture(), encoding="utf-8")
    matrix = (below + scipy.sparse.diags_array(diagonal)).astype(np.float64).tocsc()
    matrix.indices, matrix.indptr = scipy.sparse.safely_cast_index_arrays(matrix)  # for SciPy 1.15
    if not np.allclose(x.get(), scipy.sparse.linalg.spsolve_triangular(matrix, b), rtol=1e-4):
        raise SystemExit("the result differs from SciPy's")
    print("SciPy agrees")


if __name__ == "__main__":
    matrices.run(main)
