"""Times examples/conjugate_gradients.py beside its peers. Figures are milliseconds.

Each solves Poisson's equation in float64, with the right-hand side and the solution on the host.
"""

import argparse
import importlib.util
import inspect
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
import scipy.sparse
import scipy.sparse.linalg

import clcoop
from clcoop.measure.contest import Contender, Items
from clcoop.runtime.device import paths

example = report.example("conjugate_gradients")
TOLERANCE = 1e-8
LIMIT = 100_000


class HostLoop:
    """Plain PyOpenCL, with three fused launches and one small read an iteration."""

    def __init__(self, queue: cl.CommandQueue, matrix: scipy.sparse.csr_array) -> None:
        size, on_cpu = matrix.shape[0], paths.is_cpu(queue.device)
        group, rows = (1, -(-size // (4 * queue.device.max_compute_units))) if on_cpu else (256, 1)
        self._queue, self._groups = queue, -(-size // (group * rows))
        self._sizes = (self._groups * group,), (group,)
        code = Path(__file__).with_suffix(".cl").read_text()
        self._program = clcoop.build(queue, code, defines={"SIZE": size, "ROWS": rows})
        parts = (matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data)
        self._matrix = [cla.to_device(queue, part) for part in parts]
        self._parts = [cla.empty(queue, self._groups, np.float64) for _ in range(2)]

    def solve(self, b: Items) -> Items:
        queue, program = self._queue, self._program
        vectors = [cla.to_device(queue, vector) for vector in (*np.zeros((3, b.size)), b)]
        x, p, q, r = (vector.data for vector in vectors)
        on_device: list[Any] = [part.data for part in self._parts]
        kernels = [*map(report.plain_kernel, (program.turn, program.multiply, program.advance))]
        turn, multiply, advance = kernels
        multiply.set_args(*(part.data for part in self._matrix), p, q, on_device[0])
        parts, rr, beta = np.empty(self._groups), np.sum(b * b), 0.0
        goal = TOLERANCE**2 * rr
        while rr > goal:
            turn.set_args(struct.pack("d", beta), r, p)
            advance.set_args(struct.pack("d", rr), on_device[0], p, q, x, r, on_device[1])
            for kernel in kernels:
                cl.enqueue_nd_range_kernel(queue, kernel, *self._sizes)
            cl.enqueue_copy(queue, parts, on_device[1])
            next_rr = parts.sum()
            rr, beta = next_rr, next_rr / rr
        return vectors[0].get()


def in_cupy(matrix: scipy.sparse.csr_array) -> Callable[[Items], Items]:
    import cupy
    import cupyx.scipy.sparse.linalg

    on_device, cg = (
        cupyx.scipy.sparse.csr_matrix(scipy.sparse.csr_matrix(matrix)),
        cupyx.scipy.sparse.linalg.cg,
    )
    tolerance = {"rtol" if "rtol" in inspect.signature(cg).parameters else "tol": TOLERANCE}
    return lambda b: cg(on_device, cupy.asarray(b), **tolerance)[0].get()


def add_row(table: report.Table, queue: cl.CommandQueue, side: int) -> None:
    matrix = example.poisson(side)
    b = np.random.default_rng(0).random(side * side)
    solver = example.Solver(queue, matrix)

    def contender(name: str, solve: Callable[[Items], Items]) -> Contender:
        def is_right() -> bool:
            return bool(np.linalg.norm(b - matrix @ solve(b)) < 2 * TOLERANCE * np.linalg.norm(b))

        return Contender(name, lambda: solve(b), is_right)

    def in_mode(mode: str) -> Contender:
        return contender(f"Loop, {mode}", lambda b: solver.solve(b, TOLERANCE, LIMIT, mode)[0])

    found = [*map(in_mode, ("auto", "persistent", "launches"))]
    found.append(contender("Host loop", HostLoop(queue, matrix).solve))
    if paths.is_cpu(queue.device):
        cg = scipy.sparse.linalg.cg
        found.append(contender("SciPy", lambda b: cg(matrix, b, rtol=TOLERANCE)[0]))
    elif paths.compute_capability(queue.device) and importlib.util.find_spec("cupy"):
        found.append(contender("CuPy", in_cupy(matrix)))
    table.add([f"{b.size:,}", solver.solve(b, TOLERANCE, LIMIT)[1].iterations], found)


def main() -> None:
    queue = clcoop.default_queue()
    parser = argparse.ArgumentParser(description=__doc__)
    usual = (32, 256) if paths.is_cpu(queue.device) else (32, 256, 2048)
    parser.add_argument("--sides", type=int, nargs="+", default=usual, help="of the squares")
    sides = parser.parse_args().sides
    report.print_device(queue)
    table = report.Table("Conjugate gradients", "Unknowns", "Iterations")
    for side in sides:
        add_row(table, queue, side)


if __name__ == "__main__":
    main()
