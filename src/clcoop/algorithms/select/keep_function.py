"""A Python function as the `keep` of select. It becomes an expression and its named values."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyopencl.array as cla

from clcoop.algorithms.fuse.fuse import Fused
from clcoop.algorithms.select.keep_args import check_contiguous
from clcoop.dispatch.call import Call
from clcoop.dispatch.operands import Operand
from clcoop.expr.predicates import Keep, Named, Passing, Slots, traced_keep
from clcoop.expr.tracer.scalars import as_dtype
from clcoop.expr.tracer.tracer import ArrayKind, Formula, Signature, Tracer, plain_scalar
from clcoop.structures.list.list import List


class KeepFunction:
    """It has the attributes of a KeepArgs."""

    def __init__(
        self, call: Call, function: Callable[..., Any], args: Mapping[str, object], x: Operand
    ) -> None:
        self.indexed: dict[str, Operand] = {}
        self.arrays: list[Operand] = []
        self.values: list[object] = []
        kinds: list[ArrayKind | type] = [ArrayKind(x.dtype)]
        scalars: list[object] = [None]
        arrays: list[Named] = []
        for position, (name, value) in enumerate(args.items(), start=1):
            if not isinstance(name, str):
                raise TypeError(f"args must have names for keys, not {name!r}")
            label = f"args[{name!r}]"
            if isinstance(value, List):
                raise TypeError(f"{label} is a List: pass its array()")
            if isinstance(value, (cla.Array, np.ndarray)):
                arrays.append(self._add_array(call.operand(label, value), label, position, x))
                kinds.append(ArrayKind(arrays[-1].dtype, value.ndim == 0))
                scalars.append(None)
            else:
                scalars.append(plain_scalar(label, value))
                kinds.append(type(scalars[-1]))

        tracer = function._tracer if isinstance(function, Fused) else Tracer(function)
        signature = Signature(tuple(kinds), call.target.has_double, tuple(args))
        trace, values = tracer.trace(signature, scalars)
        self.keep, slots = _checked_keep(trace.formula, tuple(arrays))
        self.values += [as_dtype(values[slot], dtype).tobytes() for slot, dtype in slots]

    def _add_array(self, operand: Operand, label: str, position: int, x: Operand) -> Named:
        array = operand.array
        assert array is not None
        check_contiguous(label, operand)
        if array.ndim:
            is_alike = array.ndim == 1 if x.array is None else array.shape == x.array.shape
            if not is_alike:
                wanted = "one dimension" if x.array is None else f"x's shape, {x.array.shape},"
                raise ValueError(f"{label} has shape {array.shape}, and needs {wanted} or none")
            self.indexed[label] = operand
        self.arrays.append(operand)
        self.values += [array.base_data, array.offset]
        passing = Passing.ARRAY if array.ndim else Passing.DEVICE_VALUE
        return Named(f"array{position}", operand.dtype, passing, operand.layout.form.alignment)


@functools.lru_cache(maxsize=256)
def _checked_keep(formula: Formula, arrays: tuple[Named, ...]) -> tuple[Keep, Slots]:
    if formula.assigned:
        raise TypeError("keep may not change its arguments in place")
    if formula.is_tuple or formula.returned[0].total:
        raise TypeError("keep must return one truth value for each item")
    if (dtype := formula.steps[formula.returned[0].step].dtype).kind not in "biu":
        raise TypeError(f"keep must return bools or integers, not {dtype}")
    if formula.faults is not None:
        raise TypeError("keep raises integers to signed powers: cast those to floats or unsigned")
    return traced_keep(formula, arrays)
