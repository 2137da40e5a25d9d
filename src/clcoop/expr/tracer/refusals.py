"""What the tracer refuses stays refused, even if the traced function catches the error.

On real arrays there would have been none, so whatever the function does instead is wrong.
"""

import contextlib
import contextvars
import dis
import itertools
import sys
import types
from collections.abc import Collection, Iterator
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
_NEEDS_OTHERS = f"{SEES_ONE_ITEM}, so do that before or after the call"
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
    **dict.fromkeys(("sort", "argsort", "diff", "gradient", "median"), _NEEDS_OTHERS),
    **dict.fromkeys(
        ("T", "transpose", "reshape", "ravel", "view"), "pass such a view of the array"
    ),
    "roll": "a stencil reads a neighbour as u[-1, 0], and a fused function takes views",
}


def refusal_of(what: str, name: str) -> TypeError:
    otherwise = "write it with operators and ufuncs if it works item by item, and else do it"
    advice = _ADVICE.get(name, f"{otherwise} before or after the call")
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

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(np.ndarray, name):
            raise refusal(f"assigning to an array's .{name} cannot be traced: write x[...] = y")
        super().__setattr__(name, value)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Any:
        return self.__copy__()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise refusal("a traced array cannot be pickled: for a copy, write x.copy()")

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


# ---- type(x) is the one question that an ArrayLike can neither answer nor notice.


@contextlib.contextmanager
def refusing_type_of_arrays(codes: Collection[types.CodeType]) -> Iterator[None]:
    """Watches these functions as a debugger would, for a line that asks it of such a variable."""
    questions = {code: list(_type_questions(code)) for code in codes}

    def watch(frame: types.FrameType, event: str, _: object) -> Any:
        for line, name in questions.get(frame.f_code, ()):
            is_array = issubclass(type(frame.f_locals.get(name)), ArrayLike)
            if is_array and (event, line) == ("line", frame.f_lineno):
                raise refusal(f"type({name}) cannot be traced: write isinstance")
        return watch if frame.f_code in questions else None

    earlier, is_needed = sys.gettrace(), any(questions.values())
    try:
        if is_needed:
            sys.settrace(watch)
        yield
    finally:
        if is_needed:
            sys.settrace(earlier)


def _type_questions(code: types.CodeType) -> Iterator[tuple[int | None, str]]:
    """The line and name of each ``type(x)``, unless an attribute follows, such as ``__name__``."""
    loads = [each for each in dis.get_instructions(code) if each.opname.startswith("LOAD_")]
    for first, second, third in itertools.zip_longest(loads, loads[1:], loads[2:]):
        is_type = (first.opname, first.argval) == ("LOAD_GLOBAL", "type")
        has_attribute = third is not None and third.opname == "LOAD_ATTR"
        if is_type and not has_attribute and second and second.positions:
            yield second.positions.lineno, second.argval
