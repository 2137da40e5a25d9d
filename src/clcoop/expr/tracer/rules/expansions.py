"""NumPy's ufuncs in terms of primitives, with NumPy's answers where C has others or none."""

import math
import operator
from collections.abc import Callable

import numpy as np

from clcoop.expr.c_types import HALF
from clcoop.expr.tracer.graph import BOOL, Term
from clcoop.expr.tracer.primitives import COMPARISONS, PREDICATES, PRIMITIVES
from clcoop.expr.tracer.refusals import refusal
from clcoop.expr.tracer.rules.complex_numbers import COMPLEX_RULES

_SINGLE, _INT, _UNSIGNED = np.dtype(np.float32), np.dtype(np.int32), np.dtype(np.uint64)
Rule = Callable[..., Term]
RESULTS = {  # what `expand` calls them, for the ufuncs that have two
    "divmod": ["floor_divide", "remainder"],
    "modf": ["fraction", "trunc"],
    "frexp": ["mantissa", "exponent"],
}


def expand(name: str, *operands: Term) -> Term:
    """The ufunc `name`, on operands that have the types of one of its loops."""
    first = operands[0]
    if first.dtype == HALF and name != "nextafter":
        singles = (each.cast(_SINGLE) if each.dtype == HALF else each for each in operands)
        return round_like(first, expand(name, *singles))
    if name in COMPARISONS and first.dtype != operands[1].dtype:
        return _compare_across_signs(name, *operands)
    if rule := _RULES[first.dtype.kind].get(name) or _FOR_ANY_KIND.get(name):
        return rule(*operands)
    if name in PRIMITIVES[first.dtype.kind] and first.dtype != HALF:
        return first.apply(name, *operands[1:], dtype=BOOL if name in PREDICATES else None)
    raise refusal(
        f"np.{name} of {first.dtype} cannot be traced: write it with other operations, or apply it"
        " outside this function"
    )


def round_like(given: Term, result: Term) -> Term:
    """NumPy computes with float16 as float32, and rounds after each operation."""
    return result.cast(HALF) if given.dtype == HALF and result.dtype == _SINGLE else result


def _compare_across_signs(name: str, a: Term, b: Term) -> Term:
    """int64 with uint64. A negative number compares with any of those as it does with zero."""
    is_negative = (a if a.dtype.kind == "i" else b) < 0
    if_negative = getattr(np, name)(*(-(each.dtype.kind == "i") for each in (a, b)))
    return is_negative.choose(if_negative, expand(name, a.cast(_UNSIGNED), b.cast(_UNSIGNED)))


# ---- Powers


