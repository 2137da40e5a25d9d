"""The benchmark's stencils in Numba and in Devito, on all cores, where those are installed."""

import importlib.util
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.measure.contest import Contender, Items

Check = Callable[[Sequence[Items]], bool]


class Peer(NamedTuple):
    run: Callable[[], object]  # in place
    starts: Sequence[tuple[Any, int]]  # its buffers, each with the array that it begins as
    results: Sequence[Any]


def contenders(
    scheme: str, arrays: Sequence[Items], k: float, steps: int, is_right: Check
) -> Iterator[Contender]:
    """`scheme` is heat, wave or yee."""
    for name, make in _PEERS[scheme].items():
        if importlib.util.find_spec(name.lower()):
            yield _contender(name, make(arrays, k, steps), arrays, is_right)


def _contender(name: str, peer: Peer, arrays: Sequence[Items], is_right: Check) -> Contender:
    """Setting its buffers back is not timed."""

    def set_back() -> None:
        for buffer, number in peer.starts:
            buffer[...] = arrays[number]

    def check() -> bool:
        set_back()
        peer.run()
        return is_right([np.asarray(each) for each in peer.results])

    set_back()
    return Contender(name, peer.run, check)


def _numba_heat(arrays: Sequence[Items], k: float, steps: int) -> Peer:
    import numba

    start = arrays[0]

    def flat(u: Any, new: Any, k: Any, count: Any) -> None:
        for y in numba.prange(1, u.shape[0] - 1):
            for x in range(1, u.shape[1] - 1):
                around = u[y - 1, x] + u[y + 1, x] + u[y, x - 1] + u[y, x + 1]
                new[y, x] = u[y, x] + k * (around - count * u[y, x])

    def solid(u: Any, new: Any, k: Any, count: Any) -> None:
        for z in numba.prange(1, u.shape[0] - 1):
            for y in range(1, u.shape[1] - 1):
                for x in range(1, u.shape[2] - 1):
                    around = u[z - 1, y, x] + u[z + 1, y, x] + u[z, y - 1, x] + u[z, y + 1, x]
                    around += u[z, y, x - 1] + u[z, y, x + 1]
                    new[z, y, x] = u[z, y, x] + k * (around - count * u[z, y, x])

    step = numba.njit(parallel=True, fastmath=True)(flat if start.ndim == 2 else solid)
    pair, numbers = [start.copy(), start.copy()], np.array([k, 2 * start.ndim], start.dtype)
    return Peer(
        lambda: [step(pair[n % 2], pair[1 - n % 2], *numbers) for n in range(steps)],
        [(each, 0) for each in pair],
        [pair[steps % 2]],
    )


def _devito_grid(start: Items) -> tuple[Any, Any]:
    """With the module."""
    os.environ.setdefault("DEVITO_LANGUAGE", "openmp")
    os.environ.setdefault("DEVITO_LOGGING", "ERROR")
    import devito

    extent = tuple(side - 1.0 for side in start.shape)
    return devito, devito.Grid(start.shape, extent, dtype=start.dtype.type)


def _devito_run(devito: Any, grid: Any, updates: list[Any], steps: int) -> Callable[[], object]:
    """Its blocks are tuned once, untimed, and the quickest serve every run."""
    operator = devito.Operator(updates, subs=grid.spacing_map)
    tuned = operator.arguments(time_m=0, time_M=100, autotune=("aggressive", "preemptive"))
    blocks = {name: size for name, size in tuned.items() if name.endswith("_blk0_size")}
    return lambda: operator.apply(time_m=0, time_M=steps - 1, **blocks)


def _devito_heat(arrays: Sequence[Items], k: float, steps: int) -> Peer:
    devito, grid = _devito_grid(arrays[0])
    u = devito.TimeFunction(name="u", grid=grid, space_order=2)
    update = devito.Eq(u.forward, u + k * u.laplace, subdomain=grid.interior)
    run = _devito_run(devito, grid, [update], steps)
    return Peer(run, [(u.data[0], 0), (u.data[1], 0)], [u.data[steps % 2]])


def _devito_wave(arrays: Sequence[Items], k: float, steps: int) -> Peer:
    """The new level overwrites the oldest. `arrays` must agree on the four cells at each side."""
    devito, grid = _devito_grid(arrays[0])

    class Inner(devito.SubDomain):  # type: ignore[misc, name-defined]
        name = "inner"

        def define(self, dimensions: Sequence[Any]) -> dict[Any, Any]:
            return dict.fromkeys(dimensions, ("middle", 4, 4))

    options = {"grid": grid, "space_order": 8}
    u = devito.TimeFunction(name="u", time_order=2, save=devito.Buffer(2), **options)
    speed = devito.Function(name="speed", **options)
    new = 2 * u - u.backward + k * speed * u.laplace
    run = _devito_run(devito, grid, [devito.Eq(u.forward, new, subdomain=Inner(grid=grid))], steps)
    starts = [(u.data[0], 0), (u.data[1], 1), (speed.data, 2)]
    return Peer(run, starts, [u.data[steps % 2], u.data[1 - steps % 2]])


def _devito_yee(arrays: Sequence[Items], k: float, steps: int) -> Peer:
    """In place, with zeros beyond the sides."""
    devito, grid = _devito_grid(arrays[0])
    fields = [
        devito.TimeFunction(name=kind + axis, grid=grid, space_order=1, save=devito.Buffer(1))
        for kind in "eh"
        for axis in "xyz"
    ]

    def curl(of: Sequence[Any], part: int, move: int) -> Any:
        def difference(field: int, axis: int) -> Any:
            along = grid.dimensions[axis % 3]
            return of[field % 3].subs(along, along + move * along.spacing) - of[field % 3]

        return difference(part + 2, part + 1) - difference(part + 1, part + 2)

    e, h = fields[:3], fields[3:]
    new_h = [each.forward for each in h]
    updates = [devito.Eq(h[n].forward, h[n] - k * curl(e, n, 1)) for n in range(3)]
    updates += [devito.Eq(e[n].forward, e[n] - k * curl(new_h, n, -1)) for n in range(3)]
    buffers = [each.data[0] for each in fields]
    run = _devito_run(devito, grid, updates, steps)
    return Peer(run, [(each, number) for number, each in enumerate(buffers)], buffers)


_PEERS = {
    "heat": {"Numba": _numba_heat, "Devito": _devito_heat},
    "wave": {"Devito": _devito_wave},
    "yee": {"Devito": _devito_yee},
}
