"""The ``clcoop`` command."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Collection, Sequence

from rich.console import Console

from clcoop.cli.check import check
from clcoop.cli.demo import demo
from clcoop.cli.devices import devices
from clcoop.cli.tune import tune
from clcoop.errors import Error
from clcoop.selftest.trials import TRIALS
from clcoop.tuning.knobs import FAMILIES
from clcoop.version import VERSION

_INTERRUPTED = 130  # as shells report Ctrl-C
_LONGEST_TIMEOUT = 86_400


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    command: Callable[..., int] = options.pop("command")
    if (device := options.pop("device", None)) is not None:
        os.environ["PYOPENCL_CTX"] = device  # which further processes inherit
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    try:
        return command(console, **options)
    except (Error, ValueError) as error:
        print(f"clcoop: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED


def parser() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser(
        prog="clcoop", description="Cooperative primitives for your own OpenCL kernels."
    )
    whole.add_argument("--version", action="version", version=f"clcoop {VERSION}")
    commands = whole.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[..., int], summary: str) -> argparse.ArgumentParser:
        one = commands.add_parser(command.__name__, help=summary, description=summary)
        one.set_defaults(command=command)
        if command is not devices:
            one.add_argument("--device", help="as in PYOPENCL_CTX; `clcoop devices` lists them")
        return one

    add(demo, "time clcoop beside the usual hand-written kernels, and check the results")
    add(devices, "list the OpenCL devices and the path that each takes")
    _add_parts(add(check, "test every primitive, and print a report for a bug ticket"), TRIALS)
    tuning = add(tune, "search for faster policies for a device, and save them for later runs")
    _add_parts(tuning, FAMILIES)
    tuning.add_argument("--reset", action="store_true", help="return to the shipped policies")
    return whole


def _add_parts(command: argparse.ArgumentParser, names: Collection[str]) -> None:
    listed = f"some of {', '.join(names)}"
    command.add_argument("--only", nargs="+", choices=names, metavar="NAME", help=listed)
    limit = "the limit for each process (default: %(default)g)"
    command.add_argument("--timeout", type=_seconds, default=120.0, metavar="SECONDS", help=limit)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= _LONGEST_TIMEOUT:
        raise argparse.ArgumentTypeError(f"must be above 0 and at most {_LONGEST_TIMEOUT}")
    return seconds
