"""Binders: one for each parameter, which checks its argument and adds it to a launch.

Each remembers the last dtype and context that it accepted, so a warm launch only compares.
"""

import struct
from collections.abc import Callable

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime import dtypes
from clcoop.runtime.build.type_check import TypeChecker
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType, scalar_packer
from clcoop.runtime.launch import kinds, unread
from clcoop.runtime.launch.kinds import StructureKind
from clcoop.runtime.launch.signature import Parameter, Passing
from clcoop.runtime.launch.structure import Launch, Structure
from clcoop.runtime.launch.values import pack_value
from clcoop.runtime.launch.views import view_memory
from clcoop.runtime.memory.allocation import allocation_of
from clcoop.runtime.memory.pools import read_only


class Binder:
    def __init__(self, parameter: Parameter, target: Target, types: TypeChecker) -> None:
        self._parameter = parameter
        self._index = parameter.index
        self._places = slice(parameter.index, parameter.index + parameter.count)
        self._target = target
        self._types = types
        self._accepted_dtype: DType | None = None
        self._accepted_context: cl.Context | None = None

    def bind(self, argument: object, launch: Launch) -> None:
        raise NotImplementedError

    def _check_dtype(self, c_type: str, dtype: DType, holder: str, any_width: bool = False) -> None:
        if c_type != "void" and (
            reason := self._types.mismatch(c_type, dtype, any_width=any_width)
        ):
            raise self._parameter.refuse(f"{holder} of {dtypes.describe(dtype)}", reason)

    def _accept_context(self, context: cl.Context | None) -> None:
        if context != self._target.context:
            raise ValueError(
                f"{self._parameter.label} belongs to another OpenCL context than the program"
            )
        self._accepted_context = context


class ValueBinder(Binder):
    _quick_pack: Callable[[object], bytes] | None = None

    def bind(self, argument: object, launch: Launch) -> None:
        is_python_number = type(argument) is int or type(argument) is float
        if is_python_number and self._quick_pack is not None:
            try:
                launch.values[self._index] = self._quick_pack(argument)
                return
            except (struct.error, OverflowError):
                pass  # pack_value says why
        launch.values[self._index] = pack_value(self._parameter, self._types, argument)
        if is_python_number and (scalar := self._types.builtin(self._parameter.c_type)):
            self._quick_pack = scalar_packer(scalar.scalar)


class PointerBinder(Binder):
    def bind(self, argument: object, launch: Launch) -> None:
        if not isinstance(argument, cla.Array):
            launch.values[self._index] = self._other_memory(argument)
            return
        if argument.dtype is not self._accepted_dtype:
            self._accept_array(argument)
        if argument.context is not self._accepted_context:
            self._accept_context(argument.context)
        if argument.offset or not argument.flags.forc:
            launch.values[self._index] = view_memory(self._parameter, argument, launch)
        else:
            launch.values[self._index] = argument.base_data
        launch.event_lists.append(argument.events)
        if type(argument) is not cla.Array and self._parameter.writable:
            launch.results += (argument,)
        if type(memory := argument.base_data) is not cl.Buffer:
            pool, queue = allocation_of(memory).pool, launch.queue
            if not (launch.in_order and argument.queue is queue is (pool or launch).queue):
                launch.pooled.append(memory)

    def _accept_array(self, array: cla.Array | np.ndarray) -> None:
        c_type, given = self._parameter.c_type, dtypes.builtin_of(array.dtype)
        self._check_dtype(c_type, array.dtype, "an array", any_width=True)
        self._accepted_dtype = array.dtype
        wanted = (
            self._types.builtin(c_type) if given and given.width == 1 and c_type != "void" else None
        )
        if wanted and wanted.stored_width == 4:
            self._accepted_dtype = None  # the shape matters too, so check each time
            row = array.shape[-1] if array.ndim > 1 else None
            if row == 3 or (wanted.width == 3 and row != 4):
                advice = "vectors of three or four take four slots each, so the last axis must be 4"
                raise self._parameter.refuse(f"an array of shape {array.shape}", advice)

    def _other_memory(self, argument: object) -> object:
        if isinstance(argument, np.ndarray):
            return self._upload(argument)
        if isinstance(argument, cl.MemoryObjectHolder):
            self._accept_context(argument.context)
        elif argument is not None and not isinstance(argument, cl.SVMPointer):
            has_array = isinstance(argument, Structure) and hasattr(argument, "array")
            advice = "pass its array()" if has_array else "pass a pyopencl.array.Array"
            raise self._parameter.refuse(type(argument).__name__, advice)
        return argument

    def _upload(self, array: np.ndarray) -> object:
        dtypes.refuse_masked(self._parameter.label, array)
        if self._parameter.writable:
            raise self._parameter.refuse(
                "a NumPy array",
                "the kernel's writes would be lost; pass a pyopencl.array.Array, or declare the"
                " pointer const",
            )
        self._accept_array(array)
        return read_only(self._target.context, array if array.flags.forc else array.copy())


