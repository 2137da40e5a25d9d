"""Insert and delete edges of a directed graph whose rows live on a Heap, and check with NumPy.

Each round inserts random edges, many of them at a few hubs, and deletes a third of all. Rows grow
and shrink inside the kernel. At the end every edge is deleted, and the heap must be empty.
"""

import argparse
from pathlib import Path

import matrices
import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

import clcoop

Edges = npt.NDArray[np.int64]  # each is tail * vertices + head
VERTEX = np.dtype([("edges", np.uint64), ("degree", np.int32), ("room", np.int32)])


class Graph:
    def __init__(self, queue: cl.CommandQueue, vertices: int, heap: clcoop.Heap) -> None:
        self._queue, self._size, self._heap = queue, vertices, heap
        self._program = clcoop.build(queue, Path(__file__).with_suffix(".cl").read_text("utf-8"))
        self._vertices = cla.to_device(queue, np.zeros(vertices, VERTEX))

    def update(self, inserted: Edges, deleted: Edges) -> None:
        """Insert some edges and then delete some, in one launch."""
        tails = np.concatenate([inserted, deleted]) // self._size
        changes = np.concatenate([inserted % self._size, ~(deleted % self._size)])
        changes = changes[np.argsort(tails, kind="stable")].astype(np.int32)
        starts = np.append(0, np.bincount(tails, minlength=self._size).cumsum())
        args = (self._heap, self._vertices, starts, changes)
        self._program.update(self._queue, self._size, None, *args)
        self._heap.check()

    def edges(self) -> Edges:
        rows = clcoop.Ragged(self._queue, np.int32, self._size, self._heap.used // 4)
        self._program.export_edges(self._queue, self._size, None, self._heap, self._vertices, rows)
        offsets, heads = rows.get()
        return np.sort(np.repeat(np.arange(self._size), np.diff(offsets)) * self._size + heads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vertices", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--megabytes", type=int, default=64, help="of the heap")
    parser.add_argument("--debug", action="store_true", help="guard each block")
    options = parser.parse_args()
    if not 1 <= (size := options.vertices) <= 10**7:
        parser.error("--vertices must be from 1 to 10,000,000")
    if options.rounds < 0:
        parser.error("--rounds must not be negative")

    queue, random = clcoop.default_queue(), np.random.default_rng(0)
    try:
        heap = clcoop.Heap(queue, options.megabytes * 2**20, debug=options.debug)
    except ValueError as error:
        parser.error(f"--megabytes: {error}")
    graph = Graph(queue, size, heap)
    expected = none = np.empty(0, np.int64)
    for number in range(1, options.rounds + 1):
        tails = (size * random.random(8 * size) ** 2).astype(np.int64)
        inserted = tails * size + random.integers(size, size=len(tails))
        expected = np.union1d(expected, inserted)
        is_deleted = random.random(len(expected)) < 1 / 3
        graph.update(inserted, expected[is_deleted])
        expected = expected[~is_deleted]
        if not np.array_equal(graph.edges(), expected):
            raise SystemExit(f"round {number}: the edges differ from NumPy's")
        print(f"round {number}: {len(expected)} edges in {heap.used} bytes, as NumPy has them")
    print(heap.statistics())
    graph.update(none, expected)
    print(f"{heap.used} bytes are in use after deleting every edge")


if __name__ == "__main__":
    matrices.run(main)
