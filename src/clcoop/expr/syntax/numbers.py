"""Python numbers in a C expression, which have no width of their own.

Arithmetic among them stays on the host, where it is exact. Each result then takes the type of the
values that it is compared or combined with, so that C treats it as NumPy would.
"""

import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.expr.syntax.parser import COMPARISONS, Node
from clcoop.expr.syntax.typed import TypedCode
from clcoop.runtime.dtypes import DType

Evaluate = Callable[[Sequence[Any]], Any]  # of a call's arguments
Option = tuple[DType, Callable[[Any], Any]]  # a type, and how a number becomes one of it

_LONG, _ULONG, _FLOAT = np.dtype(np.int64), np.dtype(np.uint64), np.dtype(np.float32)
_UINT = np.dtype(np.uint32)
_LONGEST_SHIFT = 4096


class Number(NamedTuple):
    """A part of the expression that has only Python numbers and plain literals."""

    node: Node
    evaluate: Evaluate  # it raises ArithmeticError, TypeError or ValueError
    options: list[Option]  # it takes the first that it fits


def numbers_in(
    typed: TypedCode, places: Mapping[str, int], args: Sequence[Any], has_double: bool
) -> list[Number]:
    """`places` has the place among a call's arguments of each name that is a Python number. `args`
    are those of one call, of which only the types count."""
    functions: dict[Node, Evaluate] = {}
    given, floats = set[Node](), set[Node]()
    for node in typed.nodes:
        if node.op == "name" and node.text in places:
            functions[node], value = operator.itemgetter(places[node.text]), args[places[node.text]]
            given.add(node)
        elif (value := _plain_literal(node)) is not None:
            functions[node] = lambda _, value=value: value  # type: ignore[misc]
        elif _stays_on_device(node, typed, any(part in floats for part in node.parts)):
            continue
        elif all(part in functions for part in node.parts) and (rule := _rule_of(node)):
            functions[node] = _applying(rule, node, [functions[part] for part in node.parts])
            given.update([node] * any(part in given for part in node.parts))
            is_truth = node.op in (*COMPARISONS, "&&", "||") or node.is_prefix("!")
            if not is_truth and any(part in floats for part in node.parts[node.op == "?" :]):
                floats.add(node)  # even where it chooses an integer
                functions[node] = _as_float(functions[node])
        if isinstance(value, float):
            floats.add(node)
    return [
        Number(node, functions[node], _options(node, typed, node in floats, has_double))
        for node in typed.nodes
        if node in given and node.parent not in functions
    ]


# ---- Their arithmetic, which has C's operators and no limits of size


def _plain_literal(node: Node) -> int | float | None:
    text = node.text if node.op == "literal" else ""
    if re.fullmatch(r"0[0-7]*|[1-9]\d*|0[xX][\da-fA-F]+", text):
        return int(text, 8 if text.isdigit() and text[0] == "0" else 0)
    is_float = re.fullmatch(r"(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?", text)
    return float(text) if is_float else None


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        return a / b if b else a * math.copysign(math.inf, b)
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: Any, b: Any) -> int:
    return int(a - _divide(operator.index(a), operator.index(b)) * b)


def _shift_left(a: Any, count: Any) -> Any:
    if count > _LONGEST_SHIFT:
        raise OverflowError("the shift is too long")
    return a << count


_RULES: dict[tuple[str, int], Callable[..., Any]] = {
    **{("+", 2): operator.add, ("-", 2): operator.sub, ("*", 2): operator.mul},
    **{("/", 2): _divide, ("%", 2): _remainder, ("<<", 2): _shift_left, (">>", 2): operator.rshift},
    **{("&", 2): operator.and_, ("|", 2): operator.or_, ("^", 2): operator.xor},
    **{("<", 2): operator.lt, (">", 2): operator.gt, ("<=", 2): operator.le},
    **{(">=", 2): operator.ge, ("==", 2): operator.eq, ("!=", 2): operator.ne},
    **{("-", 1): operator.neg, ("+", 1): operator.pos, ("!", 1): operator.not_},
    **{("~", 1): lambda a: -1 - operator.index(a), ("abs", 1): abs},
    **{("min", 2): min, ("max", 2): max, ("clamp", 3): lambda a, low, high: min(max(a, low), high)},
    ("&&", 2): lambda a, b: bool(a() and b()),
    ("||", 2): lambda a, b: bool(a() or b()),
    ("?", 3): lambda test, a, b: a() if test() else b(),
}


def _rule_of(node: Node) -> Callable[..., Any] | None:
    return _RULES.get((node.text if node.op in ("prefix", "call") else node.op, len(node.parts)))


