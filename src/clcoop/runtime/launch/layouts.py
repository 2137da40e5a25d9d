"""The structures' memory, read from the headers that the kernels and the C host compile.

``LAYOUT.GRAIN`` is the number COOP__GRAIN, and ``LAYOUT.grid_state`` is coop__grid_state as a
ctypes structure. A vector is one too, with its lanes named after the macros that select them.
A layout.h holds plain numbers, structs of integers, structs and arrays, and vectors; the lengths of
arrays are sums of numbers and quotients.
"""

import ctypes
import re
from types import SimpleNamespace
from typing import Any

from clcoop.runtime.build.source import headers

_NUMBER = re.compile(r"#define COOP__(\w+) (0x[0-9a-f]+|\d+)u?\b")
_STRUCT = re.compile(r"typedef struct \{(.*?)\} coop__(\w+);", re.DOTALL)
_VECTOR = re.compile(r"typedef (\w+?)(\d+) coop__(\w+);\s*((?:#define .*\n)+)")
_LANE = re.compile(r"#define COOP__(\w+).*\.s(\d)")


def _read(code: str) -> SimpleNamespace:
    known: dict[str, Any] = {"int": ctypes.c_int32, "uint": ctypes.c_uint32}
    known |= {"long": ctypes.c_int64, "ulong": ctypes.c_uint64, "counter": ctypes.c_uint64}
    known |= {name: int(number, 0) for name, number in _NUMBER.findall(code)}

    def value(term: str) -> int:
        """Of a number, a macro, or one divided by another."""
        first, *divisor = (int(known.get(word, word)) for word in term.split(" / "))
        return first // divisor[0] if divisor else first

    def field(type_name: str, declarator: str) -> tuple[str, Any]:
        name, *lengths = re.findall(r"[^\[\]]+", declarator.replace("COOP__", ""))
        c_type = known[type_name.removeprefix("coop__")]
        for length in reversed(lengths):
            c_type *= sum(map(value, length.split(" + ")))
        return name, c_type

    def record(name: str, fields: list[tuple[str, Any]]) -> type:
        """It has no other attributes, so a misspelt field is refused."""
        return type(name, (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})

    for body, name in _STRUCT.findall(code):
        lines = re.findall(r"(\w+) (.*);", body)
        fields = [field(c_type, each) for c_type, names in lines for each in names.split(", ")]
        known[name] = record(name, fields)
    for scalar, width, name, macros in _VECTOR.findall(code):
        lanes = {int(lane): macro.lower() for macro, lane in _LANE.findall(macros)}
        fields = [field(scalar, lanes.get(lane, f"s{lane}")) for lane in range(int(width))]
        known[name] = record(name, fields)
    return SimpleNamespace(**known)


FILES = ["clcoop/private/error_state.h", *(name for name in headers() if "/layout.h" in name)]
LAYOUT = _read(re.sub(r"//.*", "", "".join(headers()[name] for name in FILES)))
