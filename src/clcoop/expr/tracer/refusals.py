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


# ---- What a traced function is told to write instead.

LIST_COMES_FIRST = (
    "a List's length is on the device, so its axis must stay the first of any array: write"
    " x[:, None] to broadcast it against another, or pass its array()"
)
_CALLS = {
    "scan": "cumsum cumprod cumulative_sum cumulative_prod nancumsum accumulate",
    "select": "nonzero flatnonzero argwhere compress extract",
    "sort": "sort sort_complex",
    "argsort": "argsort lexsort",
    "top_k": "partition argpartition",
    "quantile": "median quantile percentile",
    "unique": "unique unique_values unique_counts unique_inverse unique_all",
    "searchsorted": "searchsorted digitize",
    "bincount": "bincount",
    "histogram": "histogram",
    "scatter_reduce": "at put put_along_axis",
    "reduce": "reduce reduceat",
    "HashSet": "isin in1d intersect1d setdiff1d",
    "stencil": "roll pad convolve correlate gradient",
}
_ADVICE = {
    **{name: f"use clcoop.{call}" for call, names in _CALLS.items() for name in names.split()},
    **dict.fromkeys(("einsum", "tensordot", "vecdot", "matvec", "vecmat"), "write (a * b).sum(-1)"),
    **dict.fromkeys(("nanmin", "nanmax", "nanmean"), "replace the NaNs with np.where first"),
    "average": "write (x * weights).sum() / weights.sum()",
    "outer": "write a[:, None] and b as the operands",
    "take_along_axis": "write x[rows[:, None], indices], with the rows' numbers as an argument",
    **dict.fromkeys(("select", "piecewise"), "nest calls of np.where"),
    **dict.fromkeys(("copyto", "fill"), "write x[...] = y"),
    **dict.fromkeys(("stack", "concatenate"), "assign to slices of an argument"),
    "polyval": "write out its formula",
    **dict.fromkeys(("reshape", "ravel", "flatten", "view"), "pass such a view of the array"),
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

    def __iter__(self) -> Iterator[Any]:
        raise refusal(f"a loop cannot be traced over {self!r}")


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
