"""The operators of scan and reduce: their result types, and their code."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from pyopencl import cltypes

from clcoop.expr import literals
from clcoop.expr.c_types import HALF, Declarations, holds_floats, loading, storing
from clcoop.expr.syntax.lint import lint_inversions, refuse_floor_division
from clcoop.expr.syntax.typed import TypedCode
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType

NAMES = ("add", "mul", "min", "max")


class Op:
    """A custom associative operator for `scan`, `reduce`, `scatter_reduce` and `HashMap.insert`.

    clcoop cannot check that the operator is associative or that the identity is one. If either is
    not so, the results depend on the device. An `Op` sees no indices, and keeps the items' dtype
    unless the call asks for another.

    Args:
        expression: An OpenCL C expression in `a` and `b`, which have the type `T`. It must be
            associative. It need not be commutative, since `a` always comes before `b`. A struct is
            also known by any name under which it is registered with PyOpenCL.
        identity: The value that leaves every other unchanged, from either side. It is a number,
            which stands for each lane and field, a tuple or NumPy value with one number for each,
            or a string of code.
        preamble: Code that goes ahead of the expression, such as functions on `T`. It may declare
            the items' struct as `pyopencl.tools.match_dtype_to_c_struct` writes it, and that name
            then means `T`.

    Raises:
        TypeError: The code is not a string, or `identity` has an unsuitable type.
        ValueError: The code is blank, or uses `//` as Python's division.

    Example:
        >>> last_nonzero = clcoop.Op("b != 0 ? b : a", 0)
        >>> clcoop.scan(np.int32([4, 0, 0, 7, 0]), last_nonzero).get().tolist()
        [4, 4, 4, 7, 7]
    """

    __slots__ = ("_expression", "_identity", "_key", "_preamble")

    def __init__(self, expression: str, identity: Any, *, preamble: str = "") -> None:
        self._expression = checked_code("the expression of an Op", expression)
        self._preamble = preamble if preamble == "" else checked_code("preamble", preamble)
        self._identity = (
            checked_code("identity", identity)
            if isinstance(identity, str)
            else literals.plain("identity", identity)
        )
        self._key = (expression, repr(self._identity), preamble)  # NaN equals NaN here

    def __repr__(self) -> str:
        preamble = f", preamble={self._preamble!r}" if self._preamble else ""
        return f"clcoop.Op({self._expression!r}, {self._identity!r}{preamble})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Op) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def checked_code(label: str, code: object) -> str:
    if not isinstance(code, str):
        raise TypeError(f"{label} must be a str of OpenCL C, not {type(code).__name__}")
    if not code.strip() or "\0" in code:
        raise ValueError(f"{label} is blank, or holds a NUL character")
    if label != "preamble":  # which may be pasted from any C
        refuse_floor_division(label, code)
    return code


def check_op(op: object) -> None:
    if (isinstance(op, str) and op in NAMES) or isinstance(op, Op):
        return
    wanted = f"op must be {', '.join(map(repr, NAMES))} or a clcoop.Op(expression, identity)"
    if isinstance(op, str):
        raise ValueError(f"{wanted}, not {op!r}")
    raise TypeError(f"{wanted}, not {type(op).__name__}")


@functools.lru_cache(maxsize=256)
def default_dtype(op: str | Op, dtype: DType) -> DType:
    """As in NumPy, sums and products of integers and bools have 64 bits. So do vectors' lanes."""
    builtin = dtypes.builtin_of(dtype)
    if op not in ("add", "mul") or builtin is None or builtin.scalar.kind == "f":
        return dtype
    name = "ulong" if builtin.scalar.kind == "u" and dtype.kind != "b" else "long"
    wide: DType = np.dtype(getattr(cltypes, f"{name}{builtin.width}".removesuffix("1")))
    return wide


def loses_meaning(given: DType, result: DType) -> bool:
    """Whether a conversion drops fractions, or keeps only whether an item is zero."""
    source, target = dtypes.builtin_of(given), dtypes.builtin_of(result)
    drops_fractions = source and target and source.scalar.kind == "f" != target.scalar.kind
    return given != result and bool(drops_fractions or result.kind == "b")


class OperatorCode(NamedTuple):
    text: str  # op_value, op_identity, op_combine, op_read, OP_LOAD and OP_STORE
    vector_text: str  # op_vector, op_combine_vectors and op_read_vector, where they exist
    commutes: bool
    is_exact: bool  # whether any order of combining gives the same bits


def operator_functions(prefix: str, op: str | Op, dtype: DType, is_scan: bool = False) -> str:
    """``prefix_combine`` and ``prefix_identity``, where ``T`` is the value type of `dtype`.

    NumPy's totals begin with 0 or 1, and its running totals with the first item. So a scan's
    identity must change nothing at all: 0 would change -0, and a complex 1 an infinity."""
    if isinstance(op, Op):
        expression, identity, preamble = op._expression, op._identity, op._preamble
        typed = TypedCode(expression, {"a": dtype, "b": dtype}, preamble=preamble)
        lint_inversions("preamble", TypedCode(preamble, {"T": dtype}))
        lint_inversions("the Op", typed, is_condition=dtype.kind == "b")
    else:
        expression, identity, preamble = _expression(op, dtype), identity_of(op, dtype), ""
        if is_scan and op == "add" and holds_floats(dtype):
            identity = complex(-0.0, -0.0) if dtype.kind == "c" else -0.0
        if is_scan and op == "mul" and dtype.kind == "c":
            expression = f"all(a == (T)(1, 0)) ? b : all(b == (T)(1, 0)) ? a : {expression}"
    if not isinstance(identity, str):
        identity = literals.initializer("identity", dtype, identity)
    truth = " != 0" if dtype.kind == "b" else ""
    return f"""{preamble}
static inline T {prefix}_combine(const T a, const T b) {{ return (
{expression}
){truth}; }}
static inline T {prefix}_identity(void) {{ T coop__identity =
{identity}
; return coop__identity; }}"""


