"""Declares C types for NumPy dtypes.

A dtype has two. Its stored type has the dtype's exact layout, gaps and all. Its value type is what
code computes with: structs have C's own layout and no stray members, and float16 is a float.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pyopencl.compyte.dtypes import TYPE_REGISTRY

from clcoop.runtime import dtypes
from clcoop.runtime.build.lexing import blank_comments
from clcoop.runtime.dtypes import DType, members

HALF = np.dtype(np.float16)
# Some make a declaration that builds, and declares nothing: int local;
_KEYWORDS = re.findall(
    r"\w+",
    """auto bool break case const constant continue default do else enum extern false for generic
    global goto if inline kernel local private read_only read_write register restrict return signed
    sizeof static struct switch true typedef union unsigned void volatile while write_only""",
)
_TYPEDEF = re.compile(
    r"typedef\s+struct\s*(?P<tag>\w*)\s*\{(?P<fields>[^{}]*)\}\s*(?P<name>\w+)\s*;"
)
# vload_half and vstore_half work on every device, with or without arithmetic on half.
_HALF_HELPERS = """
static inline float coop__from_half(ushort bits) { return vload_half(0, (half *)&bits); }
static inline ushort coop__to_half(float value) {
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}"""


def is_name(text: object) -> bool:
    if not isinstance(text, str) or text.removeprefix("__") in _KEYWORDS or text in dtypes.BY_NAME:
        return False
    return re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII) is not None


def scalars_in(dtype: DType) -> Iterator[DType]:
    """The scalar type of each member, however deep."""
    if builtin := dtypes.builtin_of(dtype.base):
        yield builtin.scalar
    for _, member, _ in members(dtype.base):
        yield from scalars_in(member)


def holds_floats(dtype: DType) -> bool:
    return any(scalar.kind == "f" for scalar in scalars_in(dtype))


class ValueLayout(NamedTuple):
    size: int
    alignment: int
    offsets: tuple[int, ...] = ()  # of a struct's members


def value_layout(dtype: DType) -> ValueLayout:
    """The size and alignment that OpenCL C gives the value type."""
    if dtype.shape:
        size, alignment, _ = value_layout(dtype.base)
        return ValueLayout(size * math.prod(dtype.shape), alignment)
    if not members(dtype):
        size = 4 if dtype == HALF else dtype.itemsize
        return ValueLayout(size, size)
    end, strictest, offsets = 0, 1, []
    for _, member, _ in members(dtype):
        size, alignment, _ = value_layout(member)
        offsets.append(end + -end % alignment)
        end, strictest = offsets[-1] + size, max(strictest, alignment)
    return ValueLayout(end + -end % strictest, strictest, tuple(offsets))


def check_dtype(label: str, dtype: DType, has_double: bool) -> None:
    """Refuse a dtype that the device has no type for."""
    if reason := _obstacle(dtype):
        raise TypeError(f"{label} has dtype {dtypes.describe(dtype)}, but {reason}")
    if not has_double and np.dtype(np.float64) in scalars_in(dtype):
        raise TypeError(f"{label} holds float64, which this device lacks: use float32")


def _obstacle(dtype: DType) -> str | None:
    if dtypes.c_name(dtype):
        return None
    if dtype.shape:
        return "its items are rows: for a List of those, pass its array()"
    if not members(dtype):
        return f"OpenCL C has no type for {dtype}: use numbers, vectors, or structs of them"
    end = 0
    for name, member, offset in sorted(members(dtype), key=lambda entry: entry[2]):
        if not is_name(name):
            return f"{name!r} is not a name that C allows"
        if offset < end or member.itemsize == 0:
            return f"its field {name} is empty or overlaps another"
        if reason := _obstacle(member.base):
            return reason
        end = offset + member.itemsize
    return None


class Declarations:
    """The type declarations of one program."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._names: dict[tuple[str, DType], str] = {}
        self._aliases: dict[str, DType] = {}  # other names of value types

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def value_type(self, dtype: DType) -> str:
        if not members(dtype):
            return "float" if dtype == HALF else str(dtypes.c_name(dtype))
        if ("value", dtype) not in self._names:
            fields = [
                _field(self.value_type(member.base), name, member)
                for name, member, _ in members(dtype)
            ]
            self._declare("value", dtype, "", fields)
            registered = TYPE_REGISTRY.dtype_to_name.get(dtype)
            if is_name(registered):  # by pyopencl.tools.get_or_register_dtype
                self._add_alias(str(registered), dtype)
        return self._names["value", dtype]

    def adopt_structs(self, code: str) -> str:
        """`code` without its own declarations of the value types so far, such as PyOpenCL's
        ``match_dtype_to_c_struct`` writes. Their names then stand for those types."""
        own = [dtype for kind, dtype in self._names if kind == "value"]
        for found in _TYPEDEF.finditer(blank_comments(code)):
            fields = [each for part in found["fields"].split(";") for each in self._fields_in(part)]
            for dtype in own:
                is_tag_used = (
                    found["tag"] and len(re.findall(rf"struct\s+{found['tag']}\b", code)) > 1
                )
                if not is_tag_used and fields == [member[:2] for member in members(dtype)]:
                    self._add_alias(found["name"], dtype)
                    code = code[: found.start()] + re.sub(r".", " ", found[0]) + code[found.end() :]
        return code

    def _fields_in(self, declaration: str) -> Iterator[tuple[str, DType]]:
        """The names and dtypes of, say, ``unsigned int a, b[2]``, as far as they are known."""
        declarators = re.findall(r"(\w+)\s*((?:\[\d+\]\s*)*)(?:,|$)", declaration)
        c_type = " ".join(re.findall(r"\w+", re.split(r"[\[,]", declaration)[0])[:-1])
        base = ({**TYPE_REGISTRY.name_to_dtype, **dtypes.SCALARS} | self._aliases).get(c_type)
        for name, lengths in declarators:
            shape = tuple(map(int, re.findall(r"\d+", lengths)))
            yield name, np.dtype((base, shape)) if base is not None else np.dtype(object)

    def _add_alias(self, name: str, dtype: DType) -> None:
        if name not in self._aliases:
            self._aliases[name] = dtype
            self._lines.append(f"typedef {self._names['value', dtype]} {name};")

    def stored_type(self, dtype: DType) -> str:
        if dtype == HALF and _HALF_HELPERS not in self._lines:
            self._lines.append(_HALF_HELPERS)
        if not members(dtype):
            return "ushort" if dtype == HALF else str(dtypes.c_name(dtype))
        if ("stored", dtype) not in self._names:
            self._declare("stored", dtype, "__attribute__((packed)) ", self._stored_fields(dtype))
        return self._names["stored", dtype]

    def name_stored(self, name: str, dtype: DType, alignment: int) -> None:
        """Declare `name` for items of `dtype` whose addresses are multiples of `alignment`."""
        stored = self.stored_type(dtype)
        self._lines += [
            f"typedef {stored} {name} __attribute__((aligned({alignment})));",
            f"typedef char {name}_has_its_size[sizeof({name}) == {dtype.itemsize} ? 1 : -1];",
        ]

    def _stored_fields(self, dtype: DType) -> list[str]:
        fields, end = [], 0
        for name, member, offset in sorted(members(dtype), key=lambda entry: entry[2]):
            fields += _gap(end, offset)
            fields.append(_field(self.stored_type(member.base), name, member))
            end = offset + member.itemsize
        return fields + _gap(end, dtype.itemsize)

    def _declare(self, kind: str, dtype: DType, attribute: str, fields: list[str]) -> None:
        name = self._names[kind, dtype] = f"coop__{kind}{len(self._names)}"
        self._lines.append(f"typedef struct {attribute}{{ {' '.join(fields)} }} {name};")


