"""The heat equation in Numba and in Devito, on all cores, where those are installed."""

import importlib.util
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from clcoop.measure.contest import Contender, Items

Check = Callable[[Items], bool]


def contenders(start: Items, k: float, steps: int, is_right: Check) -> Iterator[Contender]:
    for name, make in (("Numba", _numba), ("Devito", _devito)):
        if importlib.util.find_spec(name.lower()):
            yield _contender(name, *make(start, k, steps), start, steps, is_right)


def _contender(
    name: str, run: Callable[[], object], pair: Any, start: Items, steps: int, is_right: Check
) -> Contender:
    """`run` steps between the two of `pair`, in place. Setting them back is not timed."""

    def check() -> bool:
        pair[0][...] = pair[1][...] = start
        run()
        return is_right(np.asarray(pair[steps % 2]))

    pair[0][...] = pair[1][...] = start
    return Contender(name, run, check)


def _numba(start: Items, k: float, steps: int) -> tuple[Callable[[], object], Any]:
    import numba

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
    return lambda: [step(pair[n % 2], pair[1 - n % 2], *numbers) for n in range(steps)], pair


def _devito(start: Items, k: float, steps: int) -> tuple[Callable[[], object], Any]:
    os.environ.setdefault("DEVITO_LANGUAGE", "openmp")
    os.environ.setdefault("DEVITO_LOGGING", "ERROR")
    import devito

    extent = tuple(side - 1.0 for side in start.shape)
    grid = devito.Grid(start.shape, extent, dtype=start.dtype.type)
    u = devito.TimeFunction(name="u", grid=grid, space_order=2)
    update = devito.Eq(u.forward, u + k * u.laplace, subdomain=grid.interior)
    operator = devito.Operator(update, subs=grid.spacing_map)
    u.data[0] = u.data[1] = start
    return lambda: operator.apply(time_M=steps - 1, autotune=("basic", "runtime")), u.data
