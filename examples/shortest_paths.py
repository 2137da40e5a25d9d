"""Find the shortest paths from one vertex, all rounds in one launch.

The graph is a square Matrix Market file. Each stored entry is an edge from its row to its column,
and its value, which must not be negative, is the length.
"""

import argparse
from pathlib import Path
from typing import Any

import matrices
import numpy as np
import numpy.typing as npt
import pyopencl.array as cla

import clcoop


def shortest_paths(graph: matrices.Graph, source: int) -> npt.NDArray[Any]:
    """Each vertex's distance, or infinity: float64 if the device has atomics of that size."""
    matrices.check_source(source, graph.size)
    if np.iscomplexobj(graph.weights) or not (graph.weights >= 0).all():
        raise ValueError("every length must be a real number that is not negative")
    queue = clcoop.default_queue()
    extensions = set(queue.device.extensions.split())
    uses_double = {"cl_khr_fp64", "cl_khr_int64_extended_atomics"} <= extensions
    real = np.float64 if uses_double else np.float32
    code = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
    program = clcoop.build(queue, code, defines={"USES_DOUBLE": uses_double})

    first_distances = np.full(graph.size, np.inf, real)
    first_distances[source] = 0
    distances = cla.to_device(queue, first_distances)
    last_pushed = cla.to_device(queue, np.full(graph.size, -1, np.int32))
    changed = clcoop.Worklist(queue, np.int32, capacity=graph.size)
    changed.extend([source])
    edges = (graph.starts, graph.heads, graph.weights.astype(real))
    program.relax(queue, None, None, changed, *edges, distances, last_pushed)
    changed.check()
    return distances.get()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE.mtx")
    parser.add_argument("--source", type=int, default=0, metavar="V", help="0-based; default 0")
    parser.add_argument("--out", type=Path, help="save the distances as .npy, inf where unreached")
    options = parser.parse_args()

    graph = matrices.as_graph(matrices.read_square(options.file))
    distances = shortest_paths(graph, options.source)
    reached = distances[np.isfinite(distances)]
    print(f"{reached.size} of {graph.size} vertices reached, the farthest at {reached.max():g}")
    if options.out:
        np.save(options.out, distances)


if __name__ == "__main__":
    matrices.run(main)
