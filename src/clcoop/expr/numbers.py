"""Chooses the C type of a Python number in an expression, so that C compares it as NumPy would.

A Python number has no width of its own. It takes that of the values beside it: those that are
named in the same part of the expression, between ``&&``, ``||``, ``?`` and ``:``.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from clcoop.expr.c_types import scalars_in
from clcoop.runtime.build.source import blank_comments
from clcoop.runtime.dtypes import DType, members


def types_beside(name: str, expression: str, known: Mapping[str, DType]) -> set[DType]:
    """The scalar types that stand beside `name`, of the variables in `known`."""
    code, replaced = blank_comments(expression), 1
    while replaced:
        code, replaced = re.subn(r"\[[^\[\]]*\]", "", code)  # an index is not compared
    found: set[DType] = set()
    for part in re.split(r"&&|\|\||[?:]", code):
        variables = set(re.findall(r"(?<![\w.])[A-Za-z_]\w*", part))
        fields = set(re.findall(r"(?:\.|->)\s*([A-Za-z_]\w*)", part))
        if name in variables:
            for variable in variables & known.keys():
                found.update(_scalars_named(known[variable], fields))
    return found


def _scalars_named(dtype: DType, fields: set[str]) -> Iterator[DType]:
    if not members(dtype.base):
        yield from scalars_in(dtype)
    for name, member, _ in members(dtype.base):
        if name in fields:
            yield from _scalars_named(member, fields)


def float_types(beside: set[DType], has_double: bool) -> list[DType]:
    """That of the floats beside it, if there is nothing else; otherwise the most exact."""
    if len(beside) == 1 and (only := next(iter(beside))).kind == "f":
        return [only]
    return [np.dtype(np.float64 if has_double else np.float32)]


def integer_types(beside: set[DType]) -> list[DType]:
    """Candidates, of which it takes the first that it fits. None makes C lose a sign."""
    integers = [scalar for scalar in beside if scalar.kind != "f"]
    common = np.result_type(*integers) if integers else np.dtype(np.int32)
    wider = {"u4": ["i8", "u8"], "u8": [], "i8": [], "f8": ["i8"]}.get(common.str[1:], ["i4", "i8"])
    return [common] * (common.kind != "f") + [np.dtype(name) for name in wider]
