"""The steps that are one OpenCL C expression, on scalars and on vectors alike.

``{0}`` and ``{1}`` are the operands and ``{T}`` their type. ``{narrow}`` converts to that, and
``{wide}`` to an unsigned type of at least 32 bits, since C promises only of those that they wrap.
"""

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*"}
_BITWISE = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
COMPARISONS = {
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
    **{"equal": "==", "not_equal": "!="},
}
_TESTS = ("isnan", "isinf", "isfinite", "signbit")
PREDICATES = frozenset((*COMPARISONS, *_TESTS))

_UNARY_MATHS = {
    **{name: name for name in ("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10")},
    **{name: name for name in ("log1p", "floor", "ceil", "trunc", "rint", "fabs", *_TESTS)},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"absolute": "fabs", "ilogb": "ilogb"},
}
_BINARY_MATHS = {
    **{name: name for name in ("hypot", "copysign", "fmod", "fmin", "fmax", "nextafter")},
    **{"arctan2": "atan2", "power": "pow", "ldexp": "ldexp"},
}


def _infix(signs: dict[str, str], pattern: str = "{0} % {1}") -> dict[str, str]:
    return {name: pattern.replace("%", sign) for name, sign in signs.items()}


_ON_BITS = {**_infix(COMPARISONS), **_infix(_BITWISE, "{narrow}({0} % {1})")}
_ON_INTEGERS = {
    **_ON_BITS,
    **_infix({**_SIGNS, "left_shift": "<<"}, "{narrow}({wide}({0}) % {wide}({1}))"),
    **_infix({"right_shift": ">>", "divide": "/"}, "{narrow}({0} % {1})"),
    "negative": "{narrow}(-{wide}({0}))",
    "absolute": "{narrow}(abs({0}))",
    "invert": "{narrow}(~{0})",
    "minimum": "min({0}, {1})",
    "maximum": "max({0}, {1})",
    "popcount": "popcount({0})",
    "power": "coop__power_{T}({0}, {1})",
    "gcd": "coop__gcd_{T}({0}, {1})",
}

# By the kind of the operands' dtype, and then mostly by the name of NumPy's ufunc.
PRIMITIVES: dict[str, dict[str, str]] = {
    "b": {**_ON_BITS, "invert": "{narrow}({0} ^ ({T})1)"},
    "i": _ON_INTEGERS,
    "u": _ON_INTEGERS,
    "f": {
        **_infix({**COMPARISONS, **_SIGNS, "divide": "/"}),
        **{name: f"{c_name}({{0}})" for name, c_name in _UNARY_MATHS.items()},
        **{name: f"{c_name}({{0}}, {{1}})" for name, c_name in _BINARY_MATHS.items()},
        "negative": "-{0}",
        "fma": "fma({0}, {1}, {2})",
        "complex": "({T}2)({0}, {1})",
    },
    "c": {
        **_infix({"add": "+", "subtract": "-"}),
        **{"negative": "-{0}", "real": "{0}.x", "imag": "{0}.y"},
    },
}
