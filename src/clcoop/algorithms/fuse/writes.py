"""Lists all that a fused call writes: its results, its arguments, and what those need first."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

from clcoop.algorithms.fuse.arrays import Arrays, Role
from clcoop.algorithms.fuse.memory import View
from clcoop.expr.tracer.arrays.structs import vector_dtype
from clcoop.expr.tracer.formula import Assembly, Formula, Result, Total
from clcoop.expr.tracer.graph import ArraySource, Axis, Graph, Window
from clcoop.expr.tracer.views import Shaped, whole
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.strides import Kind


class Write(NamedTuple):
    step: int
    shape: Shaped  # of the items that are computed
    target: View  # with as many axes
    total: str | None = None  # the operator that combines them along the `axes`
    axes: tuple[int, ...] = ()  # or else those of the rows whose totals are among its steps

    @property
    def list_position(self) -> int | None:
        """Of the List that its target is as long as. A total along that one's axis has none."""
        return self.shape.reduced(self.axes).list_position

    @property
    def is_whole_total(self) -> bool:
        """Whether it is one of all items, which a kernel can find beside other work."""
        lengths, position = self.shape.reduced(self.axes)
        is_plain = self.total is not None and not self.total.startswith("arg")
        return is_plain and position is None and math.prod(lengths) == 1


