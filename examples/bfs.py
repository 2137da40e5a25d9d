"""Search a graph breadth first, all levels in one launch.

The graph is a square Matrix Market file. Each stored entry is an edge from its row to its column.
"""

import argparse
from pathlib import Path

import matrices
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import cltypes

import clcoop


def tuning(device: cl.Device) -> tuple[int | None, int]:
    """The local size, and the most items of a short round. Fewer groups make a sync quicker."""
    return (1024, 4096) if "NVIDIA" in device.vendor else (None, 0)


class Search:
    """A graph on the device, to be searched from any vertex."""

    def __init__(self, queue: cl.CommandQueue, graph: matrices.Graph) -> None:
        self._queue, self._size = queue, graph.size
        self.group_size, short_round = tuning(queue.device)
        source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
        self.kernel = clcoop.build(queue, source, defines={"SHORT_ROUND": short_round}).search
        self.graph = cla.to_device(queue, graph.starts), cla.to_device(queue, graph.heads)
        self._frontier = clcoop.Worklist(queue, cltypes.long2, capacity=graph.size)

    def run(self, source: int, levels: cla.Array) -> None:
        """Fill `levels` with each vertex's number of edges from `source`, or -1."""
        matrices.check_source(source, self._size)
        arguments = (self._frontier, *self.graph, self._size, source, levels)
        self.kernel(self._queue, None, self.group_size, *arguments)
        self._frontier.check()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE.mtx")
    parser.add_argument("--source", type=int, default=0, metavar="V", help="0-based; default 0")
    parser.add_argument("--out", type=Path, help="save the levels as .npy, -1 where unreached")
    options = parser.parse_args()

    graph = matrices.as_graph(matrices.read_square(options.file))
    queue = clcoop.default_queue()
    on_device = cla.empty(queue, graph.size, np.int32)
    Search(queue, graph).run(options.source, on_device)
    levels = on_device.get()
    print(f"{(levels >= 0).sum()} of {graph.size} vertices reached, in {levels.max() + 1} levels")
    if options.out:
        np.save(options.out, levels)


if __name__ == "__main__":
    matrices.run(main)