class OpaqueBinder(Binder):
    """For local memory, samplers and images."""

    def __init__(self, parameter: Parameter, target: Target, types: TypeChecker) -> None:
        super().__init__(parameter, target, types)
        opaque = cl.Sampler if parameter.c_type == "sampler_t" else cl.Image
        self._wanted = cl.LocalMemory if parameter.passing is Passing.LOCAL else opaque

    def bind(self, argument: object, launch: Launch) -> None:
        if not isinstance(argument, self._wanted):
            advice = f"pass a pyopencl.{self._wanted.__name__}"
            raise self._parameter.refuse(type(argument).__name__, advice)
        launch.values[self._index] = argument


def structure_for(parameter: Parameter, argument: object) -> Structure:
    if not isinstance(argument, Structure) or argument._kind is not parameter.structure:
        assert parameter.structure is not None
        raise parameter.refuse(type(argument).__name__, f"pass a clcoop.{parameter.structure.name}")
    return argument


class StructureBinder(Binder):
    def __init__(self, parameter: Parameter, target: Target, types: TypeChecker) -> None:
        super().__init__(parameter, target, types)
        self._launch_name = unread.name_of(parameter.kernel)
        self._accepted_values: DType | None = None

    def checked(self, given: object) -> Structure:
        argument = structure_for(self._parameter, given)
        if argument._dtype is not self._accepted_dtype and argument._dtype is not None:
            self._accept_items(argument._dtype, argument._kind)
        if argument._value_dtype is not self._accepted_values and argument._value_dtype is not None:
            self._check_dtype(self._parameter.typed[1].c_type, argument._value_dtype, "values")
            self._accepted_values = argument._value_dtype
        if argument._context is not self._accepted_context:
            self._accept_context(argument._context)
        return argument

    def _accept_items(self, dtype: DType, kind: StructureKind) -> None:
        c_type = self._parameter.c_type
        self._check_dtype(c_type, dtype, f"a {kind.name}")
        if kind.is_table and (reason := self._types.lane_mismatch(c_type, dtype)):
            raise self._parameter.refuse(f"keys of {dtypes.describe(dtype)}", reason)
        self._accepted_dtype = dtype

    def bind(self, argument: object, launch: Launch) -> None:
        parameter, argument = self._parameter, self.checked(argument)
        launch.values[self._places] = argument._bind(launch, parameter.writable)
        launch.event_lists.append(argument._events)
        # What goes wrong with a list that is only read also fails the structures that are written.
        is_reported = not parameter.writable and launch.written and argument._kind is kinds.LIST
        if not is_reported and self._launch_name not in (argument._unread or ()):
            unread.note_launch(argument, self._launch_name)
        if parameter.writable and argument not in launch.written:
            launch.written.append(argument)


BINDERS: dict[Passing, type[Binder]] = {
    Passing.VALUE: ValueBinder,
    Passing.POINTER: PointerBinder,
    Passing.LOCAL: OpaqueBinder,
    Passing.OPAQUE: OpaqueBinder,
    Passing.STRUCTURE: StructureBinder,
}
