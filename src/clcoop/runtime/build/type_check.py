"""Checks dtypes against a program's C types, by asking the compiler where a name is not enough."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clcoop.errors import BuildError
from clcoop.runtime import dtypes
from clcoop.runtime.build.compiler import Recipe, compile_recipe
from clcoop.runtime.dtypes import Builtin, DType
from clcoop.runtime.launch.prepared import BareKernel

_LARGEST_BUILTIN = 128


class _Field(NamedTuple):
    """One scalar within an item."""

    path: str  # as C reaches it, such as .position[2]
    offset: int
    dtype: DType
    slack: int = 0  # bytes after it that may hold anything


class TypeChecker:
    """Each question about a type that is not built in costs one more build, once."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._builtins: dict[str, Builtin | None] = {
            **dtypes.BY_NAME,
            "bool": dtypes.BY_NAME["uchar"],
            **{f"atomic_{name}": dtypes.BY_NAME[name] for name in dtypes.SCALARS},
        }
        self.lane_mismatch = functools.cache(self._compare_lanes)
        self._struct_mismatches: dict[tuple[str, DType], str | None] = {}

    def builtin(self, c_type: str) -> Builtin | None:
        """The scalar or vector behind `c_type`, or None for a struct."""
        if c_type not in self._builtins:
            self._builtins[c_type] = self._identify(c_type)
        return self._builtins[c_type]

    def mismatch(self, c_type: str, dtype: DType, *, any_width: bool = False) -> str | None:
        """Why `dtype` is not `c_type`, or None if it is.

        With `any_width`, scalars and vectors of one scalar type pass for each other.
        """
        given = dtypes.builtin_of(dtype)
        if not self._builtins.get(c_type) and (given is None or given.width > 1):
            # Fields come first here, since asking a struct for its scalar type fails noisily.
            reason = self._struct_mismatch(c_type, dtype)
            if reason is None or given is None or self.builtin(c_type) is None:
                return reason
        wanted = self.builtin(c_type)
        if wanted is None:
            return "that is a struct, and needs a structured dtype with the same fields"
        if dtype.kind == "b":
            given = Builtin(wanted.scalar, 1) if wanted.scalar.itemsize == 1 else given
        same_scalar = given is not None and given.scalar == wanted.scalar
        if given and same_scalar and given.stored_width == wanted.stored_width:
            return None
        if given and same_scalar and any_width and 1 in (given.width, wanted.width):
            return None
        return f"it needs {dtypes.spell(wanted)}"

    def _compare_lanes(self, c_type: str, dtype: DType) -> str | None:
        """For keys, where `mismatch` finds none. It matters whether a fourth lane is padding."""
        others = dict(_other_lanes(dtype, ""))
        if c_type in dtypes.BY_NAME or not others:
            is_wrong = others.get("") == c_type
        else:
            checks = " ".join(f"COOP__IS_NOT({path}, {other})" for path, other in others.items())
            try:
                self._compile(c_type, checks)
                is_wrong = False
            except BuildError:
                is_wrong = True
        return "one has a vector of three lanes where the other has four" if is_wrong else None

    def _identify(self, c_type: str) -> Builtin | None:
        try:
            size, found = self._mark(c_type, [("", -7, 2)], _LARGEST_BUILTIN)
        except BuildError:
            return None
        for scalar in dtypes.SCALARS.values():
            width, odd_bytes = divmod(size, scalar.itemsize)
            marks = _quotient(scalar, -7, 2) * (3 if width == 4 else width)  # float3 is padded
            if width and not odd_bytes and found.startswith(marks):
                return Builtin(scalar, width)
        return None

    def _struct_mismatch(self, c_type: str, dtype: DType) -> str | None:
        if (c_type, dtype) not in self._struct_mismatches:
            self._struct_mismatches[c_type, dtype] = self._compare_fields(c_type, dtype)
        return self._struct_mismatches[c_type, dtype]

    def _compare_fields(self, c_type: str, dtype: DType) -> str | None:
        fields = list(_fields(dtype, "", 0))
        for field in fields:
            if dtypes.c_name(field.dtype) is None:
                return f"OpenCL C has no type for {field.dtype}"
            if not re.fullmatch(r"(\.[A-Za-z_]\w*|\[\d+\])*", field.path, re.ASCII):
                return f"{field.path[1:]!r} is not a name that C allows"
        # Neighbouring fields get different marks, all of which fit in a char.
        marks = [
            (field.path, -1, 1) if field.dtype.kind == "b" else (field.path, -7 - 2 * (n % 60), 2)
            for n, field in enumerate(fields)
        ]
        try:
            size, found = self._mark(c_type, marks, dtype.itemsize)
        except BuildError as error:
            complaint = re.sub(r"^(line |.*?:)\d+: | \(in .*", "", str(error).splitlines()[0])
            return f"their fields differ ({complaint})"
        if size != dtype.itemsize:
            return (
                f"that takes {size} bytes on the device and the dtype {dtype.itemsize}; check the"
                " fields' types, and add any padding with pyopencl.tools.match_dtype_to_c_struct"
            )
        expected, actual = bytearray(size), bytearray(found[:size])
        for field, (_, dividend, divisor) in zip(fields, marks, strict=True):
            end = field.offset + field.dtype.itemsize
            expected[field.offset : end] = _quotient(field.dtype, dividend, divisor)
            if field.dtype.kind == "b" and actual[field.offset] == 1:  # C's own bool
                actual[field.offset] = expected[field.offset]
            actual[end : end + field.slack] = bytes(field.slack)
        if actual == expected:
            return self._missing_field(c_type, dtype)
        wrong_byte = next(place for place in range(size) if actual[place] != expected[place])
        field = min(fields, key=lambda field: (wrong_byte - field.offset) % size)
        return (
            f"they differ in the type or place of field {field.path[1:]}, which the dtype has as"
            f" {field.dtype} at byte {field.offset}"
        )

    def _missing_field(self, c_type: str, dtype: DType) -> str | None:
        """Look for a C field where the dtype has padding, by initialising all the dtype's own."""
        if not _has_padding(dtype):
            return None
        try:
            self._compile(c_type, "", _initializer(dtype))
        except BuildError as error:  # or it has a union, which cannot be initialised so
            if missing := re.search(r"missing field ('\w+')", error.log):
                return f"the dtype lacks the field {missing[1]}"
        return None

    def _compile(
        self, c_type: str, marks: str, initializer: str = ""
    ) -> tuple[cl.Program, list[str]]:
        probe = Path(__file__).with_name("type_check.cl").read_text(encoding="utf-8")
        defines = {**self._recipe.defines, "COOP__LAYOUT_TYPE": c_type, "COOP__LAYOUT_MARKS": marks}
        if initializer:
            defines["COOP__LAYOUT_INITIALIZER"] = initializer
        source = f"{self._recipe.source}\n\n{probe}"
        return compile_recipe(dataclasses.replace(self._recipe, source=source, defines=defines))

    def _mark(
        self, c_type: str, marks: Sequence[tuple[str, int, int]], room: int
    ) -> tuple[int, bytes]:
        """Run type_check.cl, and return the type's size and a marked item."""
        program, _ = self._compile(
            c_type, " ".join(f"COOP__MARK({a}, {b}, {c})" for a, b, c in marks)
        )
        size, items = np.zeros(1, np.uint64), np.zeros(2 * room, np.uint8)
        BareKernel(program, "coop__layout").try_on(self._recipe.target, 1, 1, [size, items], room)
        return int(size[0]), items.tobytes()


