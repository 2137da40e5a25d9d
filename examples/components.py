"""Find a graph's connected components in one launch.

The graph is a square Matrix Market file, read as undirected. Every stored entry is an edge.
"""

import argparse
from pathlib import Path

import matrices
import numpy as np
import numpy.typing as npt
import pyopencl.array as cla

import clcoop


def components(graph: matrices.Graph) -> npt.NDArray[np.int32]:
    """For each vertex, the lowest vertex of its component."""
    queue = clcoop.default_queue()
    program = clcoop.build(queue, Path(__file__).with_suffix(".cl").read_text(encoding="utf-8"))
    grid = clcoop.Grid(queue)
    parents = cla.empty(queue, graph.size, np.uint32)
    program.label(queue, None, None, grid, graph.starts, graph.heads, graph.size, parents)
    grid.check()
    return parents.get().astype(np.int32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE.mtx")
    parser.add_argument("--out", type=Path, help="save each component's lowest vertex as .npy")
    options = parser.parse_args()

    labels = components(matrices.as_graph(matrices.read_square(options.file)))
    print(f"{np.unique(labels).size} components")
    if options.out:
        np.save(options.out, labels)


if __name__ == "__main__":
    matrices.run(main)
