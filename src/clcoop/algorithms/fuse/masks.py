"""Gives clcoop's results NumPy's operators on bools, which PyOpenCL has no kernels for.

Registering bool with PyOpenCL would be shorter, and wrong: its ``~m`` would be true everywhere.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.fuse import Fused
from clcoop.expr.tracer.tracer import NUMBER_CODES
from clcoop.runtime.memory.results import ResultArray

_ARITHMETIC = ("add", "sub", "mul", "truediv", "pow", "and", "or", "xor")
_OTHERS = ("eq", "ne", "lt", "le", "gt", "ge", "invert", "abs", "neg")
_CASTS = {code: Fused(lambda x, to=code: x.astype(to)) for code in NUMBER_CODES}


def _has_bools(*operands: object) -> bool:
    return any(isinstance(each, cla.Array) and each.dtype.kind == "b" for each in operands)


def _operator(name: str, form: str = "") -> Callable[..., Any]:
    """`form` is "r" if it is reflected, and "i" if it is in place."""
    fused = Fused(getattr(operator, f"__{name}__"))
    usual = getattr(cla.Array, f"__{form}{name}__", None)

    def method(self: ResultArray, *others: Any) -> Any:
        operands = (*others, self) if form == "r" else (self, *others)
        if _has_bools(*operands):
            out = self if form == "i" else None
            return fused(*operands, out=out, allocator=vars(self)["allocator"])
        if usual is None or (form == "r" and isinstance(others[0], cla.Array)):
            return NotImplemented  # Python asked this subclass first, and now asks the other array
        return usual(self, *others)

    return method


def _total(name: str) -> Callable[..., Any]:
    fused, usual = Fused(getattr(np, name)), getattr(cla.Array, name)

    def method(self: ResultArray, queue: Any = None, wait_for: Any = None) -> Any:
        if _has_bools(self):
            return fused(self, queue=queue, wait_for=wait_for)
        return usual(self, queue, wait_for)

    return method


def _astype(self: ResultArray, dtype: Any, queue: cl.CommandQueue | None = None) -> Any:
    wanted = np.dtype(dtype)
    if "b" not in (self.dtype.kind, wanted.kind):
        self._lend(queue)
        return cla.Array.astype(self, dtype, queue)
    if wanted.char not in _CASTS or not wanted.isnative:
        raise TypeError(f"bools cannot become {wanted}: use a number type")
    return _CASTS[wanted.char](self, queue=queue, allocator=vars(self)["allocator"])


def install() -> None:
    methods = {f"__{name}__": _operator(name) for name in _OTHERS}
    for name in _ARITHMETIC:
        methods |= {f"__{form}{name}__": _operator(name, form) for form in ("", "r", "i")}
    methods |= {"any": _total("any"), "all": _total("all"), "astype": _astype}
    for name, method in methods.items():
        setattr(ResultArray, name, method)
