"""An expression as the `keep` of select: checks its `args`, and makes them kernel arguments."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.dispatch.operands import OBJECT, PLACES, Operand, Value
from clcoop.dispatch.plan import Argument, Plan
from clcoop.expr import numbers
from clcoop.expr.c_types import HALF, scalars_in
from clcoop.expr.predicates import Keep, Variable, check_name, is_indexed_by_i
from clcoop.runtime.dtypes import DType, scalar_packer


class KeepValues(NamedTuple):
    code: Any  # a Keep, unless it is a mask
    arguments: list[object]  # the kernels' last
    arrays: list[Operand]
    indexed: list[Operand]  # those that need an item for each of x's


def expression_values(
    plan: Plan, expression: str, args: Mapping[str, Argument], x: DType
) -> KeepValues:
    keep, named = KeepValues(None, [], [], []), []
    untyped: dict[str, Value] = {}
    for name, value in args.items():
        check_name(name)
        given = value.given if isinstance(value, Value) else value
        if isinstance(given, np.generic):
            named.append(Variable(name, given.dtype))
            keep.arguments.append(plan.compute(_bytes_at(value.place)))  # type: ignore[union-attr]
        elif isinstance(value, Value) and isinstance(given, (int, float)):
            untyped[name] = value
        elif isinstance(value, Operand) and not value.is_list:
            if value.shape and HALF in scalars_in(value.dtype):
                raise TypeError(
                    f"{value.label} holds float16, which an expression cannot index: use float32"
                )
            named.append(add_array(keep, name, value, is_indexed_by_i(name, expression)))
        else:
            found = "List: pass its array()" if isinstance(value, Operand) else type(given).__name__
            raise TypeError(
                f"args[{name!r}] must be a number, a NumPy scalar or an array, not {found}"
            )

    known = {**{each.name: each.dtype for each in named}, "x": x, "i": np.dtype(np.int64)}
    packers, first = [], []
    for number, (name, value) in enumerate(untyped.items()):
        beside = numbers.types_beside(name, expression, known)
        is_float = isinstance(value.given, float)
        options = (
            numbers.float_types(beside, plan.target.has_double)
            if is_float
            else numbers.integer_types(beside)
        )
        dtype, pack = _packer(value, options)
        first.append(pack(value.given))
        named.append(Variable(name, dtype))
        packers.append((value.place // PLACES, pack))
        keep.arguments.append(plan.compute(lambda packed, _, n=number: packed[n]))  # type: ignore[misc]

    def pack_all(given: Sequence[Any]) -> list[bytes | None] | None:
        packed = [pack(given[position]) for position, pack in packers]
        return None if None in packed else packed

    if packers:
        plan.depend_on_scalars(pack_all, first)
    return keep._replace(code=Keep(expression, tuple(named)))


def add_array(keep: KeepValues, name: str, array: Operand, is_indexed: bool) -> Variable:
    if array.side.form.rank:
        raise ValueError(
            f"{array.label} is not contiguous in C order, but keep sees only a pointer: pass a"
            " contiguous copy"
        )
    keep.arguments.extend((array.memory, array.offset))
    keep.arrays.append(array)
    if array.shape and is_indexed:
        keep.indexed.append(array)
    return Variable(name, array.dtype, array.side.form.alignment, is_zero_d=not array.shape)


def _bytes_at(place: int) -> Callable[[Any, list[Any]], bytes]:
    return lambda _, values: bytes(values[place + OBJECT].tobytes())


def _packer(
    value: Value, options: Sequence[numbers.NumberType]
) -> tuple[DType, Callable[[Any], bytes | None]]:
    """The first type that suits a Python number. The function packs others, if that is theirs."""
    packers = [(low, high, dtype, scalar_packer(dtype)) for dtype, low, high in options]

    def choose(number: Any) -> tuple[DType, bytes | None]:
        for low, high, dtype, pack in packers:
            if not (number < low or number > high):  # NaN fits
                try:
                    return dtype, pack(number)
                except (OverflowError, struct.error):
                    break
        return dtype, None

    chosen, packed = choose(value.given)
    if packed is None:
        raise ValueError(
            f"{value.label} is {value.given}, which does not fit {chosen}, the type of the values"
            " beside it: pass a NumPy scalar to choose another"
        )

    def pack_alike(number: Any) -> bytes | None:
        dtype, packed = choose(number)
        return packed if dtype is chosen else None

    return chosen, pack_alike
