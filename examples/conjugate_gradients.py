"""Solve A x = b by conjugate gradients, with the stop test on the device.

A is symmetric and positive definite: a Matrix Market file, or else Poisson's equation on a square.
Its diagonal is the preconditioner.
"""

import argparse
from pathlib import Path
from typing import Any

import matrices
import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla
import scipy.sparse

import clcoop

PHASES = [
    clcoop.Phase("p[i] = r[i] * scales[i] + beta * p[i];"),
    clcoop.Phase(
        """
        double sum = 0;
        for (long entry = starts[i]; entry < starts[i + 1]; entry++)
            sum += values[entry] * p[columns[entry]];
        q[i] = sum;
        pq = p[i] * sum;""",
        reduce={"pq": "add"},
        then="alpha = rz / pq;",
    ),
    clcoop.Phase(
        """
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
        rr = r[i] * r[i];
        next_rz = rr * scales[i];""",
        reduce={"rr": "add", "next_rz": "add"},
        then="beta = next_rz / rz; rz = next_rz;",
    ),
]


class Solver:
    """A matrix on the device, to be solved for any right-hand side."""

    def __init__(self, queue: cl.CommandQueue, matrix: scipy.sparse.csr_array) -> None:
        self._queue, self._scales = queue, 1 / matrix.diagonal()
        self._loop = clcoop.Loop(queue, PHASES, until="rr <= goal")
        arrays = {
            "starts": matrix.indptr,
            "columns": matrix.indices,
            "values": matrix.data,
            "scales": self._scales,
        }
        self._matrix = {name: cla.to_device(queue, array) for name, array in arrays.items()}

    def solve(
        self, b: npt.NDArray[np.float64], tolerance: float, limit: int, mode: Any = "auto"
    ) -> tuple[npt.NDArray[np.float64], clcoop.LoopResult]:
        """Iterate until the residual is `tolerance` times the size of `b`, which is not zero."""
        first_values = {"r": b, **dict.fromkeys("xpq", np.zeros(b.size))}
        vectors = {name: cla.to_device(self._queue, array) for name, array in first_values.items()}
        state = dict.fromkeys(("alpha", "beta", "pq", "rr", "next_rz"), 0.0)
        result = self._loop.run(
            b.size,
            max_iterations=limit,
            state={**state, "rz": np.sum(b * b * self._scales)},
            args={**self._matrix, **vectors, "goal": tolerance**2 * np.sum(b * b)},
            mode=mode,
        )
        return vectors["x"].get(), result


def poisson(side: int) -> scipy.sparse.csr_array:
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line))


def read_system(options: argparse.Namespace) -> tuple[scipy.sparse.csr_array, npt.NDArray[Any]]:
    if options.side < 2:
        raise ValueError("--side must be at least 2")
    matrix = matrices.read_square(options.file).tocsr() if options.file else poisson(options.side)
    if np.iscomplexobj(matrix) or (matrix != matrix.T).nnz or not (matrix.diagonal() > 0).all():
        raise ValueError("the matrix must be real, finite and symmetric, with a positive diagonal")
    b = np.ones(matrix.shape[0])
    if options.rhs:
        with options.rhs.open("rb") as stream:
            b = np.lib.format.read_array(stream)
    if b.shape != matrix.shape[:1] or b.dtype.kind not in "iuf" or not b.any():
        raise ValueError(f"b must be {matrix.shape[0]} real numbers, and not all zero")
    return matrix.astype(np.float64), b.astype(np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE.mtx")
    parser.add_argument("--side", type=int, default=256, help="of the square; default 256")
    parser.add_argument("--rhs", type=Path, metavar="B.npy", help="default: all ones")
    parser.add_argument("--tolerance", type=float, default=1e-8, help="relative; default 1e-8")
    parser.add_argument("--limit", type=int, default=100_000, help="of iterations")
    parser.add_argument("--out", type=Path, help="save x as .npy")
    options = parser.parse_args()

    matrix, b = read_system(options)
    x, result = Solver(clcoop.default_queue(), matrix).solve(b, options.tolerance, options.limit)
    if result.reason != "condition":
        raise SystemExit(f"no solution after {result.iterations} iterations: {result.reason}")
    residual = np.linalg.norm(b - matrix @ x) / np.linalg.norm(b)
    print(f"{result.iterations} iterations, relative residual {residual:.2g}")
    if options.out:
        np.save(options.out, x)


if __name__ == "__main__":
    matrices.run(main)
