"""OpenCL C for a graph's steps, on single items or on vectors of them."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from clcoop.expr import literals
from clcoop.expr.c_types import HALF
from clcoop.expr.tracer.graph import BOOL, Step
from clcoop.expr.tracer.primitives import PREDICATES, PRIMITIVES
from clcoop.expr.tracer.scalars import as_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import STRUCT_CODES, DType

_SINGLE, _BITS_OF_HALF = np.dtype(np.float32), np.dtype(np.uint16)


class Code:
    """The value of step 7 is the constant ``coop__7``."""

    def __init__(self, steps: Mapping[int, Step], lanes: int = 1) -> None:
        self._steps, self._lanes = steps, "" if lanes == 1 else str(lanes)
        self.helpers: dict[str, str] = {}  # the functions that the code so far needs, by name

    def value_type(self, dtype: DType) -> str:
        return f"{dtypes.c_name(_SINGLE if dtype == HALF else dtype)}{self._lanes}"

    def stored_type(self, dtype: DType) -> str:
        return self.value_type(_BITS_OF_HALF if dtype == HALF else dtype)

    def statements(self, given: Callable[[Step], str]) -> str:
        """`given` has the expression for a load or a scalar as it is stored, and for a total."""
        return "".join(
            f"    const {self.value_type(step.dtype)} {value_of(number)} ="
            f" {self._value(step, given)};\n"
            for number, step in self._steps.items()
        )

    def stored(self, value: str, dtype: DType) -> str:
        return self._to_half(value, _SINGLE) if dtype == HALF else value

    def _value(self, step: Step, given: Callable[[Step], str]) -> str:
        if step.op in ("load", "scalar"):
            return self._loaded(f"({self.stored_type(step.dtype)})({given(step)})", step.dtype)
        if step.op == "total":
            return f"({self.value_type(step.dtype)})({given(step)})"
        if step.op == "literal":
            number = np.frombuffer(cast(bytes, step.detail), step.dtype).item()
            literal = literals.initializer("a number", step.dtype, number)
            return f"({self.value_type(step.dtype)})({literal})"
        operands, dtype = list(map(value_of, step.operands)), self._steps[step.operands[0]].dtype
        if step.op == "cast":
            return self._cast(operands[0], dtype, step.dtype)
        if step.op == "where":
            return f"{self._mask(operands[0], step.dtype)} ? {operands[1]} : {operands[2]}"
        if step.op == "power" and dtype.kind in "iu":
            self._add_power(dtype)
        if step.op == "gcd":
            self._add_gcd(dtype)
        text = PRIMITIVES[dtype.kind][step.op].format(*operands, **self._spellings(dtype))
        return self._truth(text) if step.op in PREDICATES else text

    def _spellings(self, dtype: DType) -> dict[str, str]:
        wide = np.dtype(np.uint64 if dtype.itemsize == 8 else np.uint32)
        return {"T": self.value_type(dtype), "narrow": self._to(dtype), "wide": self._to(wide)}

    def _to(self, dtype: DType) -> str:
        """Goes before a bracket, and converts as a cast in C does."""
        return f"convert_{self.value_type(dtype)}" if self._lanes else f"({self.value_type(dtype)})"

    def _truth(self, test: str) -> str:
        """A test gives 1 on scalars, and all bits on vectors."""
        return f"{self._to(BOOL)}({test}) & ({self.value_type(BOOL)})1"

    def _mask(self, truth: str, chosen: DType) -> str:
        """Vectors are chosen by a mask whose lanes are as wide as theirs."""
        if not self._lanes:
            return truth
        mask = np.dtype(f"i{4 if chosen == HALF else chosen.itemsize}")
        return f"{self._to(mask)}({truth}) != ({self.value_type(mask)})0"

    def _loaded(self, stored: str, dtype: DType) -> str:
        if dtype == BOOL:
            return f"min({stored}, ({self.value_type(BOOL)})1)"
        return self._from_half(stored) if dtype == HALF else stored

    def _cast(self, value: str, given: DType, wanted: DType) -> str:
        if wanted == HALF:
            exact = given if given == np.float64 else _SINGLE  # which is rounded only once
            return self._from_half(self._to_half(f"{self._to(exact)}({value})", exact))
        if given.kind != "f" or wanted.kind == "f":
            return f"{self._to(wanted)}({value})"
        # C leaves a float that does not fit undefined. This wraps small ones, as NumPy does on x86.
        signed = np.dtype(np.int32 if np.can_cast(wanted, np.int32) else np.int64)
        wrapped = f"{self._to(wanted)}(convert_{self.value_type(signed)}_sat({value}))"
        if wanted != np.uint64:
            return wrapped
        is_negative = self._truth(f"{value} < ({self.value_type(given)})0")
        saturated = f"convert_{self.value_type(wanted)}_sat({value})"
        return f"({self._mask(is_negative, wanted)}) ? {wrapped} : {saturated}"

    # ---- Helpers

    def _from_half(self, bits: str) -> str:
        single, function = self.value_type(_SINGLE), f"coop__half{self._lanes}_as_float"
        self.helpers[function] = f"""
