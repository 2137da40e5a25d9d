"""Chooses the depth and the tiling that should be quickest on a device."""

import functools
from collections.abc import Iterator

from clcoop.runtime.build.cache import cached
from clcoop.stencils.kernels import cells, planes
from clcoop.stencils.planning import patch_costs
from clcoop.stencils.planning.tiling import Pass, Problem, Tiling

MOST_DEPTH = 32
_LONG_RUN = 16  # passes
_MOST_STREAMED = 2**30  # cells of a plane, or planes, since streaming counts them in ints
_SPARE_ROWS = 512  # by which a tile may reach beyond the grid


def choose(problem: Problem, depth: int | None, steps: int) -> Tiling:
    """The quickest of that depth, or else of any."""
    if depth is None:
        return choose_within(problem, MOST_DEPTH, steps)
    if (tiling := fitting(problem, depth)) is None:
        deepest = next(each for each in range(depth, 0, -1) if fitting(problem, each))
        raise ValueError(
            f"a depth of {depth} does not fit on this device's chip: the most for this stencil is"
            f" {deepest}, and without depth= the quickest is chosen"
        )
    return tiling


def choose_within(problem: Problem, most_depth: int, steps: int, surcharge: float = 0) -> Tiling:
    """Each step of depth makes a pass dearer by the share `surcharge`. Long runs agree, so that
    they share a build."""
    most = min(most_depth, problem.policy.depths[problem.scheme.rank - 1])
    return _quickest_for(problem, most, steps if steps < _LONG_RUN * most else 0, surcharge)


def passes_of(problem: Problem, tiling: Tiling, steps: int) -> dict[int, Pass]:
    """Builds the whole pass and the last, and gives each by its steps."""
    counts = {min(tiling.depth, steps), steps % tiling.depth} - {0}
    return {count: _pass_of(problem, tiling, count) for count in counts}


@cached
def _pass_of(problem: Problem, tiling: Tiling, steps: int) -> Pass:
    return tiling.make_pass(problem, steps)


@functools.lru_cache(maxsize=256)
def _quickest_for(problem: Problem, most_depth: int, steps: int, surcharge: float) -> Tiling:
    """With no `steps`, in the long run."""
    depths = range(1, min(most_depth, steps or most_depth) + 1)
    tilings = [each for depth in depths if (each := fitting(problem, depth)) is not None]

    def cost(each: Tiling) -> float:
        passes = -(-steps // each.depth) or 1 / each.depth
        return passes * each.cost * (1 + surcharge * each.depth)

    return min(tilings, key=cost)


@functools.lru_cache(maxsize=1024)
def fitting(problem: Problem, depth: int) -> Tiling | None:
    """The quickest of that depth, if any fits."""
    return min(_tilings(problem, depth), key=lambda each: each.cost, default=None)


def _tilings(problem: Problem, depth: int) -> Iterator[Tiling]:
    if depth == 1:
        yield cells.tiling_of(problem)
    length, rows, columns = problem.size
    if max(length, (rows + _SPARE_ROWS * (problem.scheme.rank == 3)) * columns) <= _MOST_STREAMED:
        shape = patch_costs if problem.policy.group_sizes else planes
        yield from shape.tilings_of(problem, depth)
