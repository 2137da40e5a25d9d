"""NumPy's ufuncs on complex numbers, in terms of their parts.

The root, the tangent and the inverse functions follow Kahan's formulas, which keep the sign of a
zero on each branch cut.
"""

import math
from collections.abc import Callable

import numpy as np

from clcoop.expr.tracer.graph import BOOL, Term

Parts = tuple[Term, Term]
Formula = Callable[[Term, Term], Parts]
_FAR = 20  # beyond this, exp(-x) no longer shows beside exp(x)


def _complex(like: Term, real: Term, imag: Term) -> Term:
    return real.apply("complex", imag, dtype=like.dtype)


def _multiply(first: Term, second: Term) -> Term:
    (a, b), (c, d) = first.parts(), second.parts()
    return _complex(first, a * c - b * d, a * d + b * c)


def _divide(first: Term, second: Term) -> Term:
    """Smith's method, which does not overflow where the divisor's square would."""
    (a, b), (c, d) = first.parts(), second.parts()
    is_flat = abs(c) >= abs(d)
    large, small = is_flat.choose(c, d), is_flat.choose(d, c)
    ratio = small / large
    scale = a.like(1) / (large + small * ratio)
    real = is_flat.choose(a + b * ratio, a * ratio + b) * scale
    imag = is_flat.choose(b - a * ratio, b * ratio - a) * scale
    by_zero = _complex(first, a / abs(c), b / abs(c))
    return second.cast(BOOL).choose(_complex(first, real, imag), by_zero)


def _exp(x: Term, y: Term) -> Parts:
    root = (x * 0.5).apply("exp")  # the length may overflow where its parts do not
    return root * y.apply("cos") * root, y.equals(0).choose(y, root * y.apply("sin") * root)


def _scale(x: Term, y: Term) -> Term:
    """A square that takes both to where their hypotenuse neither overflows nor loses digits."""
    limits, size = np.finfo(x.dtype), abs(x).apply("fmax", abs(y))
    is_small = size < float(limits.tiny) * 4
    return (size > float(limits.max) / 4).choose(0.25, is_small.choose(x.like(2.0**64), 1))


def _sqrt(x: Term, y: Term) -> Parts:
    scale = _scale(x, y)
    mean = (abs(x * scale) + (x * scale).apply("hypot", y * scale)) * 0.5
    large = mean.apply("sqrt") / scale.apply("sqrt")
    small = large.equals(0).choose(0, abs(y) / (large * 2))
    is_infinite = abs(y).equals(math.inf)
    large, small = is_infinite.choose(abs(y), large), is_infinite.choose(abs(y), small)
    return (x < 0).choose(small, large), (x < 0).choose(large, small).apply("copysign", y)


def _log(x: Term, y: Term, base: float = math.e) -> Parts:
    scale = _scale(x, y)
    length = (x * scale).apply("hypot", y * scale)
    large, small = abs(x).apply("fmax", abs(y)), abs(x).apply("fmin", abs(y))
    near_one = ((large - 1) * (large + 1) + small * small).apply("log1p") * 0.5
    is_near = scale.equals(1) & (length > 0.7) & (length < 1.7)
    real = is_near.choose(near_one, length.apply("log") - scale.apply("log"))
    return real * (1 / math.log(base)), y.apply("arctan2", x) * (1 / math.log(base))


def _hyperbolic_times(name: str, x: Term, factor: Term) -> Term:
    """sinh or cosh, which may overflow where the product does not."""
    root = (abs(x) * 0.5).apply("exp")
    half = x.like(0.5).apply("copysign", x) if name == "sinh" else x.like(0.5)
    far = factor.equals(0).choose(factor * half, root * half * factor * root)
    return (abs(x) > _FAR).choose(far, x.apply(name) * factor)


def _sinh_or_cosh(own: str, other: str) -> Formula:
    return lambda x, y: (
        _hyperbolic_times(own, x, y.apply("cos")),
        _hyperbolic_times(other, x, y.apply("sin")),
    )


def _tanh(x: Term, y: Term) -> Parts:
    tangent, sinh, is_far = y.apply("tan"), x.apply("sinh"), abs(x) > _FAR
    secant_squared = tangent * tangent + 1
    divisor = sinh * sinh + secant_squared.like(1) / secant_squared
    rest = tangent / secant_squared
    return (
        is_far.choose(x.like(1).apply("copysign", x), x.apply("cosh") * sinh / divisor),
        is_far.choose(rest * 4 * (abs(x) * -2).apply("exp"), rest / divisor),
    )


def _arcsin(x: Term, y: Term) -> Parts:
    (a, b), (c, d) = _sqrt(-x + 1, -y), _sqrt(x + 1, y)
    return x.apply("arctan2", a * c - b * d), (a * d - b * c).apply("arcsinh")


def _arccos(x: Term, y: Term) -> Parts:
    (a, b), (c, d) = _sqrt(-x + 1, -y), _sqrt(x + 1, y)
    return a.apply("arctan2", c) * 2, (b * c - a * d).apply("arcsinh")


def _arccosh(x: Term, y: Term) -> Parts:
    angle, size = _arccos(x, y)
    return abs(size), angle.apply("copysign", y)


def _arctanh(x: Term, y: Term) -> Parts:
    rest = -abs(x) + 1
    gap = rest.apply("hypot", y)  # from the nearer pole
    near_pole = (-gap.apply("log") + math.log(2)) * 0.5
    real = (gap < 1e-17).choose(near_pole, (abs(x) / gap / gap * 4).apply("log1p") * 0.25)
    angle = y.apply("arctan2", (rest * (abs(x) + 1) - y * y) * 0.5)
    return real.apply("copysign", x), angle * 0.5


def _turned(formula: Formula) -> Formula:
    """``-i f(iz)``, which takes a hyperbolic function to the circular one, and back."""

    def turned(x: Term, y: Term) -> Parts:
        real, imag = formula(-y, x)
        return imag, -real

    return turned


def _on_parts(formula: Formula) -> Callable[[Term], Term]:
    return lambda z: _complex(z, *formula(*z.parts()))


_sinh, _cosh = _sinh_or_cosh("sinh", "cosh"), _sinh_or_cosh("cosh", "sinh")
_FORMULAS: dict[str, Formula] = {
    **{"conjugate": lambda x, y: (x, -y), "exp": _exp, "sqrt": _sqrt, "log": _log},
    **{"log2": lambda x, y: _log(x, y, 2), "log10": lambda x, y: _log(x, y, 10)},
    **{"sinh": _sinh, "cosh": _cosh, "tanh": _tanh},
    **{"sin": _turned(_sinh), "cos": lambda x, y: _cosh(-y, x), "tan": _turned(_tanh)},
    **{"arcsin": _arcsin, "arccos": _arccos, "arctan": _turned(_arctanh)},
    **{"arcsinh": _turned(_arcsin), "arccosh": _arccosh, "arctanh": _arctanh},
}
COMPLEX_RULES: dict[str, Callable[..., Term]] = {
    "multiply": _multiply,
    "divide": _divide,
    "reciprocal": lambda z: _divide(z.like(1), z),
    "absolute": lambda z: z.parts()[0].apply("hypot", z.parts()[1]),
    **{name: _on_parts(formula) for name, formula in _FORMULAS.items()},
}
