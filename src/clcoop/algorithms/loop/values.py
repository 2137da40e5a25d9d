"""Checks the sizes, state and args of one run of a Loop."""

import contextlib
import warnings
from collections.abc import Mapping
from typing import Any, SupportsIndex

import numpy as np
import pyopencl.array as cla

from clcoop.dispatch.operands import ArrayInput, check_view, upload
from clcoop.dispatch.workspace import Workspace
from clcoop.expr.c_types import HALF, check_dtype, scalars_in
from clcoop.expr.phases import TAKEN_NAMES, Phase
from clcoop.expr.predicates import Variable, check_name, is_indexed_by_i, last_fixed_index
from clcoop.expr.syntax.numbers import Evaluate
from clcoop.runtime import dtypes
from clcoop.runtime.counts import checked_count
from clcoop.runtime.memory.allocation import check_array
from clcoop.runtime.memory.pools import allocate
from clcoop.runtime.memory.strides import kind_of_array
from clcoop.structures.list.list import List

Sizes = SupportsIndex | list[int]
_MOST_STATE_BYTES = 1024  # each work-item holds a copy


class LoopValues:
    def __init__(
        self,
        workspace: Workspace,
        phases: tuple[Phase, ...],
        size: Sizes,
        state: Mapping[str, object] | None,
        args: Mapping[str, object] | None,
    ) -> None:
        self._workspace, self._phases = workspace, phases
        self.sizes = _sizes(size, len(phases))
        self.state = {
            name: self._state_value(name, value) for name, value in _named("state", state)
        }
        if sum(value.nbytes for value in self.state.values()) > _MOST_STATE_BYTES:
            raise ValueError(f"state has more than {_MOST_STATE_BYTES} bytes: move some to arrays")
        self.state_variables = tuple(Variable(name, x.dtype) for name, x in self.state.items())
        self.arrays: list[cla.Array] = []
        self.kernel_args: list[object] = []
        self._args = dict(_named("args", args))
        self.arg_variables = tuple(self._add_arg(*entry) for entry in self._args.items())

    def check_signs(self, compared_with_ulongs: list[tuple[str, Evaluate]]) -> None:
        for text, evaluate in compared_with_ulongs:
            numbers = [int(x) if isinstance(x, np.integer) else x for x in self._args.values()]
            with contextlib.suppress(ArithmeticError, TypeError, ValueError):  # then it has no sign
                if evaluate(numbers) < 0:
                    message = (
                        f"{text} is negative, and counts as huge beside a ulong: test its sign"
                    )
                    warnings.warn(message, RuntimeWarning, stacklevel=3)

    def _state_value(self, name: str, value: object) -> np.generic:
        label = f"state[{name!r}]"
        scalar = self._scalar(label, value, "a number or a NumPy scalar; arrays go in args")
        if dtypes.c_name(scalar.dtype) is None:
            raise TypeError(f"{label} is a struct: give each field a name of its own")
        return scalar

    def _add_arg(self, name: str, value: object) -> Variable:
        label = f"args[{name!r}]"
        if name in self.state:
            raise ValueError(f"{name!r} is in both state and args")
        if isinstance(value, cla.Array) or (isinstance(value, np.ndarray) and value.ndim):
            return self._add_array(label, name, value)
        wanted = "a number, a NumPy scalar or an array"
        scalar = self._scalar(label, value, wanted + " (its array())" * isinstance(value, List))
        self.kernel_args.append(scalar.tobytes())
        return Variable(name, scalar.dtype)

    def _add_array(self, label: str, name: str, value: ArrayInput) -> Variable:
        array = value if isinstance(value, cla.Array) else upload(label, value, self._workspace)
        check_view(label, array, self._workspace.context)
        form = kind_of_array(array).form
        self._check_dtype(label, array.dtype)
        if form.rank:
            raise ValueError(
                f"{label} is not contiguous in C order, but a phase sees only a pointer: pass a"
                " contiguous copy"
            )
        for number, (phase, size) in enumerate(zip(self._phases, self.sizes, strict=True)):
            if array.size < size and is_indexed_by_i(name, phase._body):
                raise ValueError(
                    f"{label} has {array.size} items, but phases[{number}] uses {name}[i] for each"
                    f" i below {size}"
                )
            if size and (place := last_fixed_index(name, phase._body)) >= array.size:
                raise ValueError(
                    f"{label} has {array.size} items, but phases[{number}] uses {name}[{place}]"
                )
        check_array(array)
        self.arrays.append(array)
        if array.size:
            self.kernel_args += [array.base_data, array.offset]
        else:  # a read through a null pointer would end the process
            self.kernel_args += [allocate(self._workspace.context, None, array.dtype.itemsize), 0]
        return Variable(name, array.dtype, form.alignment, is_writable=array is value)

    def _scalar(self, label: str, value: Any, wanted: str) -> np.generic:
        dtypes.refuse_masked(label, value)
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if not isinstance(value, np.generic):
            has_double = self._workspace.target.has_double
            types = {
                bool: np.bool_,
                int: np.int64,
                float: np.float64 if has_double else np.float32,
                complex: np.complex128 if has_double else np.complex64,
            }
            if type(value) not in types:
                raise TypeError(f"{label} is of type {type(value).__name__}, but must be {wanted}")
            try:
                with np.errstate(over="raise"):
                    value = types[type(value)](value)
            except (OverflowError, FloatingPointError):
                raise ValueError(f"{label} is {value}, which is too large") from None
        assert isinstance(value, np.generic)
        self._check_dtype(label, value.dtype)
        return value

    def _check_dtype(self, label: str, dtype: dtypes.DType) -> None:
        check_dtype(label, dtype, self._workspace.target.has_double)
        if HALF in scalars_in(dtype):
            raise TypeError(f"{label} holds float16, which a Loop does not take: use float32")


def _named(label: str, values: Mapping[str, object] | None) -> list[tuple[str, object]]:
    if values is not None and not isinstance(values, Mapping):
        raise TypeError(f"{label} must be a dict of names and values, not {type(values).__name__}")
    for name in values or {}:
        check_name(name, label, TAKEN_NAMES)
    return list((values or {}).items())


def _sizes(size: Sizes, phases: int) -> list[int]:
    if not isinstance(size, list):
        if isinstance(size, tuple):  # a shape, likely, which must not pass for a size a phase
            raise TypeError("size must be an integer, such as x.size, or a list of one a phase")
        return [checked_count("size", size, 0)] * phases
    if len(size) != phases:
        raise ValueError(f"size has {len(size)} entries, but the loop has {phases} phases")
    return [checked_count("size", each, 0) for each in size]