def power_by_squaring(base: Term, exponent: int) -> Term:
    if exponent < 2:
        return base if exponent else base.like(1)
    square = expand("square", power_by_squaring(base, exponent // 2))
    return expand("multiply", square, base) if exponent % 2 else square


def float_power_by_scalar(base: Term, exponent: Term) -> Term:
    """Common exponents avoid pow, which is slow and inexact. NumPy too takes 0.5 for sqrt."""
    result = base.apply("power", exponent)
    shortcuts = {0.5: base.apply("sqrt"), -1.0: base.like(1) / base}
    shortcuts |= {whole: power_by_squaring(base, whole) for whole in (1, 2, 3, 4)}
    for value, shortcut in shortcuts.items():
        result = exponent.equals(value).choose(shortcut, result)
    return result


# ---- Integers


def _truncated_division(a: Term, b: Term) -> tuple[Term, Term]:
    """C's quotient and remainder, but both 0 where it would trap on a zero, and wrapped for -1."""
    is_zero = b.equals(0)
    is_special = is_zero | b.equals(-1) if a.dtype.kind == "i" else is_zero
    divisor = is_special.choose(1, b)
    quotient = a / divisor
    return is_special.choose(a * b, quotient), a - quotient * divisor


def _is_on_wrong_side(rest: Term, divisor: Term) -> Term:
    """Whether C's remainder lacks the divisor's sign, which Python's has."""
    return rest.differs(0) & (rest < 0).differs(divisor < 0)


def _integer_floor_divide(a: Term, b: Term) -> Term:
    quotient, rest = _truncated_division(a, b)
    return quotient - _is_on_wrong_side(rest, b).cast(a.dtype)


def _integer_remainder(a: Term, b: Term) -> Term:
    _, rest = _truncated_division(a, b)
    return _is_on_wrong_side(rest, b).choose(rest + b, rest)


def _shift(name: str, a: Term, count: Term) -> Term:
    """OpenCL takes the count modulo the width. NumPy shifts everything out."""
    fits = count.cast(np.dtype(f"u{a.dtype.itemsize}")) < 8 * a.dtype.itemsize
    emptied = -(a < 0).cast(a.dtype) if name == "right_shift" else a.like(0)
    return fits.choose(a.apply(name, count), emptied)


def _size(a: Term) -> Term:
    """Unsigned, so that the least integer has one."""
    return abs(a).cast(np.dtype(f"u{a.dtype.itemsize}"))


def _gcd(a: Term, b: Term) -> Term:
    return _size(a).apply("gcd", _size(b)).cast(a.dtype)


def _lcm(a: Term, b: Term) -> Term:
    quotient, _ = _truncated_division(_size(a), _size(a).apply("gcd", _size(b)))
    return (quotient * _size(b)).cast(a.dtype)


# ---- Floats


def _float_remainder(a: Term, b: Term) -> Term:
    rest = a.apply("fmod", b)
    moved = _is_on_wrong_side(rest, b).choose(rest + b, rest)
    return rest.equals(0).choose(a.like(0).apply("copysign", b), moved)


def _float_floor_divide(a: Term, b: Term) -> Term:
    """Python's way, which agrees with the remainder where ``floor(a / b)`` would not."""
    rest = a.apply("fmod", b)
    nearly_whole = (a - rest) / b - _is_on_wrong_side(rest, b).cast(a.dtype)
    floor = nearly_whole.apply("floor")
    whole = (nearly_whole - floor > 0.5).choose(floor + 1, floor)
    signed = nearly_whole.equals(0).choose(a.like(0).apply("copysign", a / b), whole)
    return b.equals(0).choose(a / b, signed)


def _sign(a: Term) -> Term:
    return a.differs(a).choose(a, (a > 0).cast(a.dtype) - (a < 0).cast(a.dtype))


def _heaviside(a: Term, at_zero: Term) -> Term:
    return a.differs(a).choose(a, a.equals(0).choose(at_zero, (a > 0).cast(a.dtype)))


def _log_add_exp(a: Term, b: Term, exp: str, log_of_base: float) -> Term:
    gap = a.equals(b).choose(0, abs(a - b))  # equal infinities have no difference
    return (a > b).choose(a, b) + (-gap).apply(exp).apply("log1p") * (1 / log_of_base)


def _scaled(a: Term, numerator: float, denominator: float) -> Term:
    return a * (a.like(numerator) / denominator)


def _fraction(a: Term) -> Term:
    return expand("isinf", a).choose(0, a - a.apply("trunc")).apply("copysign", a)


def _exponent(a: Term) -> Term:
    is_usual = expand("isfinite", a) & a.differs(0)
    return is_usual.choose(a.apply("ilogb", dtype=_INT) + 1, 0)


def _ldexp(a: Term, exponent: Term) -> Term:
    """Any larger exponent takes all numbers out of range too."""
    return a.apply("ldexp", exponent.apply("minimum", 9999).apply("maximum", -9999).cast(_INT))


# ---- Tables


def _of_both_parts(name: str, joined_by: str) -> Rule:
    def rule(*operands: Term) -> Term:
        reals, imags = zip(*(operand.parts() for operand in operands), strict=True)
        return expand(name, *reals).apply(joined_by, expand(name, *imags))

    return rule


def _unchanged(a: Term) -> Term:
    return a


def _each(names: tuple[str, ...], rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names, rule)


def _always(answer: bool) -> Rule:
    return lambda a: a.graph.literal(answer, BOOL)


_FOR_ANY_KIND: dict[str, Rule] = {
    "positive": _unchanged,
    "conjugate": _unchanged,
    "square": lambda a: expand("multiply", a, a),
    "logical_and": lambda a, b: a.cast(BOOL) & b.cast(BOOL),
    "logical_or": lambda a, b: a.cast(BOOL) | b.cast(BOOL),
    "logical_xor": lambda a, b: a.cast(BOOL).differs(b.cast(BOOL)),
    "logical_not": lambda a: ~a.cast(BOOL),
}
_FOR_WHOLE_NUMBERS: dict[str, Rule] = {
    **_each(("floor", "ceil", "trunc"), _unchanged),
    **{"isnan": _always(False), "isinf": _always(False), "isfinite": _always(True)},
    "fmin": lambda a, b: expand("minimum", a, b),
    "fmax": lambda a, b: expand("maximum", a, b),
}
_FOR_INTEGERS: dict[str, Rule] = {
    **_FOR_WHOLE_NUMBERS,
    "floor_divide": _integer_floor_divide,
    "remainder": _integer_remainder,
    "fmod": lambda a, b: _truncated_division(a, b)[1],
    "left_shift": lambda a, count: _shift("left_shift", a, count),
    "right_shift": lambda a, count: _shift("right_shift", a, count),
    "sign": _sign,
    "gcd": _gcd,
    "lcm": _lcm,
    "bitwise_count": lambda a: abs(a).apply("popcount").cast(np.dtype(np.uint8)),
}
_FOR_BOOLS: dict[str, Rule] = {
    **_FOR_WHOLE_NUMBERS,
    **_each(("add", "maximum"), operator.or_),
    **_each(("multiply", "minimum"), operator.and_),
    "absolute": _unchanged,
}
_FOR_FLOATS: dict[str, Rule] = {
    "floor_divide": _float_floor_divide,
    "remainder": _float_remainder,
    "minimum": lambda a, b: ((a < b) | a.differs(a)).choose(a, b),
    "maximum": lambda a, b: ((a > b) | a.differs(a)).choose(a, b),
    "reciprocal": lambda a: a.like(1) / a,
    "float_power": lambda a, b: a.apply("power", b),
    "sign": _sign,
    "heaviside": _heaviside,
    "fraction": _fraction,
    "exponent": _exponent,
    "mantissa": lambda a: a.apply("ldexp", -_exponent(a)),
    "ldexp": _ldexp,
    "logaddexp": lambda a, b: _log_add_exp(a, b, "exp", 1),
    "logaddexp2": lambda a, b: _log_add_exp(a, b, "exp2", math.log(2)),
    **_each(("deg2rad", "radians"), lambda a: _scaled(a, math.pi, 180)),
    **_each(("rad2deg", "degrees"), lambda a: _scaled(a, 180, math.pi)),
}
_FOR_COMPLEX: dict[str, Rule] = {
    **COMPLEX_RULES,
    **{name: _of_both_parts(name, "bitwise_and") for name in ("equal", "isfinite")},
    **{name: _of_both_parts(name, "bitwise_or") for name in ("not_equal", "isnan", "isinf")},
}
_RULES = {
    "b": _FOR_BOOLS,
    "i": _FOR_INTEGERS,
    "u": _FOR_INTEGERS,
    "f": _FOR_FLOATS,
    "c": _FOR_COMPLEX,
}
