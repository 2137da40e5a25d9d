"""The `keep` of select: checks its `args`, and makes them kernel arguments."""

import functools
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.dispatch.operands import OBJECT, PLACES, Operand, Value
from clcoop.dispatch.plan import Argument, Compute, Plan
from clcoop.dispatch.tracing import trace_call
from clcoop.expr import numbers
from clcoop.expr.c_types import HALF, scalars_in
from clcoop.expr.predicates import Keep, Slots, Variable, check_name, is_indexed_by_i, traced_keep
from clcoop.expr.tracer.scalars import as_dtype
from clcoop.expr.tracer.tracer import Formula, Tracer
from clcoop.runtime.dtypes import DType, scalar_packer
from clcoop.runtime.memory.strides import kind_of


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
            named.append(_add_array(keep, name, value, is_indexed_by_i(name, expression)))
        else:
            found = "List: pass its array()" if isinstance(value, Operand) else type(given).__name__
            raise TypeError(
                f"args[{name!r}] must be a number, a NumPy scalar or an array, not {found}"
            )

    known = {**{each.name: each.dtype for each in named}, "x": x, "i": np.dtype(np.int64)}
    packers, first = [], []
    for number, (name, value) in enumerate(untyped.items()):
        beside = numbers.types_beside(name, expression, known)
        if isinstance(value.given, float):
            dtype, pack = _packer(value, numbers.float_types(beside, plan.target.has_double))
        else:
            dtype, pack = _packer(value, numbers.integer_types(beside))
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


def _add_array(keep: KeepValues, name: str, array: Operand, is_indexed: bool) -> Variable:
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


def _packer(value: Value, options: list[DType]) -> tuple[DType, Callable[[Any], bytes | None]]:
    """The first type that suits a Python number. The function packs others, if that is theirs."""
    packers = [(dtype, scalar_packer(dtype)) for dtype in options]

    def choose(number: Any) -> tuple[DType, bytes | None]:
        for dtype, pack in packers:
            try:
                return dtype, pack(number)
            except (OverflowError, struct.error):
                continue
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


# ---- A Python function as the `keep`. It becomes an expression and its named values.


def function_values(
    plan: Plan, tracer: Tracer, args: Mapping[str, Argument], x: Operand
) -> KeepValues:
    keep, arrays = KeepValues(None, [], [], []), []
    for position, (name, value) in enumerate(args.items(), start=1):
        if not isinstance(name, str):
            raise TypeError(f"args must have names for keys, not {name!r}")
        if isinstance(value, Operand):
            _check_array(value, x)
            arrays.append(_add_array(keep, f"array{position}", value, is_indexed=True))
    item = Operand(x.label, kind_of(x.dtype, (1,), (0,), 0), x.place, x.array)  # a list's too
    labels = ["x", *(f"args[{name!r}]" for name in args)]
    formula = trace_call(plan, tracer, labels, [item, *args.values()], names=tuple(args))
    code, slots = _checked_keep(formula, tuple(arrays))
    keep.arguments.extend(plan.compute(_bytes_of(*each)) for each in slots)
    return keep._replace(code=code)


def _check_array(array: Operand, x: Operand) -> None:
    if array.is_list:
        raise TypeError(f"{array.label} is a List: pass its array()")
    if array.shape and (len(array.shape) != 1 if x.is_list else array.shape != x.shape):
        wanted = "one dimension" if x.is_list else f"x's shape, {x.shape},"
        raise ValueError(f"{array.label} has shape {array.shape}, and needs {wanted} or none")


def _bytes_of(slot: int, dtype: DType) -> Compute:
    return lambda tape, _: as_dtype(tape[slot], dtype).tobytes()


@functools.lru_cache(maxsize=256)
def _checked_keep(formula: Formula, arrays: tuple[Variable, ...]) -> tuple[Keep, Slots]:
    if formula.assigned:
        raise TypeError("keep may not change its arguments in place")
    if formula.is_tuple or formula.returned[0].total:
        raise TypeError("keep must return one truth value for each item")
    if (dtype := formula.steps[formula.returned[0].step].dtype).kind not in "biu":
        raise TypeError(f"keep must return bools or integers, not {dtype}")
    if formula.faults is not None:
        raise TypeError("keep raises integers to signed powers: cast those to floats or unsigned")
    return traced_keep(formula, arrays)