def _field(c_type: str, name: str, dtype: DType) -> str:
    return f"{c_type} {name}{''.join(f'[{length}]' for length in dtype.shape)};"


def _gap(start: int, end: int) -> list[str]:
    return [f"uchar coop__gap{start}[{end - start}];"] if end > start else []


def loading(dtype: DType, value: str, stored: str) -> str:
    """Statements that set a variable of the value type from one of the stored type."""
    return _copying(dtype, value, stored, "coop__from_half", 0)


def storing(dtype: DType, stored: str, value: str) -> str:
    """The way back, which leaves a struct's gaps alone: other views may have fields there."""
    return _copying(dtype, stored, value, "coop__to_half", 0)


def _copying(dtype: DType, to: str, source: str, half_function: str, depth: int) -> str:
    if dtype.shape:
        indices = [f"coop__index{depth + axis}" for axis in range(dtype.ndim)]
        loops = "".join(
            f"for (int {index} = 0; {index} < {length}; {index}++) "
            for index, length in zip(indices, dtype.shape, strict=True)
        )
        place = "".join(f"[{index}]" for index in indices)
        body = _copying(dtype.base, to + place, source + place, half_function, depth + dtype.ndim)
        return f"{loops}{{ {body} }}"
    if members(dtype):
        return " ".join(
            _copying(member, f"{to}.{name}", f"{source}.{name}", half_function, depth)
            for name, member, _ in members(dtype)
        )
    return f"{to} = {half_function}({source});" if dtype == HALF else f"{to} = {source};"
