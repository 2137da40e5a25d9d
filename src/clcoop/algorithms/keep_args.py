"""The `args` of select: checks each value, and gives its type and its kernel arguments."""

from collections.abc import Mapping

import numpy as np
import pyopencl.array as cla

from clcoop.algorithms.call import Call
from clcoop.algorithms.operands import Operand
from clcoop.expr.c_types import HALF, scalars_in
from clcoop.expr.predicates import Named, Passing, dtype_for_number, is_indexed_by_i
from clcoop.runtime.dtypes import DType
from clcoop.runtime.values import pack_number


class KeepArgs:
    def __init__(self, call: Call, expression: str, args: Mapping[str, object], x: DType) -> None:
        self.named: list[Named] = []
        self.values: list[object] = []
        self.arrays: list[Operand] = []
        self.indexed: dict[str, Operand] = {}  # those that need an item for each of x's
        for name, value in args.items():
            label = f"args[{name!r}]"
            if isinstance(value, np.ndarray) and value.ndim == 0:
                value = value[()]
            if isinstance(value, np.generic):
                self._add_value(name, value.dtype, value.tobytes())
            elif isinstance(value, int | float):
                dtype = dtype_for_number(label, value, x, call.target.has_double)
                self._add_value(
                    name, dtype, pack_number(f"{label} takes the type of x", dtype, value)
                )
            elif isinstance(value, cla.Array | np.ndarray):
                array = call.operand(label, value)
                self._add_array(label, name, array, value.ndim == 0)
                if value.ndim and is_indexed_by_i(name, expression):
                    self.indexed[label] = array
            else:
                raise TypeError(
                    f"{label} must be a number, a NumPy scalar or an array, not"
                    f" {type(value).__name__}"
                )

    def _add_value(self, name: str, dtype: DType, packed: bytes) -> None:
        self.named.append(Named(name, dtype, Passing.VALUE))
        self.values.append(packed)

    def _add_array(self, label: str, name: str, operand: Operand, is_one_value: bool) -> None:
        assert operand.array is not None
        form = operand.layout.form
        if form.rank:
            raise ValueError(
                f"{label} is not contiguous in C order, but the expression sees only a pointer:"
                " pass a contiguous copy"
            )
        if not is_one_value and HALF in scalars_in(operand.dtype):
            raise TypeError(f"{label} holds float16, which an expression cannot index: use float32")
        passing = Passing.DEVICE_VALUE if is_one_value else Passing.ARRAY
        self.named.append(Named(name, operand.dtype, passing, form.alignment))
        self.values += [operand.memory, operand.array.offset]
        self.arrays.append(operand)
