"""One run of a function under the tracer, and NumPy's rules for the types in it."""

import functools
import itertools
import math
import operator
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from clcoop.expr.c_types import HALF, check_dtype
from clcoop.expr.tracer.formula import Intermediate, ListRule, Result, rule_for
from clcoop.expr.tracer.graph import BOOL, ArraySource, Graph, Step, Term
from clcoop.expr.tracer.primitives import COMPARISONS
from clcoop.expr.tracer.refusals import LIST_COMES_FIRST, refusal, refusal_of
from clcoop.expr.tracer.rules import expansions
from clcoop.expr.tracer.rules.expansions import expand
from clcoop.expr.tracer.scalars import Scalar, Tape, as_dtype, current, settled
from clcoop.expr.tracer.views import Shaped, Value, whole
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.memory.strides import Shape

INDEX = np.dtype(np.int64)
_WEAK = (int, float, complex)  # Python's own numbers take the width of the array beside them
Operand = Any  # a Value, a Scalar or a number


def dtype_of(operand: Operand) -> DType:
    """What it has by itself."""
    return operand.term.dtype if type(operand) is Value else np.asarray(current(operand)).dtype


def common_dtype(*operands: Operand) -> DType:
    kinds = map(_dtype_or_weak_type, operands)
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def _dtype_or_weak_type(operand: Operand) -> Any:
    kind = type(current(operand))
    return kind if kind in _WEAK else dtype_of(operand)


