"""Turns the formula of a fused function on whole arrays into formulas for one rank's parts.

A total that crosses a cut becomes one more argument. Ahead of the function itself come rounds,
each of which finds this rank's share of the totals that need only those of earlier rounds.
"""

import functools
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from clcoop.algorithms.parts.totals import Cuts
from clcoop.dispatch.parts import Decomposition
from clcoop.expr.tracer.formula import Assembly, Formula, Intermediate, Result, Total
from clcoop.expr.tracer.graph import ArraySource, Graph, Step, needed_for
from clcoop.expr.tracer.views import Shaped, whole
from clcoop.runtime.memory.strides import Shape

_NEIGHBOURS = (
    "with a partition, a fused function cannot slice, index or transpose an axis that is cut, since"
    " other ranks have those items: use np.where with a mask, or a stencil"
)


class Given(NamedTuple):
    """An argument, with the shape that it would have on one device."""

    shape: Shape = ()
    cuts: tuple[tuple[int, int], ...] = ()


class Crossing(NamedTuple):
    """A total that crosses a cut."""

    argument: int  # the position that it takes
    total: Total
    cuts: Cuts  # of its items


class Rounds(NamedTuple):
    totals: list[tuple[Formula, list[Crossing]]]
    last: Formula
    cuts: list[Cuts]  # of each result
    digest: bytes  # of the whole arrays' formula


@functools.lru_cache(maxsize=256)
def rounds_of(formula: Formula, args: tuple[Given, ...], cut: Decomposition, rank: int) -> Rounds:
    parts = _Parts(formula, args, cut, rank)
    count, crossings, levels = len(args), dict[int, Crossing](), dict[int, int]()
    intermediates: list[Intermediate] = []
    for position, array in enumerate(formula.intermediates, count):
        needs = array.writes if isinstance(array, Assembly) else [array.items]
        sources = (source for each in needs for source in parts.sources(each))
        levels[position] = max((levels.get(each.position, 0) for each in sources), default=0)
        parts.cuts[position] = cuts = parts.cuts_of(needs[0])
        if isinstance(array, Assembly):
            intermediates.append(array._replace(writes=parts.written(array.writes, position)))
            continue
        intermediates.append(total := array._replace(items=parts.local(array.items, cuts)))
        if cuts.keys() & array.axes:
            if array.op.startswith("arg"):
                raise TypeError(f"with a partition, {array.op} cannot run along a cut axis")
            levels[position] += 1
            crossings[position] = Crossing(count + len(crossings), total, cuts)
            parts.cuts[position] = {n: cuts[n] for n in cuts if n not in array.axes}

    def moved(step: Step) -> Step:
        if not isinstance(source := step.detail, ArraySource) or source.position < count:
            return step
        crossing = crossings.get(source.position)
        position = crossing.argument if crossing else source.position + len(crossings)
        return step._replace(detail=source._replace(position=position))

    last = formula._replace(
        steps=tuple(map(moved, formula.steps)),
        returned=tuple(parts.local(each, parts.cuts_of(each)) for each in formula.returned),
        assigned=parts.written(formula.assigned),
        faults=tuple(parts.local(each, parts.cuts_of(each)) for each in formula.faults),
        intermediates=tuple(intermediates),
    )
    totals = []
    for level in sorted({levels[position] for position in crossings}):
        own = {at + len(crossings): each for at, each in crossings.items() if levels[at] == level}
        totals.append((_returning(last, own), list(own.values())))
    returned = list(map(parts.cuts_of, formula.returned))
    return Rounds(totals, last, returned, hashlib.sha256(repr(formula).encode()).digest())


def _returning(formula: Formula, crossings: dict[int, Crossing]) -> Formula:
    """The totals at those positions, in place of all that it returns or changes."""
    graph, returned = Graph(formula.steps), []
    for position, (_, total, _) in crossings.items():
        source = ArraySource(position, window=whole(total.shape).window)
        returned.append(
            Result(graph.add(Step("load", total.dtype, (), source)).number, total.shape)
        )
    return formula._replace(
        steps=graph.steps(), returned=tuple(returned), is_tuple=True, assigned=(), faults=()
    )


class _Parts:
    """Follows the cut axes from the arguments to each value."""

    def __init__(
        self, formula: Formula, args: Sequence[Given], cut: Decomposition, rank: int
    ) -> None:
        self._steps, self._args = formula.steps, args
        self._whole, self._local = cut.shape, cut.local_shape(rank)
        self._cut_lengths = {cut.shape[axis] for axis in cut.cut_axes}
        self.cuts: dict[int, Cuts] = {n: dict(each.cuts) for n, each in enumerate(args)}

    def sources(self, result: Result) -> list[ArraySource]:
        details = (step.detail for step in needed_for(self._steps, [result.step]).values())
        return [each for each in details if isinstance(each, ArraySource)]

    def cuts_of(self, result: Result, *targets: ArraySource) -> Cuts:
        lengths, found = result.shape.lengths, dict[int, int | None]()
        for source in [*self.sources(result), *targets]:
            for axis, (start, step, along) in enumerate(source.window):
                grid_axis = self.cuts[source.position].get(axis)
                if along is None or along >= 0:  # one item, or a gather
                    if grid_axis is not None:
                        raise TypeError(_NEIGHBOURS)
                    continue
                place = along + len(lengths)
                if grid_axis is not None and (start, step, lengths[place]) != (
                    (0, 1, self._whole[grid_axis])
                ):
                    raise TypeError(_NEIGHBOURS)
                if found.setdefault(place, grid_axis) != grid_axis:
                    raise ValueError(
                        "with a partition, an axis that is cut meets one that is not, or is cut"
                        " otherwise: pass this rank's part of each array, and transpose none"
                    )
        cuts = {axis: each for axis, each in found.items() if each is not None}
        if len(set(cuts.values())) < len(cuts):
            raise TypeError(_NEIGHBOURS)
        # No load tells of the axes of np.zeros_like(x).
        unknown = [n for n, each in enumerate(lengths) if each in self._cut_lengths]
        if unknown := [axis for axis in unknown if axis not in found]:
            models = {each.cuts for each in self._args if each.shape == lengths}
            if not models:  # the last axis may be a vector's components
                models = {
                    each.cuts for each in self._args if each.shape == lengths[:-1] and each.cuts
                }
            model = dict(models.pop()) if len(models) == 1 else None
            if model is None or any(model.get(axis) != each for axis, each in found.items()):
                raise TypeError(
                    "with a partition, np.zeros_like and the like need the shape of an argument,"
                    " and all arguments of that shape must be cut alike: pass such an array instead"
                )
            cuts = model
        return cuts

    def local(self, result: Result, cuts: Cuts) -> Result:
        axes = enumerate(result.shape.lengths)
        lengths = tuple(self._local[cuts[axis]] if axis in cuts else each for axis, each in axes)
        return result._replace(shape=Shaped(lengths))

    def written(self, writes: Sequence[Result], position: int | None = None) -> tuple[Result, ...]:
        """Into their arguments, or else into the intermediate array at that position."""
        local = []
        for each in writes:
            assert each.argument is not None
            target = each.argument._replace(position=position or each.argument.position)
            local.append(self.local(each, self.cuts_of(each, target)))
        return tuple(local)
