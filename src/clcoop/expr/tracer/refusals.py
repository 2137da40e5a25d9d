"""What the tracer refuses stays refused, even if the traced function catches the error.

On real arrays there would have been none, so whatever the function does instead is wrong.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_raised: contextvars.ContextVar[list[TypeError]] = contextvars.ContextVar("raised")


def refusal(message: str) -> TypeError:
    """The error to raise for something that NumPy could do."""
    error = TypeError(message)
    _raised.get([]).append(error)
    return error


def is_tracing() -> bool:
    return _raised.get(None) is not None


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    raised: list[TypeError] = []
    token = _raised.set(raised)
    try:
        yield
    finally:
        _raised.reset(token)
    if raised:
        raised[0].add_note("The function caught this error, which NumPy would not have raised.")
        raise raised[0]


# ---- What a traced function is told when it asks more of an array than one item shows.

SEES_ONE_ITEM = "a traced function sees one item of each array at a time"
_ADVICE = {
    **dict.fromkeys(("dot", "vdot", "inner"), "write (a * b).sum()"),
    **dict.fromkeys(("mean", "average", "std", "var"), "return sums, and divide them afterwards"),
    "norm": "return (x * x).sum(), and take its root afterwards",
    **dict.fromkeys(("cumsum", "cumprod"), "use clcoop.scan on the result"),
    **dict.fromkeys(("nonzero", "flatnonzero", "argmin", "argmax"), "use clcoop.select"),
    **dict.fromkeys(("shape", "size", "ndim"), "pass the numbers that you need as arguments"),
    **dict.fromkeys(("select", "piecewise"), "nest calls of np.where"),
    **dict.fromkeys(("copyto", "fill"), "write x[...] = y"),
    **dict.fromkeys(("polyval", "sinc"), "write out its formula"),
    "roll": "a stencil reads a neighbour as u[-1, 0], and a fused function takes views",
}


def refusal_of(what: str, name: str) -> TypeError:
    advice = _ADVICE.get(name, f"{SEES_ONE_ITEM}, so do that before or after the call")
    return refusal(f"{what} cannot be traced: {advice}")


class ArrayLike(NDArrayOperatorsMixin):
    """A function that asks what it was given gets an array's answer, or else an error."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for isinstance
        return np.ndarray

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        raise refusal_of(f"an array's .{name}", name)

    def __bool__(self) -> NoReturn:
        raise refusal(
            "an array has no single truth value, so `if`, `while`, `and`, `or`, `not`, `min`, `max`"
            " and `a < x < b` cannot be traced: write np.where(x > 0, a, b), &, |, ~, np.minimum,"
            " np.maximum and (a < x) & (x < b)"
        )

    def __float__(self) -> NoReturn:
        raise refusal(
            "an array is not one number: write np.sqrt(x) for math.sqrt(x), and"
            " x.astype(np.float32) for float(x) or np.float32(x)"
        )

    __int__ = __index__ = __complex__ = __floor__ = __ceil__ = __trunc__ = __float__

    def __round__(self, digits: object = None) -> NoReturn:
        raise refusal("round(x) cannot be traced: write np.round(x)")

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise refusal(
            "a traced array cannot become a NumPy array: use it as it is, and write"
            " x.astype(np.float32) for np.float32(x)"
        )

    def __iter__(self) -> NoReturn:
        raise refusal(f"a loop over an array cannot be traced: {SEES_ONE_ITEM}. Write x.sum()")

    def __len__(self) -> NoReturn:
        raise refusal_of("len(x)", "size")