def _applying(rule: Callable[..., Any], node: Node, parts: list[Evaluate]) -> Evaluate:
    if node.op in ("&&", "||", "?"):  # which evaluate only the parts that they need
        return lambda args: rule(*(lambda part=part: part(args) for part in parts))
    return lambda args: rule(*[part(args) for part in parts])


def _as_float(evaluate: Evaluate) -> Evaluate:
    return lambda args: float(evaluate(args))


def is_guarded(node: Node) -> bool:
    """Whether a test may keep it from being evaluated."""
    pairs = node.ancestry()
    return any(up.op in ("&&", "||", "?") and part is not up.parts[0] for part, up in pairs)


def _stays_on_device(node: Node, typed: TypedCode, has_floats: bool) -> bool:
    """~ needs the width of the unsigned values beside it. Functions treat NaN their own way."""
    if node.is_prefix("~") and (context := _context(node)):
        return bool(_operand_types(context[-1], typed) & {_UINT, _ULONG})
    return node.op == "call" and has_floats


# ---- Their types


def _options(node: Node, typed: TypedCode, is_float: bool, has_double: bool) -> list[Option]:
    context, is_computed = _context(node), node.op != "name"
    beside = _operand_types(context[-1], typed) if context else frozenset()
    if is_float:
        is_alike = len(beside) == 1 and next(iter(beside)).kind == "f"
        widest = np.dtype(np.float64) if has_double else _FLOAT
        dtype = next(iter(beside)) if is_alike else widest
        return [(dtype, float), *[(dtype, lambda number: number * math.inf)] * is_computed]

    integers = [scalar for scalar in beside if scalar.kind != "f"]
    common = np.result_type(*integers) if integers else np.dtype(np.int32)
    # Functions, ~ and vectors take only some widths. Beside a truth value, NumPy has int64.
    is_free = not any(
        each.op == "call" or each.is_prefix("~") or each in typed.vectors for each in context
    )
    if is_free and common != _ULONG and not (context and _operand_types(context[0], typed)):
        return [(_LONG, int), (_ULONG, int)]
    # None of these makes C lose a sign.
    wider = {"u4": ["i8", "u8"], "u8": [], "i8": [], "f8": ["i8"]}.get(common.str[1:], ["i4", "i8"])
    types = [common] * (common.kind != "f") + [np.dtype(name) for name in wider]
    options: list[Option] = [(dtype, int) for dtype in types]
    if common == _ULONG and context[0].op in ("&", "|", "^"):
        options.append((_ULONG, lambda number: number % 2**64))
    if common in (_UINT, _ULONG) and is_computed and context[0].op in ("+", "-", "*"):
        convert = int if common == _UINT else lambda number: min(number, number % 2**64)
        options.insert(
            1, (_LONG if common == _UINT else _ULONG, _warning_if_positive(convert, common))
        )
    if common == _ULONG and is_compared_with_ulong(node, typed):
        options.append((_FLOAT, lambda number: -math.inf if number < 0 else math.inf))
    return options


def is_compared_with_ulong(node: Node, typed: TypedCode) -> bool:
    """Then no integer type keeps a negative number's sign."""
    if node.parent is None or node.parent.op not in COMPARISONS:
        return False
    beside = _operand_types(node.parent, typed)
    return _ULONG in beside and all(scalar.kind != "f" for scalar in beside)


def _warning_if_positive(convert: Callable[[Any], Any], dtype: DType) -> Callable[[Any], Any]:
    """C would wrap such a number, as a hash means it to, and NumPy would refuse it."""

    def checked(number: Any) -> Any:
        if number > 0:
            outcome = "wraps" if dtype == _ULONG else "makes the arithmetic 64 bits wide"
            message = (
                f"in keep, arithmetic on Python numbers outgrows the {dtype} beside it, and"
                f" {outcome}: pass NumPy scalars of the type that you mean"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return convert(number)

    return checked


def _context(node: Node) -> list[Node]:
    """The operations that its value goes into, up to a comparison, a test or an index."""
    context = []
    for part, parent in node.ancestry():
        is_test = parent.op == "?" and part is parent.parts[0]
        if is_test or parent.op in ("&&", "||", "index", "sequence") or parent.is_prefix("!"):
            break
        context.append(parent)
        if parent.op in COMPARISONS:
            break
    return context


def _operand_types(operation: Node, typed: TypedCode) -> frozenset[DType]:
    operands = operation.parts[operation.op == "?" :]
    return frozenset().union(*map(typed.scalars.__getitem__, operands))
