"""Checks and converts the arguments that a kernel takes by value."""

import numbers
import struct

import numpy as np
import pyopencl.array as cla

from clcoop.runtime import dtypes
from clcoop.runtime.build.type_check import TypeChecker
from clcoop.runtime.dtypes import DType, refuse_masked, scalar_packer
from clcoop.runtime.launch.signature import Parameter


def pack_value(parameter: Parameter, types: TypeChecker, value: object) -> bytes:
    """Numbers convert where their value survives, but for rounding to a floating-point type."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        refuse_masked(parameter.label, value)
        value = value[()]
    if isinstance(value, np.void | np.complexfloating):
        if reason := types.mismatch(parameter.c_type, value.dtype):
            raise parameter.refuse(dtypes.describe(value.dtype), reason)
        return value.tobytes()

    wanted = types.builtin(parameter.c_type)
    if wanted is None:
        raise parameter.refuse(type(value).__name__, "pass a NumPy scalar of a structured dtype")
    if isinstance(value, complex) and wanted.width == 2:
        value = (value.real, value.imag)
    if wanted.width == 1:
        return _pack_number(parameter, wanted.scalar, value)
    if not isinstance(value, tuple | list) or len(value) != wanted.width:
        advice = f"pass a {dtypes.spell(wanted)} or a tuple of {wanted.width} numbers"
        raise parameter.refuse(type(value).__name__, advice)
    packed = b"".join([_pack_number(parameter, wanted.scalar, lane) for lane in value])
    return packed.ljust(wanted.stored_width * wanted.scalar.itemsize, b"\0")


def _pack_number(parameter: Parameter, dtype: DType, value: object) -> bytes:
    if isinstance(value, np.bool_):
        value = bool(value)
    if not isinstance(value, int):  # the checks of abstract classes are slow
        _check_number(parameter, dtype, value)
    try:
        return scalar_packer(dtype)(value)
    except (struct.error, OverflowError):
        message = (
            f"{parameter.label} is `{parameter.declaration}`, and {value} does not fit {dtype}"
        )
        raise ValueError(message) from None


def _check_number(parameter: Parameter, dtype: DType, value: object) -> None:
    if isinstance(value, cla.Array):
        raise parameter.refuse("an Array", "pass a number, as from get(), or take a global pointer")
    if dtype.kind == "f" and not isinstance(value, numbers.Real):
        raise parameter.refuse(type(value).__name__, "pass a number")
    if dtype.kind != "f" and not isinstance(value, numbers.Integral):
        raise parameter.refuse(type(value).__name__, "pass an integer")
