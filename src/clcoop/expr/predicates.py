"""The `keep` expression of select, and its named values."""

import enum
import functools
import re
from typing import NamedTuple, cast

import numpy as np

from clcoop.expr.c_types import HALF, Declarations, is_name, loading, scalars_in
from clcoop.expr.lint import lint_expression
from clcoop.expr.tracer.code import Code, value_of
from clcoop.expr.tracer.graph import Source, needed_for
from clcoop.expr.tracer.tracer import Formula
from clcoop.runtime.build.source import blank_comments
from clcoop.runtime.dtypes import DType

Slots = list[tuple[int, DType]]  # where a traced function's scalars lie on its tape


class Passing(enum.Enum):
    VALUE = enum.auto()
    ARRAY = enum.auto()  # a pointer
    DEVICE_VALUE = enum.auto()  # a 0-d array, which the expression sees as its one item


class Named(NamedTuple):
    """One entry of `args`, without its value."""

    name: str
    dtype: DType
    passing: Passing
    alignment: int = 1


class Keep(NamedTuple):
    expression: str
    named: tuple[Named, ...]
    preamble: str = ""  # a traced function's code, which the expression calls


def check_name(name: object, label: str = "args", taken: tuple[str, ...] = ("x", "i")) -> None:
    if not is_name(name) or name in taken or str(name).lower().startswith("coop_"):
        raise ValueError(
            f"{label}: {name!r} must be a C name other than {', '.join(taken)}, a keyword and"
            " clcoop's own"
        )


@functools.lru_cache(maxsize=256)
def is_indexed_by_i(name: str, expression: str) -> bool:
    """Whether the expression reads ``name[i]``, which needs an item for each index."""
    index = r"(\([\w ]+\))?[\s(]*i[\s)]*"  # with any cast
    return re.search(rf"(?<![\w.]){name}\s*\[\s*{index}\]", blank_comments(expression)) is not None


def traced_keep(formula: Formula, arrays: tuple[Named, ...]) -> tuple[Keep, Slots]:
    """For a function of x and `arrays`, each named by its position. Its scalars follow those."""
    result = formula.returned[0].step
    steps = needed_for(formula.steps, [result])
    given = [step for step in steps.values() if step.op in ("load", "scalar")]
    scalars = [step for step in given if step.op == "scalar"]
    named = [*arrays, *(Named(f"scalar{n}", s.dtype, Passing.VALUE) for n, s in enumerate(scalars))]
    items = {"array0": "coop__stored"}
    for number, each in enumerate(named):
        index = {Passing.ARRAY: "[i]", Passing.DEVICE_VALUE: "[0]", Passing.VALUE: ""}[each.passing]
        items[each.name] = f"coop__args->coop__arg{number}{index}"
    arguments = [
        ".".join([items[f"array{step.detail.position}"], *step.detail.fields])
        if isinstance(step.detail, Source)
        else items[f"scalar{scalars.index(step)}"]
        for step in given
    ]
    code = Code(steps)
    parameters = [f"{code.stored_type(step.dtype)} given{n}" for n, step in enumerate(given)]
    statements = code.statements(lambda step: f"given{given.index(step)}")
    preamble = f"""{"".join(code.helpers.values())}
static inline bool coop__keeps({", ".join(parameters) or "void"}) {{
{statements}    return {value_of(result)} != 0;
}}"""
    keep = Keep(f"coop__keeps({', '.join(arguments)})", tuple(named), preamble)
    return keep, [(cast(int, step.detail), step.dtype) for step in scalars]


def predicate_code(keep: Keep, dtype: DType, types: Declarations) -> str:
    """keep_holds, keep_args, KEEP_PARAMETERS and KEEP_ARGUMENTS, for items of `dtype`."""
    expression, named, preamble = keep
    arrays = [each for each in named if each.passing is Passing.ARRAY]
    flags = [each.name for each in named if each.dtype.kind == "b"] + ["x"] * (dtype.kind == "b")
    flags += [each.name for each in arrays if each.dtype == np.int8]  # PyOpenCL's masks
    lint_expression("keep", expression, [each.name for each in arrays], flags)
    parameters, initializers, fields, variables = [], [], [], []
    for number, (name, own_dtype, passing, alignment) in enumerate(named):
        field, stored = f"coop__arg{number}", f"coop__arg{number}_stored"
        types.name_stored(stored, own_dtype, alignment)
        if passing is Passing.VALUE:
            parameters.append(f", {types.stored_type(own_dtype)} {field}")
            initializers.append(field)
            fields.append(f"{types.stored_type(own_dtype)} {field};")
        else:
            parameters.append(f", global const char *{field}, long {field}_offset")
            initializers.append(f"(global const {stored} *)({field} + {field}_offset)")
            fields.append(f"global const {stored} *{field};")
        if passing is Passing.ARRAY:
            variables.append(f"global const {stored} *const {name} = coop__args->{field};")
        else:
            star = "*" if passing is Passing.DEVICE_VALUE else ""
            variables.append(_variable(name, own_dtype, f"({star}coop__args->{field})", types))
    return f"""{preamble}
typedef struct {{ {" ".join(fields) or "char coop__unused;"} }} keep_args;
#define KEEP_PARAMETERS {"".join(parameters)}
#define KEEP_ARGUMENTS {{{", ".join(initializers) or "0"}}}
static inline bool keep_holds(x_stored coop__stored, const long i, const keep_args *coop__args) {{
    {_variable("x", dtype, "coop__stored", types)}
    {" ".join(variables)}
#pragma clang diagnostic push
#pragma clang diagnostic warning "-Wsign-compare"
    return (
{expression}
);
#pragma clang diagnostic pop
}}
"""


def _variable(name: str, dtype: DType, stored: str, types: Declarations) -> str:
    """Declares a constant, so that ``x = 0`` for ``x == 0`` does not build."""
    if HALF not in scalars_in(dtype):
        return f"const {types.stored_type(dtype)} {name} = {stored};"
    c_type, loaded = types.value_type(dtype), f"coop__loaded_{name}"
    return f"{c_type} {loaded}; {loading(dtype, loaded, stored)} const {c_type} {name} = {loaded};"
