"""A fused function's call on a partition. It is traced for the whole arrays: see formula.py."""

import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.lib import recfunctions

from clcoop.algorithms.fuse.launches import plan_formula
from clcoop.algorithms.parts import totals
from clcoop.algorithms.parts.formula import Crossing, Given, Rounds, rounds_of
from clcoop.algorithms.parts.totals import Host
from clcoop.dispatch.call import Plans
from clcoop.dispatch.parts import Decomposition, Parts, Shared, Terms
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.tracing import traceable
from clcoop.dispatch.workspace import workspace_of
from clcoop.expr.tracer.formula import Formula
from clcoop.expr.tracer.tracer import ArrayKind, Signature, Tracer
from clcoop.runtime.launch.events import event_list
from clcoop.runtime.memory.allocation import check_array, may_overlap
from clcoop.runtime.memory.pools import Allocator
from clcoop.runtime.memory.strides import Shape

_ACTION = "a fused function's call"
_ARRAYS = cla.Array, np.ndarray


class FusedCall:
    def __init__(
        self, parts: Parts, plans: Plans, labels: tuple[str, ...], args: Sequence[Any]
    ) -> None:
        self._parts, self._plans, self._labels, self._args = parts, plans, labels, args
        self._cut = parts._decomposition

    def run(
        self,
        tracer: Tracer,
        names: tuple[str, ...],
        find_outs: Callable[[], list[Any]],
        queue: cl.CommandQueue | None,
        allocator: Allocator | None,
        wait_for: Iterable[cl.Event] | None,
    ) -> Any:
        def shapes() -> tuple[None, list[Shape | None]]:
            self._outs, self._wait_for = find_outs(), event_list(wait_for)
            self._queue = self._parts._queue_for(queue, *self._args, *self._outs)
            pairs = zip(self._labels, self._args, strict=True)
            self._args = [None if arg is None else traceable(label, arg) for label, arg in pairs]
            return None, [arg.shape if isinstance(arg, _ARRAYS) else None for arg in self._args]

        _, all_shapes = self._parts._together(_ACTION, shapes)
        rounds = self._parts._agreed(_ACTION, lambda: self._trace(tracer, names, all_shapes))
        self._totals: list[Any] = [None] * sum(len(each) for _, each in rounds.totals)
        for formula, crossings in rounds.totals:
            self._find_totals(formula, crossings)
        return self._finish(rounds, allocator)

    def _trace(
        self, tracer: Tracer, names: tuple[str, ...], all_shapes: list[list[Shape | None]]
    ) -> tuple[Rounds, Terms]:
        if len({tuple(each is None for each in shapes) for shapes in all_shapes}) > 1:
            raise ValueError("all ranks must pass arrays as the same arguments, and do not")
        self._given = given = tuple(
            map(functools.partial(_given, self._cut), self._labels, zip(*all_shapes, strict=True))
        )
        if self._cut.cut_axes and not any(each.cuts for each in given):
            local = self._cut.local_shape(self._parts._rank)
            raise ValueError(f"no argument has the shape of this rank's part, {local}")
        kinds = tuple(
            ArrayKind(arg.dtype if arg.dtype.isnative else arg.dtype.newbyteorder("="), each.shape)
            if isinstance(arg, _ARRAYS)
            else type(arg)
            for arg, each in zip(self._args, given, strict=True)
        )
        has_double = workspace_of(self._queue).target.has_double
        out_dtypes = tuple(None if out is None else out.dtype for out in self._outs)
        signature = Signature(kinds, has_double, names, out_dtypes, sees_one_item=False)
        trace, self._tape = tracer.trace(signature, self._args)
        rounds = rounds_of(trace.formula, given, self._cut, self._parts._rank)
        self._check_outs(rounds)
        if rounds.totals:
            self._check_aliases(rounds.last)
        slots: list[Any] = [step.detail for step in trace.formula.steps if step.op == "scalar"]
        terms: Terms = {
            "the function and its dtypes": rounds.digest,
            "the numbers that the function uses": [repr(self._tape[slot]) for slot in slots],
        }
        coords = self._cut.coords(self._parts._rank)
        for label, arg, each in zip(self._labels, self._args, given, strict=True):
            if isinstance(arg, _ARRAYS) and len(each.cuts) < len(self._cut.cut_axes):
                items = totals.to_host(arg, self._queue, self._wait_for)
                if items.dtype.names:  # a struct's gaps may hold anything
                    items = recfunctions.repack_fields(items, recurse=True)
                group = tuple(coords[axis] for _, axis in each.cuts)
                name = f"{label}, which is not cut as the grid is"
                terms[name] = Shared(group, hashlib.sha256(items.tobytes()).digest())
        return rounds, terms

    def _check_outs(self, rounds: Rounds) -> None:
        """A part that is one cell long must not be broadcast along its cut."""
        for out, result, cuts in zip(self._outs, rounds.last.returned, rounds.cuts, strict=False):
            shape = result.shape.lengths[: -1 if result.width > 1 else None]
            if out is None or out.ndim < len(shape):
                continue
            if any(out.shape[axis - len(shape)] != shape[axis] for axis in cuts):
                raise ValueError(
                    f"out has shape {out.shape}, and this rank's part of the result {shape}"
                )

    def _check_aliases(self, formula: Formula) -> None:
        """The totals come first, so they would miss what is assigned by way of another argument."""
        arrays = {n: arg for n, arg in enumerate(self._args) if isinstance(arg, cla.Array)}
        for changed, other in itertools.product(_changed(formula) & arrays.keys(), arrays):
            if changed != other and may_overlap(arrays[changed], arrays[other]):
                raise ValueError(
                    f"{self._labels[changed]} is changed, and overlaps {self._labels[other]}: pass"
                    " a copy, or pass one array and slice it in the function"
                )

    def _call(self, formula: Formula, outs: list[Any], allocator: Allocator | None) -> Any:
        args = [*self._args, *self._totals]
        labels = (*self._labels, *["a total"] * len(self._totals), *["out"] * len(outs))
        given, options = (*args, *outs, self._tape), (formula, labels, len(args))
        return self._plans.call(
            _plan, options, (*labels, ""), given, self._queue, allocator, self._wait_for
        )

    def _find_totals(self, formula: Formula, crossings: list[Crossing]) -> None:
        def own() -> tuple[list[Host], Terms]:
            return [each.get() for each in self._call(formula, [], None)], {}

        def merge(shares: list[list[Host]]) -> list[Host]:
            return [
                totals.combined(total.op, totals.joined(self._cut, cuts, each), total.axes, True)
                for (_, total, cuts), *each in zip(crossings, *shares, strict=True)
            ]

        wholes = self._parts._merged(_ACTION, self._parts._agreed(_ACTION, own), merge)
        for (position, total, cuts), whole in zip(crossings, wholes, strict=True):
            kept = {axis: each for axis, each in cuts.items() if axis not in total.axes}
            own_total = totals.own_part(self._cut, self._parts._rank, kept, whole)
            self._totals[position - len(self._args)] = own_total

    def _finish(self, rounds: Rounds, allocator: Allocator | None) -> Any:
        """Devices of several kinds may round what follows a total otherwise, so the first rank's
        results hold for all, as does what it assigns to an argument without a cut."""
        formula = rounds.last

        def last() -> tuple[tuple[Any, dict[int, tuple[cla.Array, Host]]], dict[int, Host]]:
            answer = self._call(formula, self._outs, allocator)
            results = answer if formula.is_tuple else [answer][: len(formula.returned)]
            changed = {n: self._args[n] for n in _changed(formula)}
            for array in [*results, *changed.values()]:
                check_array(array)
            arrays = {~n: array for n, array in changed.items() if not self._given[n].cuts}
            for n, (array, result) in enumerate(zip(results, formula.returned, strict=True)):
                if not rounds.cuts[n] and array.size <= math.prod(result.shape.lengths):
                    arrays[n] = array  # which is not broadcast
            shared = {n: (each, totals.to_host(each, self._queue)) for n, each in arrays.items()}
            return (answer, shared), {n: own for n, (_, own) in shared.items() if is_first}

        is_first = self._parts._rank == 0
        (answer, shared), (firsts, *_) = self._parts._together(_ACTION, last)
        for number, (result, own) in shared.items():
            if own.tobytes() != (first := firsts.get(number, own)).tobytes():
                totals.overwrite(result, first, self._queue)
        return answer


