"""The ``clcoop`` command."""

import argparse
import sys
from collections.abc import Sequence

from rich.console import Console

from clcoop.cli.demo import demo
from clcoop.cli.devices import devices
from clcoop.errors import Error
from clcoop.version import VERSION

_COMMANDS = {
    "demo": (demo, "time clcoop beside the usual hand-written kernels, and check the results"),
    "devices": (devices, "list the OpenCL devices and the path that each takes"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="clcoop", description="Cooperative primitives for your own OpenCL kernels."
    )
    parser.add_argument("--version", action="version", version=f"clcoop {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary)
    command, _ = _COMMANDS[parser.parse_args(arguments).command]
    try:
        return command(Console(markup=False, highlight=False, emoji=False, soft_wrap=True))
    except (Error, ValueError) as error:
        print(f"clcoop: {error}", file=sys.stderr)
        return 1
