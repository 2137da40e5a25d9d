"""NumPy's functions that work item by item, other than ufuncs. Each has NumPy's own parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clcoop.expr.tracer.graph import BOOL
from clcoop.expr.tracer.recording import Operand, Recording, common_dtype, dtype_of
from clcoop.expr.tracer.refusals import refusal
from clcoop.expr.tracer.rules.expansions import expand
from clcoop.expr.tracer.scalars import current, settled
from clcoop.expr.tracer.views import Value


def astype(run: Recording, x: Operand, dtype: Any, *, copy: bool = True) -> Value:
    return Value(run.term(x, np.dtype(dtype)), run.shape_of(x))


def _where(run: Recording, condition: Operand, *choices: Operand) -> Value:
    if len(choices) != 2:
        raise refusal(
            "np.where needs a condition and two values here: for the indices, use"
            " clcoop.select(x, keep, indices=True)"
        )
    dtype = common_dtype(*choices)
    term = run.term(condition, BOOL).choose(*(run.term(choice, dtype) for choice in choices))
    return Value(term, run.shape_of(condition, *choices))


def _clip(
    run: Recording, a: Operand, a_min: Operand = None, a_max: Operand = None, **limits: Operand
) -> Value:
    low, high = limits.pop("min", a_min), limits.pop("max", a_max)
    if limits:
        raise refusal(f"np.clip cannot be traced with {next(iter(limits))}=")
    given = dtype_of(a)
    if given.kind in "iu":  # NumPy lets a Python int lie beyond the dtype, where it cuts nothing
        if type(current(low)) is int and not (run.is_literal(low) and low >= 0):
            low = run.tape.apply(max, low, np.iinfo(given).min)
        if type(current(high)) is int:
            high = run.tape.apply(min, high, np.iinfo(given).max)
    a = astype(run, a, given)
    dtype = common_dtype(*(each for each in (a, low, high) if each is not None))
    term = run.term(a, dtype)
    for name, limit in (("maximum", low), ("minimum", high)):
        term = term if limit is None else expand(name, term, run.term(limit, dtype))
    return Value(term, run.shape_of(a, low, high))


def _round(run: Recording, a: Value, decimals: Operand = 0) -> Value:
    decimals, dtype = settled(decimals), a.term.dtype
    if decimals == 0 or (decimals > 0 and dtype.kind in "iu"):
        return a if dtype.kind in "iu" else run.ufunc(np.rint, a)
    if abs(decimals) > 308:
        raise refusal(f"np.round can be traced with up to 308 decimals, not {decimals}")
    there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    scale = 10.0 ** abs(decimals)
    return astype(
        run, run.ufunc(back, run.ufunc(np.rint, run.ufunc(there, a, scale)), scale), dtype
    )


def _isclose(
    run: Recording,
    a: Operand,
    b: Operand,
    rtol: Operand = 1e-5,
    atol: Operand = 1e-8,
    equal_nan: Operand = False,
) -> Value:
    apply = run.ufunc
    b = astype(run, b, common_dtype(b, 1.0) if type(b) is Value else common_dtype(a, b, 1.0))
    room = apply(np.add, atol, apply(np.multiply, rtol, apply(np.absolute, b)))
    is_near = apply(np.less_equal, apply(np.absolute, apply(np.subtract, a, b)), room)
    is_near = apply(np.logical_and, is_near, apply(np.isfinite, b))
    is_close = apply(np.logical_or, is_near, apply(np.equal, a, b))
    if not settled(equal_nan):
        return is_close
    are_nan = apply(
        np.logical_and, apply(np.isnan, astype(run, a, dtype_of(a))), apply(np.isnan, b)
    )
    return apply(np.logical_or, is_close, are_nan)


def _nan_to_num(
    run: Recording, x: Value, *, nan: Operand = 0.0, posinf: Operand = None, neginf: Operand = None
) -> Value:
    term = x.term
    if term.dtype.kind == "c":
        raise refusal("np.nan_to_num of complex numbers cannot be traced: use np.where")
    if term.dtype.kind != "f":
        return x
    limits = np.finfo(term.dtype)
    for is_replaced, given, default in (
        (x.term.differs(x.term), nan, 0),
        (x.term.equals(np.inf), posinf, limits.max),
        (x.term.equals(-np.inf), neginf, limits.min),
    ):
        term = is_replaced.choose(run.term(default if given is None else given, term.dtype), term)
    return Value(term, x.shape)


def _full_like(run: Recording, a: Value, fill_value: Operand, dtype: Any = None) -> Value:
    run.check_fit(run.shape_of(fill_value), a.shape, "the array that it fills")
    return Value(run.term(fill_value, a.term.dtype if dtype is None else np.dtype(dtype)), a.shape)


def _part(index: int) -> Callable[..., Value]:
    return lambda run, val: Value(val.term.parts()[index], val.shape)


def _angle(run: Recording, z: Value) -> Value:
    real, imag = (Value(part, z.shape) for part in z.term.parts())
    return run.ufunc(np.arctan2, imag, real)


def _sinc(run: Recording, x: Value) -> Value:
    angle = run.ufunc(np.multiply, np.pi, x)
    ratio = run.ufunc(np.divide, run.ufunc(np.sin, angle), angle)
    return _where(run, angle, ratio, 1)


# By NumPy's name, which is also that of the method, where arrays have one.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "astype": astype,
    "copy": lambda run, a: a,
    "where": _where,
    "clip": _clip,
    **dict.fromkeys(("round", "around"), _round),
    "fix": lambda run, x: run.ufunc(np.trunc, x),
    "isposinf": lambda run, x: run.ufunc(np.equal, x, np.inf),
    "isneginf": lambda run, x: run.ufunc(np.equal, x, -np.inf),
    "isclose": _isclose,
    "nan_to_num": _nan_to_num,
    "full_like": _full_like,
    "empty_like": lambda run, a, dtype=None: _full_like(run, a, 0, dtype),
    "zeros_like": lambda run, a, dtype=None: _full_like(run, a, 0, dtype),
    "ones_like": lambda run, a, dtype=None: _full_like(run, a, 1, dtype),
    "real": _part(0),
    "imag": _part(1),
    "angle": _angle,
    "sinc": _sinc,
}
