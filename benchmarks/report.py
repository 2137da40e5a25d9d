"""What the benchmarks share: a heading, and Markdown tables of checked timings."""

import argparse
import copy
import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyopencl as cl

import clcoop
from clcoop.dispatch.workspace import workspace_of
from clcoop.measure.contest import Contender, ContestJob, median_seconds
from clcoop.runtime.device import paths, probes


def example(name: str) -> Any:
    """A module of the examples' folder, so that what is timed is what users copy."""
    sys.path.append(os.fspath(Path(__file__).resolve().parent.parent / "examples"))
    return importlib.import_module(name)


def at_density(whole: ContestJob, density: float) -> ContestJob:
    """The same items with another limit."""
    job = copy.copy(whole)
    job.limit = job.host.dtype.type(density * job.end).item()
    for answer in ("kept", "_sorted"):
        vars(job).pop(answer, None)
    return job


def held_bytes(queue: cl.CommandQueue) -> int:
    """Of the results and the scratch that clcoop has for a queue, in use or idle."""
    own = workspace_of(queue)
    return int(own.pool.blocks.managed_bytes) + own.records.nbytes + own.totals.nbytes


def plain_kernel(kernel: clcoop.Kernel) -> Any:
    """PyOpenCL's own kernel, for a peer that must not pay for clcoop's checks."""
    return kernel._bare.kernel


def table_parser(description: str | None, tables: Sequence[str]) -> argparse.ArgumentParser:
    """The command line of a benchmark that has several tables of one size."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--power", type=int, help="the size, as a power of two")
    return parser


def print_device(queue: cl.CommandQueue) -> None:
    device = queue.device
    print(
        f"{device.name}, {device.max_compute_units} compute units, {device.platform.name}"
        f" {device.driver_version}, path {probes.path_of(device)}\n"
    )


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: object) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def full_power(queue: cl.CommandQueue) -> int:
    """The headline size is 2 to this power."""
    return 24 if paths.is_cpu(queue.device) else 28


def checked_seconds(contenders: Sequence[Contender], budget: float = 0.2) -> list[float]:
    times = median_seconds(contenders, budget)
    for contender in contenders:
        if not contender.is_right():
            raise SystemExit(f"{contender.name} gave a wrong result")
    return times


def checked_milliseconds(
    contenders: Sequence[Contender], budget: float = 0.2, scale: float = 1
) -> list[str]:
    times = [scale * seconds for seconds in checked_seconds(contenders, budget)]
    return [f"{seconds * 1e3:.{3 if seconds < 0.01 else 1}f}" for seconds in times]


class Table:
    """Rows of checked timings. The first row's contenders give the heading."""

    def __init__(self, title: str, *labels: str, scale: float = 1) -> None:
        """Figures are milliseconds, times `scale`."""
        self._title, self._labels, self._scale = title, labels, scale
        self._names: list[str] = []

    def add(self, labels: Sequence[object], contenders: Sequence[Contender]) -> None:
        names = [each.name for each in contenders]
        if not self._names:
            print(f"\n{self._title}\n")
            print_heading(*self._labels, *names)
            self._names = names
        times = dict(zip(names, checked_milliseconds(contenders, scale=self._scale), strict=True))
        print_row(*labels, *(times.get(name, "") for name in self._names))


def on_portable_path(contender: Contender) -> Contender:
    """For an algorithm, which looks up its path at each call. Switching takes microseconds."""

    def run() -> None:
        with portable_path():
            contender.run()

    def is_right() -> bool:
        with portable_path():
            return contender.is_right()

    return Contender(contender.name, run, is_right)


@contextmanager
def portable_path() -> Iterator[None]:
    """Programs and lists made in this block take the portable path."""
    earlier = os.environ.get("CLCOOP_PORTABLE")
    os.environ["CLCOOP_PORTABLE"] = "1"
    try:
        yield
    finally:
        if earlier is None:
            del os.environ["CLCOOP_PORTABLE"]
        else:
            os.environ["CLCOOP_PORTABLE"] = earlier