class Recording:
    def __init__(
        self,
        args: Sequence[object],
        labels: Sequence[str],
        written: Collection[int],
        has_double: bool,
        stencil_rank: int,
        sees_one_item: bool,
        field_dtype: DType | None,
    ) -> None:
        """`written` holds the ids of the numbers that stand in the function's source."""
        self.graph, self.tape = Graph(), Tape(args)
        self._labels, self._written, self._has_double = labels, written, has_double
        self.stencil_rank, self.sees_one_item = stencil_rank, sees_one_item
        self.field_dtype = field_dtype
        self._strong: dict[int, Operand] = {}  # what each weakened number was, by its slot
        self.intermediates: list[Intermediate] = []
        self.faults: dict[Result, None] = {}  # these two are sets that keep their order
        self.list_rules: dict[ListRule, None] = {}
        self._counts: dict[int, Scalar] = {}

    # ---- Arrays and their shapes

    def load(self, source: ArraySource, dtype: DType, shape: Shaped) -> Value:
        step = Step("load", dtype, (), source._replace(window=whole(shape).window))
        return Value(self.graph.add(step), shape)

    def keep(self, array: Intermediate) -> Value:
        if array not in self.intermediates:
            self.intermediates.append(array)
        position = len(self._labels) + self.intermediates.index(array)
        return self.load(ArraySource(position), array.dtype, array.shape)

    def need_whole_arrays(self, what: str) -> None:
        if self.sees_one_item:
            cure = "apply clcoop.reduce or a fused function first, and pass the result"
            user = "a stencil sees one cell" if self.stencil_rank else "keep sees one item"
            raise refusal(f"{what} cannot be traced, since {user} at a time: {cure}")

    def readable(self, shape: Shaped) -> Shape:
        """The lengths that all arrays have which have met that shape, even if its List fails."""
        if shape.list_position is None:
            return shape.lengths
        return rule_for(shape.list_position, self.list_rules).most, *shape.lengths[1:]

    def count(self, shape: Shaped, axes: Sequence[int]) -> Operand:
        """The number of items along those axes. Another needs no other kernel."""
        if shape.list_position is not None and 0 in axes:
            source = ArraySource(shape.list_position, is_length=True)
            most, others = (
                self.term(self.count(Shaped(self.readable(shape)), each), INDEX)
                for each in ([0], [axis for axis in axes if axis])
            )
            length = self.load(source, INDEX, Shaped()).term.apply("minimum", most)
            return Value(length * others, Shaped())
        if (number := math.prod(shape.lengths[axis] for axis in axes)) not in self._counts:
            self._counts[number] = self.tape.constant(number)
        return self._counts[number]

    def shape_of(self, *operands: Operand) -> Shaped:
        """What they broadcast to."""
        values = [each for each in operands if type(each) is Value]
        if (shape := self._broadcast([each.shape for each in values])) is None:
            shapes = ", ".join(f"{self._label(each)} has {each.shape.lengths}" for each in values)
            raise ValueError(f"the shapes cannot be broadcast together: {shapes}")
        return shape

    def check_fit(self, shape: Shaped, room: Shaped, label: str) -> None:
        """For an assignment."""
        extra = max(len(shape.lengths) - len(room.lengths), 0)
        if shape.list_position is None and set(shape.lengths[:extra]) == {1}:
            shape = Shaped(shape.lengths[extra:])
        both = self._broadcast([room, shape])
        if both != room and both and both.list_position != room.list_position:
            raise refusal(f"a value is as long as a List, and {label} is not: return it instead")
        if both != room:
            raise ValueError(
                f"a value has shape {shape.lengths}, and {label} has shape {room.lengths}"
            )

    def _broadcast(self, shapes: Sequence[Shaped]) -> Shaped | None:
        """NumPy's own refuses sizes that an array could not have."""
        if len(set(shapes)) == 1:
            return shapes[0]
        axes = itertools.zip_longest(*(reversed(each.lengths) for each in shapes), fillvalue=1)
        lengths = [set(axis) - {1} or {1} for axis in axes][::-1]
        first = next((each for each in shapes if each.list_position is not None), Shaped())
        if (position := first.list_position) is not None:
            for own, other in shapes:
                if other is not None and len(own) < len(lengths):
                    raise refusal(LIST_COMES_FIRST)
                if other is not None and other != position:
                    self.list_rules[ListRule(position, equal_to=other)] = None
                elif other is None and len(own) == len(lengths) and own[0] != 1:
                    self.list_rules[ListRule(position, most=own[0])] = None
            lengths[0] = {first.lengths[0]}
        is_agreed = all(len(each) == 1 for each in lengths)
        return Shaped(tuple(each.pop() for each in lengths), position) if is_agreed else None

    def _label(self, value: Value) -> str:
        positions = {each.position for each in value.term.sources()}
        labels = [label for position, label in enumerate(self._labels) if position in positions]
        is_plain = self.graph.step(value.term.number).op == "load" and len(labels) == 1
        return labels[0] if is_plain else f"a value from {' and '.join(labels) or 'totals'}"

    def fail_where(self, is_bad: Value, fault: int) -> None:
        bits = is_bad.term.cast(np.dtype(np.uint32)) * fault
        self.faults[Result(bits.number, is_bad.shape)] = None

    # ---- Types and ufuncs

    def term(self, operand: Operand, dtype: DType) -> Term:
        self.check(dtype)
        if type(operand) is Value:
            return operand.term.cast(dtype)
        if self.is_literal(operand):
            return self.graph.literal(as_dtype(operand, dtype), dtype)
        if dtype.kind == "c":
            parts = (self.tape.apply(operator.attrgetter(n), operand) for n in ("real", "imag"))
            real, imag = (self.term(part, np.finfo(dtype).dtype) for part in parts)
            return real.apply("complex", imag, dtype=dtype)
        return self.graph.add(Step("scalar", dtype, (), self.tape.slot_of(operand)))

    def weakened(self, number: Operand) -> Operand:
        """One of NumPy's as Python's, if it could otherwise widen a stencil's fields of floats."""
        if self.field_dtype is None or self.field_dtype.kind != "f":
            return number
        weak = self.tape.apply(np.generic.item, number)
        self._strong[self.tape.slot_of(weak)] = number
        return weak

    def _restored(self, operands: Sequence[Operand]) -> Sequence[Operand]:
        """Weakened numbers still widen a coefficient that is narrower than the fields."""
        if self.field_dtype is None or not self._strong:
            return operands
        strong = [
            self._strong.get(self.tape.slot_of(each), each) if type(each) is Scalar else each
            for each in operands
        ]
        narrow = common_dtype(*operands)
        is_narrow = not np.can_cast(self.field_dtype, narrow)
        return strong if is_narrow and np.can_cast(narrow, common_dtype(*strong)) else operands

    def is_literal(self, operand: Operand) -> bool:
        """Any other number may differ in the next call, which must not need another kernel."""
        return type(operand) not in (Scalar, bool) and id(operand) in self._written

    def check(self, dtype: DType) -> None:
        if dtype.kind not in "biufc":
            raise refusal(f"a traced function computes with numbers and bools, not with {dtype}")
        try:
            check_dtype("by NumPy's rules, a value in this function", dtype, self._has_double)
        except TypeError as error:
            raise refusal(str(error)) from None

    def ufunc(self, ufunc: np.ufunc, *operands: Operand) -> Value:
        return self.results(ufunc, operands)[0]

    def results(
        self, ufunc: np.ufunc, operands: Sequence[Operand], dtype: DType | None = None
    ) -> list[Value]:
        name, shape = ufunc.__name__, self.shape_of(*operands)
        if getattr(np, name, None) is not ufunc or ufunc.signature:
            raise refusal_of(f"the ufunc {name}", name)
        operands = self._restored(operands)
        given = (*map(_dtype_or_weak_type, operands), *[None] * ufunc.nout)
        wanted = {"signature": (*[None] * ufunc.nin, *[dtype] * ufunc.nout)}
        dtypes = ufunc.resolve_dtypes(given, **({} if dtype is None else wanted))[: ufunc.nin]
        if name in COMPARISONS and any(kind is int for kind in given) and dtypes[0].kind in "iu":
            return [Value(self._compare_with_int(name, operands, dtypes[0]), shape)]
        if name == "power" and type(operands[1]) is not Value:
            base = self.term(operands[0], dtypes[0])
            return [Value(self._power_by_scalar(base, operands[1]), shape)]
        terms = list(map(self.term, operands, dtypes))
        if name == "power" and dtype_of(operands[1]).kind == dtypes[1].kind == "i":
            self.fail_where(Value(terms[1] < 0, shape), LAYOUT.ERROR_BAD_POWER)
        names = expansions.RESULTS.get(name, [name])
        return [Value(expand(each, *terms), shape) for each in names]

    def _compare_with_int(self, name: str, operands: Sequence[Operand], dtype: DType) -> Term:
        """NumPy compares with any Python int. One outside the dtype decides by itself."""
        place = int(type(operands[0]) is Value)
        number, limits = operands[place], np.iinfo(dtype)
        if self.is_literal(number) and limits.min <= number <= limits.max:
            return expand(name, *(self.term(operand, dtype) for operand in operands))
        clamp = functools.partial(_clamped, limits.min, limits.max)
        decide = functools.partial(_decided, limits.min, limits.max, name, place)
        inside = [self.tape.apply(clamp, each) if each is number else each for each in operands]
        compared = expand(name, *(self.term(operand, dtype) for operand in inside))
        answer = self.term(self.tape.apply(decide, number), np.dtype(np.int8))
        return (answer < 0).choose(compared, answer.cast(BOOL))

    def _power_by_scalar(self, base: Term, exponent: Operand) -> Term:
        if base.dtype.kind == "f":
            exact = np.dtype(np.float32) if base.dtype == HALF else base.dtype
            terms = base.cast(exact), self.term(exponent, base.dtype).cast(exact)
            return expansions.round_like(base, expansions.float_power_by_scalar(*terms))
        if base.dtype.kind == "c":
            whole = settled(exponent)
            if whole not in range(-99, 100):
                raise refusal(f"a complex array's exponent must be a small integer, not {whole}")
            power = expansions.power_by_squaring(base, abs(int(whole.real)))
            return expand("reciprocal", power) if whole.real < 0 else power
        checked = self.tape.apply(_not_negative, exponent)
        if self.is_literal(exponent):
            return expansions.power_by_squaring(base, int(as_dtype(exponent, base.dtype)))
        return base.apply("power", self.term(checked, base.dtype))


def _clamped(low: int, high: int, number: int) -> int:
    return low if number < low else high if number > high else number


def _decided(low: int, high: int, name: str, place: int, number: int) -> int:
    """-1, unless the comparison has one answer for all items."""
    if low <= number <= high:
        return -1
    side = 1 if number > high else -1
    return int(getattr(np, name)(*((0, side) if place else (side, 0))))


def _not_negative(exponent: Any) -> Any:
    if exponent < 0:
        raise ValueError(
            f"integers cannot be raised to the power {exponent}: cast them to floats with astype"
        )
    return exponent