class Writes:
    def __init__(
        self, formula: Formula, arrays: Arrays, graph: Graph, outs: Sequence[Kind | None]
    ) -> None:
        """`arrays` has the given ones so far, which end with the `outs`."""
        self._formula, self.arrays, self.graph = formula, arrays, graph
        self.arguments = len(arrays.all) - len(outs)
        places = [place if kind else None for place, kind in enumerate(outs, self.arguments)]
        for result, place, kind in zip(formula.returned, places, outs, strict=False):
            if kind and place is not None:
                self._check_out(result, arrays.given(place).expanded(), kind.is_list)
        self.final: list[Write] = []
        self.returned = tuple(map(self._add_result, formula.returned, places or repeat(None)))
        for each in formula.assigned:
            assert each.argument is not None
            self.final.append(self._into(each, self._writable(arrays.whole(each.argument))))
        self.final += [self._into(each, arrays.faults(), ()) for each in formula.faults]

    def intermediate(self, position: int) -> Total | Assembly | None:
        number = position - self.arguments
        return self._formula.intermediates[number] if number >= 0 else None

    def of_intermediate(self, position: int) -> list[Write]:
        array, home = self.intermediate(position), self.arrays.intermediates[position]
        if isinstance(array, Assembly):
            return [self._into(each, home) for each in array.writes]
        assert array is not None
        write = self._into(array.items, home, whole(array.shape).window)
        return [write._replace(total=array.op, axes=array.axes)]

    def needs(self, writes: Iterable[Write]) -> set[int]:
        """The positions of the intermediate arrays that they load."""
        sources = (each for write in writes for each in self.graph.term(write.step).sources())
        return {each.position for each in sources if each.position >= self.arguments}

    def arrays_read(self, write: Write) -> list[View]:
        return list(map(self.whole, self.graph.term(write.step).sources()))

    def whole(self, source: ArraySource) -> View:
        """An intermediate array gets scratch, unless it has a place."""
        arrays, array = self.arrays, self.intermediate(source.position)
        if array is not None and source.position not in arrays.intermediates:
            arrays.intermediates[source.position] = arrays.add(
                Role.SCRATCH, array.dtype, array.shape
            )
        return arrays.whole(source)

    def _into(self, result: Result, target: View, window: Window | None = None) -> Write:
        if window is None:
            window = (result.argument or ArraySource(0)).window
        shape = self.arrays.shape(result.shape)
        return Write(result.step, shape, target.through(window, shape.lengths))

    # ---- Results

    def _check_out(self, result: Result, out: View, is_list: bool) -> None:
        (lengths, position), room = result.shape, out.shape
        if is_list and position is None:
            raise TypeError(f"{out.label} may be a List only if its result is one: pass an Array")
        if position is not None and len(room) == len(lengths):
            self.arrays.limit(position, room[0])
            room = (lengths[0], *room[1:])
        pairs = zip(lengths[::-1], room[::-1], strict=False)
        is_rank_right = len(room) >= len(lengths) if position is None else len(room) == len(lengths)
        if not is_rank_right or any(own not in (1, other) for own, other in pairs):
            raise ValueError(f"a value has shape {lengths}, and {out.label} has shape {out.shape}")
        self._writable(out)

    @staticmethod
    def _writable(view: View) -> View:
        strides.check_writable(view.label, view.spread)
        return view

    def _add_result(self, result: Result, out: int | None) -> int:
        """Returns the number of its array."""
        if out is None and result.argument is not None and not result.argument.fields:
            return result.argument.position
        target = (self._new_array(result) if out is None else self.arrays.given(out)).expanded()
        shape = Shaped(target.shape, result.shape.list_position)
        source = self.graph.step(result.step).detail
        if isinstance(source, ArraySource) and self._may_hold(source, shape, out is None):
            steps = (
                0 if axis.along is None else target.strides[axis.along] for axis in source.window
            )
            own = self.arrays.shape(self._shape_of(source)).lengths
            self.arrays.intermediates[source.position] = target._replace(
                shape=own, strides=tuple(steps)
            )
        else:
            self.final.append(self._into(result._replace(shape=shape), target, whole(shape).window))
        return target.array

    def _shape_of(self, source: ArraySource) -> Shaped:
        array = self.intermediate(source.position)
        assert array is not None
        return array.shape

    def _may_hold(self, source: ArraySource, shape: Shaped, is_new: bool) -> bool:
        """Whether a result is all of an intermediate array, which then needs no scratch."""
        array = self.intermediate(source.position)
        if array is None or source.position in self.arrays.intermediates:
            return False
        if not is_new and (  # an `out` may be an input, and has items beyond a List's length
            isinstance(array, Assembly)
            or shape.list_position is not None
            or Counter(each.position for each in self._all_sources())[source.position] > 1
        ):
            return False
        lengths, position = array.shape
        pairs = zip(source.window, lengths, strict=True)
        is_equal = (math.prod(lengths), position) == (math.prod(shape.lengths), shape.list_position)
        return is_equal and all(_is_all(axis, length, shape) for axis, length in pairs)

    def _all_sources(self) -> Iterator[ArraySource]:
        formula = self._formula
        results = [*formula.returned, *formula.assigned, *formula.faults]
        for array in formula.intermediates:
            results += array.writes if isinstance(array, Assembly) else [array.items]
        for result in results:
            yield from self.graph.term(result.step).sources()

    def _new_array(self, result: Result) -> View:
        """In Fortran order if all that it is made from lean that way."""
        dtype, (lengths, position) = self.graph.step(result.step).dtype, result.shape
        if result.width > 1:
            dtype, lengths = vector_dtype(dtype, result.width), lengths[:-1]
        self.arrays.shape(result.shape)  # which refuses a size that is too large
        is_fortran = position is None and self._orders(result) == {"F"}
        shape = Shaped(lengths, position)
        return self.arrays.add(Role.RESULT, dtype, shape, "F" if is_fortran else "C")

    def _orders(self, result: Result) -> set[str]:
        """Which ways the arguments that it reads lean, or else those that have its shape."""
        lengths, given = result.shape.lengths, self.arrays.all[: self.arguments]
        views = [
            self.arrays.whole(source).through(source.window, lengths, len(step.operands))
            for step in self.graph.needed_for(result.step).values()
            if isinstance(source := step.detail, ArraySource) and source.position < self.arguments
        ] or [each.view for each in given if each and each.view.shape == lengths]
        pairs = (zip(view.shape, view.strides, strict=True) for view in views)
        steps = ([abs(stride) for n, stride in each if stride and n > 1] for each in pairs)
        return {"F" if each[0] < each[-1] else "C" for each in steps if len(each) > 1}


def _is_all(axis: Axis, length: int, shape: Shaped) -> bool:
    """Whether a view with that shape has all of an array's axis, in its order."""
    if axis.along is None:
        return length == 1
    return axis.along < 0 and axis[:2] == (0, 1) and shape.lengths[axis.along] == length
