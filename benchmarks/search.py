"""Times examples/bfs.py beside a loop that reads each level's size. Figures are milliseconds."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
import scipy.sparse
import scipy.sparse.csgraph
from pyopencl import cltypes

import clcoop
from clcoop.measure.contest import Contender, Items, spoil
from clcoop.runtime.device import paths

bfs, matrices = report.example("bfs"), report.example("matrices")


def grid_graph(rows: int, columns: int) -> scipy.sparse.csr_array:
    lines = [
        scipy.sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(n, n)) for n in (rows, columns)
    ]
    return scipy.sparse.csr_array(scipy.sparse.kronsum(*lines, format="csr"))


def power_law_graph(queue: cl.CommandQueue, power: int) -> scipy.sparse.csr_array:
    """Graph500's R-MAT: 16 undirected edges a vertex, with shuffled numbers and no repeats."""
    size = 2**power
    ends = cla.empty(queue, (2, 16 * size), np.int32)
    names = np.random.default_rng(0).permutation(size).astype(np.int32)
    program = clcoop.build(queue, Path(__file__).with_name("power_law.cl").read_text())
    program.draw_edges(queue, 16 * size, None, power, names, ends)
    one_way = scipy.sparse.csr_array((np.ones(16 * size, bool), ends.get()), shape=(size, size))
    return scipy.sparse.csr_array(one_way + one_way.T, dtype=np.float64)


class Drained:
    """The example's kernel under `drain`. With a `first_capacity`, each run has a new worklist."""

    def __init__(
        self, search: Any, work: clcoop.Worklist, max_pushes: int | None, first_capacity: int = 0
    ) -> None:
        self._search, self._work = search, work
        self._max_pushes, self._first_capacity = max_pushes, first_capacity

    def run(self, source: int, levels: cla.Array) -> None:
        search, work = self._search, self._work
        if self._first_capacity:
            work = clcoop.Worklist(work.queue, work.dtype, self._first_capacity)
        launch = search.kernel, work.queue, None, search.group_size
        args = work, *search.graph, levels.size, source, levels
        clcoop.drain(*launch, *args, max_pushes=self._max_pushes)


class HostLoop:
    """Plain PyOpenCL, with one launch and one small read a level, and nothing else."""

    def __init__(self, queue: cl.CommandQueue, graph: Any, lanes: int) -> None:
        self._queue, self._lanes, self._size = queue, lanes, graph.size
        self._group = 16 if paths.is_cpu(queue.device) else 256
        code = Path(__file__).with_suffix(".cl").read_text()
        defines = {"LANES": lanes, "SHORT_ROUND": bfs.tuning(queue.device)[1]}
        self._program = clcoop.build(queue, code, defines=defines)
        self._arrays = [cla.to_device(queue, part) for part in (graph.starts, graph.heads)]
        self._frontiers = [cla.empty(queue, graph.size, cltypes.long2) for _ in range(2)]
        self._counts = cla.empty(queue, 2, np.int32)

    def run(self, source: int, levels: cla.Array) -> None:
        queue, group, kernel = self._queue, self._group, report.plain_kernel(self._program.expand)
        first = (source, self._arrays[0], self._frontiers[0], self._counts, levels)
        self._program.begin(queue, self._size, None, *first)
        frontier, following = (each.data for each in self._frontiers)
        on_device: Any = self._counts.data
        constants = (on_device, *(array.data for array in self._arrays), levels.data)
        counts, level, size = np.zeros(2, np.int32), 1, 1
        while size:
            numbers = level.to_bytes(4, "little"), size.to_bytes(4, "little")
            kernel.set_args(*numbers, frontier, following, *constants)
            work_items = -(-size * self._lanes // group) * group
            cl.enqueue_nd_range_kernel(queue, kernel, (work_items,), (group,))
            cl.enqueue_copy(queue, counts, on_device)
            size = int(counts[level % 2])
            frontier, following, level = following, frontier, level + 1


def contenders(
    queue: cl.CommandQueue, matrix: scipy.sparse.csr_array, source: int, answer: Items
) -> list[Contender]:
    graph = matrices.Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), None)
    levels = cla.empty(queue, graph.size, np.int32)

    def on_device(name: str, search: Any) -> Contender:
        def is_right() -> bool:
            spoil(levels)
            search.run(source, levels)
            return np.array_equal(levels.get(), answer)

        return Contender(name, lambda: search.run(source, levels), is_right)

    def in_scipy() -> Any:
        return scipy.sparse.csgraph.breadth_first_order(matrix, source, return_predecessors=False)

    def is_by_level() -> bool:
        return np.array_equal(answer[in_scipy()], np.sort(answer[answer >= 0]))

    search = bfs.Search(queue, graph)
    found = [on_device("Worklist", search)]
    for name, *options in (("in slices", None), ("may grow", 1), ("from 1,000", 1, 1000)):
        work = clcoop.Worklist(queue, cltypes.long2, graph.size)
        found.append(on_device(f"drain, {name}", Drained(search, work, *options)))
    on_cpu = paths.is_cpu(queue.device)
    for lanes in (1,) if on_cpu else (1, 4, 32, 256):
        name = "Host loop" if on_cpu else f"Host loop, {lanes} a vertex"
        found.append(on_device(name, HostLoop(queue, graph, lanes)))
    return found + [Contender("SciPy", in_scipy, is_by_level)] * on_cpu


def levels_of(matrix: scipy.sparse.csr_array, source: int) -> Items:
    """From SciPy's search tree, by pointer jumping."""
    _, parents = scipy.sparse.csgraph.breadth_first_order(matrix, source)
    has_parent = parents >= 0
    levels, above = has_parent.astype(np.int32), np.where(has_parent, parents, source)
    while (above != source).any():
        levels, above = levels + levels[above], above[above]
    levels[~has_parent] = -1
    levels[source] = 0
    return np.asarray(levels)


def main() -> None:
    queue = clcoop.default_queue()
    on_cpu = paths.is_cpu(queue.device)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--grid", type=int, nargs=2, default=(10, 20_000) if on_cpu else (2048, 2048)
    )
    parser.add_argument("--power", type=int, default=20 if on_cpu else 22, help="of the power law")
    options = parser.parse_args()

    report.print_device(queue)
    table = report.Table("Breadth-first search", "Graph", "Levels", "Edges searched")
    graphs = {
        "{} x {} grid".format(*options.grid): grid_graph(*options.grid),
        f"Power law, 2^{options.power} vertices": power_law_graph(queue, options.power),
    }
    for name, matrix in graphs.items():
        degrees = np.diff(matrix.indptr)
        source = int(np.argmax(degrees > 0))
        answer = levels_of(matrix, source)
        labels = name, answer.max() + 1, f"{degrees[answer >= 0].sum():,}"
        table.add(labels, contenders(queue, matrix, source, answer))


if __name__ == "__main__":
    main()