static inline {single} {function}({self.stored_type(HALF)} bits) {{
    return vload_half{self._lanes}(0, (half *)&bits);
}}"""
        return f"{function}({bits})"

    def _to_half(self, value: str, dtype: DType) -> str:
        given, bits = self.value_type(dtype), self.stored_type(HALF)
        function = f"coop__{given}_as_half"
        self.helpers[function] = f"""
static inline {bits} {function}({given} value) {{
    {bits} bits;
    vstore_half{self._lanes}_rte(value, 0, (half *)&bits);
    return bits;
}}"""
        return f"{function}({value})"

    def _add_power(self, dtype: DType) -> None:
        spellings, c_type = self._spellings(dtype), self.value_type(dtype)
        times = PRIMITIVES["i"]["multiply"].format
        any_lane = "any" if self._lanes else ""
        self.helpers[f"power_{c_type}"] = f"""
static inline {c_type} coop__power_{c_type}({c_type} base, {c_type} exponent) {{
    const {c_type} zero = 0, one = 1;
    {c_type} power = one;
    for (; {any_lane}(exponent > zero); exponent >>= one) {{
        power = (exponent & one) != zero ? {times("power", "base", **spellings)} : power;
        base = {times("base", "base", **spellings)};
    }}
    return power;
}}"""

    def _add_gcd(self, dtype: DType) -> None:
        """Euclid's. A lane that has finished keeps its result while the others go on."""
        c_type, any_lane = self.value_type(dtype), "any" if self._lanes else ""
        self.helpers[f"gcd_{c_type}"] = f"""
static inline {c_type} coop__gcd_{c_type}({c_type} a, {c_type} b) {{
    const {c_type} zero = 0, one = 1;
    while ({any_lane}(b != zero)) {{
        const {c_type} rest = a % max(b, one);
        a = b != zero ? b : a;
        b = rest;
    }}
    return a;
}}"""


def value_of(step: int) -> str:
    return f"coop__{step}"


class ScalarStruct:
    """The scalars among some steps, as one struct for the kernel. It begins with `longs` more."""

    def __init__(self, steps: Mapping[int, Step], longs: int = 0) -> None:
        scalars = [step for step in steps.values() if step.op == "scalar"]
        self._steps = sorted(scalars, key=lambda step: -step.dtype.itemsize)  # so none is padded
        self._slots = [cast(int, step.detail) for step in self._steps]
        codes = "".join(STRUCT_CODES[step.dtype.str[1:]] for step in self._steps)
        self._padding = 8 - struct.calcsize(f"={codes}") % 8
        self._struct = struct.Struct(f"={longs}q{codes}{self._padding}x")
        self.size = self._struct.size

    def field(self, step: Step) -> str:
        return f"coop__scalar{self._steps.index(step)}"

    def fields(self) -> str:
        stored_type = Code({}).stored_type
        fields = [f"{stored_type(step.dtype)} {self.field(step)};" for step in self._steps]
        return " ".join([*fields, f"char coop__padding[{self._padding}];"])

    def pack(self, longs: Sequence[int], values: Sequence[Any]) -> bytes:
        """`values` are the tape's."""
        numbers = [values[slot] for slot in self._slots]
        try:
            return self._struct.pack(*longs, *numbers)
        except (struct.error, OverflowError, TypeError):  # NumPy knows what becomes of these
            pairs = zip(numbers, self._steps, strict=True)
            converted = [as_dtype(number, step.dtype).item() for number, step in pairs]
            return self._struct.pack(*longs, *converted)