def _quotient(dtype: DType, dividend: int, divisor: int) -> bytes:
    """What COOP__MARK leaves in a field of `dtype`."""
    if dtype.kind == "b":
        return b"\xff"  # a char of either sign; a wider integer would fill more bytes
    if dtype.kind == "u":
        return np.array(dividend % 256**dtype.itemsize // divisor, dtype).tobytes()
    return np.array(dividend / divisor).astype(dtype).tobytes()


def _other_lanes(dtype: DType, path: str) -> Iterator[tuple[str, str]]:
    """The path to each part of four lanes' size, and the vector that it must not be in C."""
    base, builtin = dtype.base, dtypes.builtin_of(dtype.base)
    if builtin and builtin.width == 1 and dtype.shape[-1:] == (4,):
        yield path + "[0]" * (dtype.ndim - 1), f"{dtypes.c_name(builtin.scalar)}3"
    path += "[0]" * dtype.ndim
    if builtin and builtin.stored_width == 4:
        yield path, f"{dtypes.c_name(builtin.scalar)}{7 - builtin.width}"
    for name, member, _ in dtypes.members(base):
        yield from _other_lanes(member, f"{path}.{name}")


def _has_padding(dtype: DType) -> bool:
    members = [member for _, member, _ in dtypes.members(dtype.base)]
    filled = sum(member.itemsize for member in members)
    return bool(members) and (filled < dtype.base.itemsize or any(map(_has_padding, members)))


def _initializer(dtype: DType) -> str:
    if dtype.subdtype is not None:  # it may stand for a vector, which needs all of its lanes
        row = ", ".join([_initializer(dtype.base)] * min(dtype.shape[-1], 16))
        return "{" * dtype.ndim + row + "}" * dtype.ndim
    if members := sorted(dtypes.members(dtype), key=lambda entry: entry[2]):  # in memory order
        return "{" + ", ".join(_initializer(member) for _, member, _ in members) + "}"
    return f"({dtypes.c_name(dtype)})1"


def _fields(dtype: DType, path: str, offset: int) -> Iterator[_Field]:
    """The scalars in `dtype`; of an array, those at its two ends."""
    builtin = dtypes.builtin_of(dtype)
    if dtype.kind == "c" and builtin and not path:
        yield _Field(".real", 0, builtin.scalar)  # as in pyopencl-complex.h
        yield _Field(".imag", builtin.scalar.itemsize, builtin.scalar)
    elif builtin and builtin.width > 1:
        lane_bytes = builtin.scalar.itemsize
        for lane in range(builtin.width):
            slack = lane_bytes if (builtin.width, lane) == (3, 2) else 0
            yield _Field(f"{path}.s{lane:x}", offset + lane * lane_bytes, builtin.scalar, slack)
    elif dtype.subdtype is not None:
        element, shape = dtype.subdtype
        yield from _fields(element, path + "[0]" * len(shape), offset)
        last = "".join(f"[{length - 1}]" for length in shape)
        yield from _fields(element, path + last, offset + dtype.itemsize - element.itemsize)
    elif dtype.names and dtype.fields:
        for name in dtype.names:
            inner, inner_offset = dtype.fields[name][:2]
            yield from _fields(inner, f"{path}.{name}", offset + inner_offset)
    else:
        yield _Field(path, offset, dtype)