def operator_on(prefix: str, op: str | Op, dtype: DType) -> str:
    """The same for a type that is built in, among other operators. ``T`` is left as it was."""
    return (
        f'#pragma push_macro("T")\n#undef T\n#define T {dtypes.c_name(dtype)}\n'
        f'{operator_functions(prefix, op, dtype)}\n#undef T\n#pragma pop_macro("T")\n'
    )


def operator_code(
    op: str | Op, given: DType, result: DType, types: Declarations, is_scan: bool
) -> OperatorCode:
    """Code to read items of dtype `given`, and to combine and write them as `result`."""
    value_type = types.value_type(result)
    functions = types.adopt_structs(operator_functions("op", op, result, is_scan))
    text = f"""
typedef {value_type} T, op_value;
{functions}
static inline T op_read(x_stored coop__stored) {{
    {types.value_type(given)} coop__item;
    {loading(given, "coop__item", "coop__stored")}
    return {_conversion(given, result, value_type)};
}}
#define OP_LOAD(coop__to, coop__from) {loading(result, "(coop__to)", "(coop__from)")}
#define OP_STORE(coop__to, coop__from) {storing(result, "(coop__to)", "(coop__from)")}
"""
    is_float = isinstance(op, str) and _builtin(op, result).scalar.kind == "f"
    if isinstance(op, Op) or needs_order(op, result):
        return OperatorCode(text, "", commutes=False, is_exact=False)
    return OperatorCode(text, _vector_code(op, given, result), commutes=True, is_exact=not is_float)


def needs_order(op: str, dtype: DType) -> bool:
    """A product of floats from here and there can overflow where no run of neighbours does."""
    return op == "mul" and holds_floats(dtype)


def _builtin(op: str, dtype: DType) -> dtypes.Builtin:
    builtin = dtypes.builtin_of(dtype)
    if builtin is None or (dtype.kind == "c" and op in ("min", "max")):
        raise TypeError(
            f"{op!r} is not defined for {dtypes.describe(dtype)}: pass a"
            " clcoop.Op(expression, identity)"
        )
    return builtin


def _expression(op: str, dtype: DType) -> str:
    scalar, width = _builtin(op, dtype)
    sign = "+" if op == "add" else "*"
    if dtype.kind == "b":
        return "a | b" if op in ("add", "max") else "a & b"
    if dtype.kind == "c" and op == "mul":
        return f"({dtypes.c_name(dtype)})(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x)"
    if op in ("min", "max"):
        order = "<" if op == "min" else ">"
        return f"(a {order} b || a != a) ? a : b" if scalar.kind == "f" else f"{op}(a, b)"
    if scalar.kind == "f":
        return f"a {sign} b"
    # Integers wrap, as in NumPy. C promises that only of unsigned ones that it does not promote.
    if width == 1:
        unsigned = "ulong" if scalar.itemsize == 8 else "uint"
        return f"({dtypes.c_name(dtype)})(({unsigned})a {sign} ({unsigned})b)"
    name = str(dtypes.c_name(dtype))
    unsigned = f"u{name.removeprefix('u')}"
    return f"as_{name}(as_{unsigned}(a) {sign} as_{unsigned}(b))"


def identity_of(op: str, dtype: DType) -> literals.Plain:
    scalar = _builtin(op, dtype).scalar
    if op in ("add", "mul"):
        return int(op == "mul")
    if dtype.kind == "b":
        return int(op == "min")
    if scalar.kind == "f":
        return math.inf if op == "min" else -math.inf
    return int(np.iinfo(scalar).max if op == "min" else np.iinfo(scalar).min)


def _conversion(given: DType, result: DType, value_type: str) -> str:
    """An expression that converts ``coop__item``, as ``astype`` would."""
    source, target = dtypes.builtin_of(given), dtypes.builtin_of(result)
    item = "(coop__item != 0)" if "b" in (given.kind, result.kind) else "coop__item"
    if given == result:
        return item
    if source and source.width == 1 and result == HALF:
        return f"coop__from_half(coop__to_half({item}))"
    if source and target and source.width == 1 and result.kind == "c":
        return f"({value_type})({item}, 0)"
    is_alike = (given.kind == "c") == (result.kind == "c")
    if source and target and source.width == target.width and is_alike:
        return f"convert_{value_type}({item})"
    raise TypeError(
        f"items of dtype {dtypes.describe(given)} cannot become {dtypes.describe(result)}"
    )


def _vector_code(op: str, given: DType, result: DType) -> str:
    if given.kind not in "biuf" or result.kind not in "iuf" or HALF in (given, result):
        return ""
    wide = f"{dtypes.c_name(result)}16"
    items = f"vload16(0, (global const {dtypes.c_name(given)} *)first)"
    if given.kind == "b":
        items = f"min({items}, (uchar16)1)"
    return f"""
typedef {wide} op_vector;
static inline {wide} op_read_vector(global const void *first) {{ return convert_{wide}({items}); }}
static inline {wide} op_combine_vectors({wide} a, {wide} b) {{
    return {_expression(op, getattr(cltypes, wide))};
}}
"""
