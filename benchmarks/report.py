"""What the benchmarks share: a heading, and Markdown tables of checked timings."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyopencl as cl

from clcoop.cli.contest import Contender, median_seconds
from clcoop.runtime import paths, probes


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


def checked_milliseconds(contenders: Sequence[Contender], budget: float = 0.2) -> list[str]:
    times = median_seconds(contenders, budget)
    for contender in contenders:
        if not contender.is_right():
            raise SystemExit(f"{contender.name} gave a wrong result")
    return [f"{seconds * 1e3:.{3 if seconds < 0.01 else 1}f}" for seconds in times]


@contextmanager
def portable_path() -> Iterator[None]:
    """Programs and lists made in this block take the portable path."""
    earlier = os.environ.get("CLCOOP_PORTABLE", "")
    os.environ["CLCOOP_PORTABLE"] = "1"
    try:
        yield
    finally:
        os.environ["CLCOOP_PORTABLE"] = earlier
