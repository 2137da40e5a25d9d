"""The stencils that tuning and the benchmark of scaling time."""

from typing import Any


def flat_heat(u: Any) -> Any:
    return (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] + 4 * u) / 8


def solid_heat(u: Any) -> Any:
    sides = u[-1, 0, 0] + u[1, 0, 0] + u[0, -1, 0] + u[0, 1, 0] + u[0, 0, -1] + u[0, 0, 1]
    return (sides + 2 * u) / 8
