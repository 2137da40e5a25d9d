"""Draws the chart of docs/performance.md from that page's own tables."""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent / "docs"


class Bar(NamedTuple):
    label: str
    table: str  # how its heading begins
    row: str  # and its row
    own: str  # clcoop's column
    peer: str
    is_rate: bool = False  # or else the figures are times


PANELS = {
    "NVIDIA H200, or H100 where marked": [
        Bar("select / CUB", "`select` | Kept", "2^28 int32 | 50%", "With `out`", "CUB"),
        Bar("scan / CUB", "`scan` | Plain", "2^28 int32", "With `out`", "CUB"),
        Bar("reduce / CUB", "`reduce` | Plain", "2^28 int32", "Plain", "CUB"),
        Bar("sort / CUB", "Keys | H200", "uint32", "H200", "CUB"),
        Bar(
            "sync of 1,056 groups / grid.sync",
            "Device | Groups",
            "H200 | 1,056",
            "`coop_grid_sync`",
            "CUDA's `grid.sync`",
        ),
        Bar("row update / cupy.fuse (H100)", "H100, 2^28", "Row update", "`fuse`", "`cupy.fuse`"),
        Bar(
            "Ragged / ListOfListsBuilder (H100)",
            "Device | Even",
            "H100",
            "Even cloud: `Ragged`",
            "`ListOfListsBuilder`",
        ),
        Bar("2D stencil / plain kernel", "H200 | Grid", "2D 5-point |", "`stencil`", "Plain", True),
        Bar("3D stencil / plain kernel", "H200 | Grid", "3D 7-point |", "`stencil`", "Plain", True),
    ],
    "Two Xeon cores, Intel's runtime": [
        Bar(
            "select / NumPy",
            "Runtime | `select`",
            "Intel | 2^24 int32 | 50%",
            "With `out`",
            "NumPy",
        ),
        Bar("scan / NumPy", "Runtime | `scan`", "Intel | 2^24 int32", "With `out`", "NumPy"),
        Bar("reduce / NumPy", "Runtime | `reduce`", "Intel | 2^24 int32", "Plain", "NumPy"),
        Bar(
            "row update / numexpr",
            "EPYC and Intel's runtime, 2^24",
            "Row update, on the Skylake",
            "`fuse`",
            "numexpr",
        ),
        Bar("2D stencil / Numba", "Skylake and", "2D 5-point |", "`stencil`", "Numba", True),
        Bar("3D stencil / plain kernel", "Skylake and", "3D 7-point |", "`stencil`", "Plain", True),
    ],
}


def speed_of(bar: Bar, page: str) -> float:
    """From the first table and row that match."""
    table = page[page.index(f"\n\n| {bar.table}") :].split("\n\n")[1].splitlines()
    row = next(line for line in table if line.startswith(f"| {bar.row}"))
    columns, cells = ([cell.strip() for cell in line.split("|")] for line in (table[0], row))
    own, peer = (
        float(re.sub(r",| \(.*", "", cells[columns.index(name)])) for name in (bar.own, bar.peer)
    )
    return own / peer if bar.is_rate else peer / own


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=DOCS / "pictures/speed.svg")
    out, page = parser.parse_args().out, (DOCS / "performance.md").read_text(encoding="utf-8")
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "clcoop", "font.size": 9})
    heights = list(map(len, PANELS.values()))
    figure, panels = plt.subplots(
        2, figsize=(7.5, 5), sharex=True, height_ratios=heights, layout="constrained"
    )
    for axes, (title, bars) in zip(panels, PANELS.items(), strict=True):
        drawn = axes.barh([bar.label for bar in bars], [speed_of(bar, page) for bar in bars])
        axes.bar_label(drawn, fmt="%.2fx", padding=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_title(title, loc="left")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("clcoop's speed over the peer's, which is 1")
    figure.savefig(out, metadata={"Date": None, "Creator": None} if out.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
