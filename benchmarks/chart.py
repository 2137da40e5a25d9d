"""Works out the headline table and its chart from the other tables of docs/performance.md."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt

ROOT = Path(__file__).resolve().parent.parent
HEADING = "| Job | NVIDIA H200 | Baseline | Two CPU cores | Baseline |\n|---|---|---|---|---|\n"


class Figure(NamedTuple):
    baseline: str
    table: str  # how its heading begins
    row: str  # and its row
    own: int  # clcoop's column, from 0
    peer: int
    is_rate: bool = False  # or else the cells are times


def program_rows(name: str, items: str) -> dict[str, tuple[Figure, Figure | None]]:
    baseline = "NumPy" if name == "Voxels" else "SciPy"
    cpu = Figure(baseline, "Program, EPYC", f"{name} | 1,000,000", 2, 3)
    return {
        f"Whole program, 10^{power} {items}": (
            Figure("CuPy", "Program, H200", f"{name} | {10**power:,} |", 2, 3),
            cpu if power == 6 else None,
        )
        for power in (4, 6, 7)
    }


JOBS: dict[str, tuple[Figure, Figure | None]] = {
    "`select`": (
        Figure("CUB", "`select` | Kept", "2^28 int32 | 50%", 3, 5),
        Figure("NumPy", "Runtime | `select`", "Intel | 2^24 int32 | 50%", 4, 8),
    ),
    "`scan`": (
        Figure("CUB", "`scan` | Plain", "2^28 int32", 2, 3),
        Figure("NumPy", "Runtime | `scan`", "Intel | 2^24 int32", 3, 6),
    ),
    "`reduce`": (
        Figure("CUB", "`reduce` | Plain", "2^28 int32", 1, 2),
        Figure("NumPy", "Runtime | `reduce`", "Intel | 2^24 int32", 2, 5),
    ),
    "`sort`": (
        Figure("CUB", "Keys | H200", "uint32", 1, 2),
        Figure("NumPy", "Keys | H200", "uint32", 3, 4),
    ),
    "`bincount`, 4,096 bins": (
        Figure("CUB", "`bincount`", "4,096", 1, 3),
        Figure("NumPy", "`bincount`", "4,096", 4, 5),
    ),
    "Look-up in a hash map": (
        Figure("cuCollections", "A user's kernel", "Random int32", 4, 6, True),
        Figure("pandas", "On arrays", "Ice Lake", 3, 7, True),
    ),
    "Fused softmax": (
        Figure("PyTorch", "H200, 2^28 items | `fuse`", "Softmax, rows of 1024", 1, 3),
        Figure("NumPy", "Xeon at 2.6", "Softmax, rows of 1024", 1, 2),
    ),
    "2D stencil": (
        Figure("A plain kernel", "H200 | Grid", "2D 5-point |", 5, 6, True),
        Figure("Numba", "Two EPYC", "2D 5-point |", 5, 7, True),
    ),
    "`coop_push`": (
        Figure("`atomic_inc`", "H200 | Kept", "2^28 | 50%", 3, 2),
        Figure("`atomic_inc`", "Runtime | Items", "Intel | 2^24 | 50%", 4, 3),
    ),
    "Barrier across 1,056 groups": (
        Figure("CUDA's `grid.sync`", "Device | Groups", "H200 | 1,056", 2, 4),
        None,
    ),
    **program_rows("Particles", "particles"),
    **program_rows("Image", "pixels"),
    **program_rows("Voxels", "points"),
    "Whole program, 10^4 points, a new size": (
        Figure("CuPy", "Program, H200", "Voxels, a new size", 2, 3),
        None,
    ),
}


def speed_of(figure: Figure, page: str) -> float:
    """From the first table and row that match. Of ranges, it takes the ends that are worst."""
    table = page[page.index(f"\n\n| {figure.table}") :].split("\n\n")[1].splitlines()
    cells = next(line for line in table if line.startswith(f"| {figure.row}")).split("|")[1:]
    own, peer = (
        [float(each) for each in re.findall(r"[\d.]+", re.sub(r",|\(.*", "", cells[column]))]
        for column in (figure.own, figure.peer)
    )
    return min(own) / max(peer) if figure.is_rate else min(peer) / max(own)


def headline_rows(page: str) -> Iterator[str]:
    for job, figures in JOBS.items():
        cells = (
            f"{speed_of(each, page):.2f} | {each.baseline}" if each else "|" for each in figures
        )
        yield f"| {job} | {' | '.join(cells)} |\n"


def draw(page: str, out: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "clcoop", "font.size": 9})
    chart, panels = plt.subplots(
        1, 2, figsize=(8.5, 5), sharex=True, sharey=True, layout="constrained"
    )
    names = [job.replace("`", "") for job in JOBS]
    for side, (axes, title) in enumerate(
        zip(panels, ("NVIDIA H200", "Two CPU cores"), strict=True)
    ):
        for name, figures in zip(names, JOBS.values(), strict=True):
            if figure := figures[side]:
                speed = speed_of(figure, page)
                bar = axes.barh(name, speed, color="C0" if speed >= 1 else "C1")
                label = f"{speed:.2f} x {figure.baseline.replace('`', '')}"
                axes.annotate(label, (max(speed, 1) + 0.2, bar[0].get_center()[1]), va="center")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=title, xlabel="Times as fast as the baseline", xlim=(0, 16))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    chart.savefig(out, metadata={"Date": None, "Creator": None} if out.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "docs/pictures/speed.svg")
    parser.add_argument("--check", action="store_true", help="fail on a stale table, and leave it")
    options, page = parser.parse_args(), (ROOT / "docs/performance.md").read_text(encoding="utf-8")
    table = HEADING + "".join(headline_rows(page))
    for file in (ROOT / "README.md", ROOT / "docs/performance.md"):
        old = file.read_text(encoding="utf-8")
        new = re.sub(re.escape(HEADING) + r"(\|.*\n)*", lambda _: table, old)
        if not options.check:
            file.write_text(new, encoding="utf-8")
        elif table not in old:
            raise SystemExit(f"the table of {file.name} is stale: run benchmarks/chart.py")
    draw(page, options.out)


if __name__ == "__main__":
    main()
