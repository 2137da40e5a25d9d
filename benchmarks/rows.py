"""Times the neighbour lists of examples/neighbours.py beside PyOpenCL's ListOfListsBuilder."""

import argparse
import importlib.util
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl.tools
import report
from pyopencl import cltypes

import clcoop
from clcoop.measure.contest import Contender, enqueuing


def two_passes(example: Any, cloud: Any) -> Any:
    """PyOpenCL's way counts, scans, and searches again. It gets a pool, as Ragged's results do."""
    from pyopencl.algorithm import ListOfListsBuilder

    queue, (*arrays, _, side, radius) = cloud.queue, cloud.args
    arrays[0] = arrays[0].view(cltypes.float4).ravel()
    parameters = [
        pyopencl.tools.VectorArg(cltypes.float4, "points"),
        *(pyopencl.tools.VectorArg(np.int32, name) for name in ("cells", "cell_starts")),
        pyopencl.tools.ScalarArg(np.int32, "side"),
        pyopencl.tools.ScalarArg(np.float32, "radius"),
    ]
    source = Path(__file__).with_suffix(".cl").read_text()
    lists: Any = [("neighbours", np.int32)]
    builder = ListOfListsBuilder(queue.context, lists, source, parameters, preamble=example.SEARCH)
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))

    def run() -> tuple[Any, Any]:
        built, _ = builder(queue, cloud.count, *arrays, side, radius, allocator=pool)
        return built["neighbours"].starts, built["neighbours"].lists

    return run


def contenders(example: Any, points: Any, radius: float) -> tuple[int, list[Contender]]:
    cloud = example.Cloud(clcoop.default_queue(), points, radius)
    expected = example.find_neighbours(points, radius)
    if example.disagreements(expected, points, radius):
        raise SystemExit("the example disagrees with cKDTree")
    rows = clcoop.Ragged(cloud.queue, np.int32, cloud.count, expected.nnz * 5 // 4)
    ways = {"Ragged": lambda: cloud.search(rows)}
    if importlib.util.find_spec("mako"):
        ways["ListOfListsBuilder"] = two_passes(example, cloud)

    def contender(name: str, way: Any) -> Contender:
        def is_right() -> bool:
            return not (cloud.as_matrix(*(each.get() for each in way())) != expected).nnz

        return enqueuing(name, cloud.queue, way, is_right)

    return expected.nnz, [contender(name, way) for name, way in ways.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10**6)
    count, example = parser.parse_args().points, report.example("neighbours")
    warnings.simplefilter("ignore", pyopencl.CompilerWarning)  # the peer's builds have a log
    report.print_device(clcoop.default_queue())
    random, radius = np.random.default_rng(0), example.usual_radius(count)
    clouds = {
        "Even": random.random((count, 3), np.float32),
        "Gaussian": random.standard_normal((count, 3), np.float32) * 0.28,
    }
    table = report.Table(f"Neighbour lists of {count:,} points, ms", "Cloud", "Neighbours")
    for name, points in clouds.items():
        total, ways = contenders(example, points, radius)
        table.add([name, f"{total:,}"], ways)


if __name__ == "__main__":
    main()
