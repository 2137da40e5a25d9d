"""Times plan_ring, and gives the steps and slots that it finds. Its checker replays each plan."""

import argparse
import time
from typing import Any

import numpy as np
import report

import clcoop


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=47, help="of the large cube")
    side = parser.parse_args().side
    cube, solver = (
        report.example("gauss_seidel").lower_neighbours,
        report.example("triangular_solve"),
    )
    below, _ = solver.lower_laplacian(solver.random_mesh(side**3))
    graphs: dict[str, tuple[Any, list[tuple[int, int | None]]]] = {
        "A cube": (cube(16), [(4096, None), (128, None), (128, 256)]),
        "A large cube": (cube(side), [(128, None)]),
        "A random mesh": (np.split(below.indices, below.indptr[1:-1]), [(64, None), (64, 800)]),
    }
    report.print_heading("Graph", "Blocks", "`batch`", "`slots`", "Steps", "Slots", "Seconds")
    for name, (needs, requests) in graphs.items():
        for batch, slots in requests:
            start = time.perf_counter()
            plan = clcoop.plan_ring(needs, batch=batch, slots=slots)
            seconds = f"{time.perf_counter() - start:.1f}"
            sizes = f"{len(needs):,}", f"{batch:,}", slots or "", f"{len(plan.counts):,}"
            report.print_row(name, *sizes, f"{plan.slots:,}", seconds)


if __name__ == "__main__":
    main()
