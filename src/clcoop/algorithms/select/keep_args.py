"""The `args` of select: checks each value, and gives its type and its kernel arguments."""

import functools
import struct
from collections.abc import Callable, Mapping

import numpy as np
import pyopencl.array as cla

from clcoop.dispatch.call import Call
from clcoop.dispatch.operands import Operand
from clcoop.expr import numbers
from clcoop.expr.c_types import HALF, scalars_in
from clcoop.expr.predicates import Keep, Named, Passing, check_name, is_indexed_by_i
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.values import scalar_packer
from clcoop.structures.list.list import List

_Option = tuple[float, float, Named, Callable[[object], bytes]]


class KeepArgs:
    def __init__(self, call: Call, expression: str, args: Mapping[str, object], x: DType) -> None:
        self.named: list[Named] = []
        self.values: list[object] = []
        self.arrays: list[Operand] = []
        self.indexed: dict[str, Operand] = {}  # those that need an item for each of x's
        untyped: list[tuple[str, float]] = []
        for name, value in args.items():
            check_name(name)
            if isinstance(value, (int, float)) and not isinstance(value, np.generic):
                untyped.append((name, value))
            else:
                self._add_typed(call, expression, name, value)
        typed = tuple(self.named)
        for name, number in untyped:
            is_float = isinstance(number, float)
            options = _options(name, is_float, expression, x, typed, call.target.has_double)
            self._add_number(name, number, options)
        self.keep = Keep(expression, tuple(self.named))

    def _add_typed(self, call: Call, expression: str, name: str, value: object) -> None:
        label = f"args[{name!r}]"
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, np.generic):
            self.named.append(Named(name, value.dtype, Passing.VALUE))
            self.values.append(value.tobytes())
        elif isinstance(value, (cla.Array, np.ndarray)):
            array = call.operand(label, value)
            self._add_array(label, name, array, value.ndim == 0)
            if value.ndim and is_indexed_by_i(name, expression):
                self.indexed[label] = array
        else:
            raise TypeError(
                f"{label} must be a number, a NumPy scalar or an array, not {type(value).__name__}"
                + (": pass its array()" if isinstance(value, List) else "")
            )

    def _add_number(self, name: str, value: float, options: list[_Option]) -> None:
        for low, high, named, pack in options:
            if not (value < low or value > high):  # NaN fits
                try:
                    self.values.append(pack(value))
                except (OverflowError, struct.error):
                    break
                self.named.append(named)
                return
        raise ValueError(
            f"args[{name!r}] is {value}, which does not fit {named.dtype}, the type of the values"
            " beside it: pass a NumPy scalar to choose another"
        )

    def _add_array(self, label: str, name: str, operand: Operand, is_one_value: bool) -> None:
        assert operand.array is not None
        form = operand.layout.form
        check_contiguous(label, operand)
        if not is_one_value and HALF in scalars_in(operand.dtype):
            raise TypeError(f"{label} holds float16, which an expression cannot index: use float32")
        passing = Passing.DEVICE_VALUE if is_one_value else Passing.ARRAY
        self.named.append(Named(name, operand.dtype, passing, form.alignment))
        self.values += [operand.array.base_data, operand.array.offset]
        self.arrays.append(operand)


def check_contiguous(label: str, operand: Operand) -> None:
    if operand.layout.form.rank:
        raise ValueError(
            f"{label} is not contiguous in C order, but keep sees only a pointer: pass a"
            " contiguous copy"
        )


@functools.lru_cache(maxsize=256)
def _options(
    name: str, is_float: bool, expression: str, x: DType, typed: tuple[Named, ...], has_double: bool
) -> list[_Option]:
    known = {**{each.name: each.dtype for each in typed}, "x": x, "i": np.dtype(np.int64)}
    beside = numbers.types_beside(name, expression, known)
    types = numbers.float_types(beside, has_double) if is_float else numbers.integer_types(beside)
    return [
        (low, high, Named(name, dtype, Passing.VALUE), scalar_packer(dtype))
        for dtype, low, high in types
    ]