def _changed(formula: Formula) -> set[int]:
    return {each.argument.position for each in formula.assigned if each.argument}


def _given(cut: Decomposition, label: str, shapes: Sequence[Any]) -> Given:
    """From its shape on each rank. It broadcasts to the grid, or has further axes at one end."""
    if (first := shapes[0]) is None:
        return Given()
    lacking, whole, cuts = max(len(cut.shape) - len(first), 0), list(first), []
    local_shapes = list(map(cut.local_shape, range(len(shapes))))
    pairs, axes = list(zip(shapes, local_shapes, strict=True)), len(cut.shape)
    is_last = all(each[-axes:] == local for each, local in pairs)
    if is_last and any(each[:axes] != local for each, local in pairs):
        lacking = axes - len(first)
    is_alike = all(len(each) == len(first) for each in shapes)
    for axis in range(len(first)) if is_alike else ():
        lengths, grid_axis = [each[axis] for each in shapes], axis + lacking
        if grid_axis in cut.cut_axes and lengths == [each[grid_axis] for each in local_shapes]:
            whole[axis] = cut.shape[grid_axis]
            cuts.append((axis, grid_axis))
        else:
            is_alike &= len(set(lengths)) == 1
    if not is_alike:
        raise ValueError(
            f"{label} must be each rank's part, or the same on all, and has the shapes"
            f" {', '.join(map(str, dict.fromkeys(shapes)))}. A part of fewer axes lines up with the"
            " grid's last, so pass one for the first axis as x[:, None]"
        )
    return Given(tuple(whole), tuple(cuts))


def _plan(plan: Plan, formula: Formula, labels: tuple[str, ...], count: int, *given: Any) -> Any:
    """The last argument is the tape."""
    plan.depend_on_scalars(lambda args: args[-1], given[-1].given)
    return plan_formula(plan, formula, labels, count, given[:-1])
