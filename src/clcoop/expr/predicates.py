"""The named values of a user's code, and the `keep` expression of select."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple, cast

from clcoop.expr.c_types import HALF, Declarations, is_name, loading, scalars_in
from clcoop.expr.syntax.parser import parse
from clcoop.expr.tracer.code import Code, value_of
from clcoop.expr.tracer.formula import Formula
from clcoop.expr.tracer.graph import ArraySource, needed_for
from clcoop.runtime.build.lexing import blank_comments
from clcoop.runtime.dtypes import DType

NEAR_ITEMS = 64  # an index this near to i needs no check, but for the first and last items
# The last choice is for a macro that may branch, as in `WHEN(c) x[0] = 1`. A cast matches it too.
_BRANCH = re.compile(r"\b(?:if|for|while|switch|goto|sizeof)\b|[?#]|&&|\|\||\)\s*[\w{]")
Slots = list[tuple[int, DType]]  # where a traced function's scalars lie on its tape


class Variable(NamedTuple):
    """One entry of `args`, or of a Loop's `state`, without its value."""

    name: str
    dtype: DType
    alignment: int = 0  # of an array's items; 0 for a single value
    is_writable: bool = False
    is_zero_d: bool = False  # an array that the code sees as its one item
    step: int = 0  # in an array's items: the code sees it from `i * step` on


class Keep(NamedTuple):
    expression: str
    named: tuple[Variable, ...]
    preamble: str = ""  # a traced function's code, which the expression calls
    written: str = ""  # the user's own expression, if this comes from one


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


@functools.lru_cache(maxsize=256)
def last_fixed_index(name: str, code: str) -> int:
    """The greatest number, or -1, by which these statements index `name` before any branch."""
    sure = _BRANCH.split(blank_comments(code))[0]
    if re.search(rf"\w\s+{name}\s*\[", sure):  # a declaration
        return -1
    items = [node for node in parse(sure) if node.op == "index" and node.parts[0].op == "name"]
    indices = [
        item.parts[1].text
        for item in items
        if item.parts[0].text == name and not any(up.is_prefix("&") for _, up in item.ancestry())
    ]
    return max((int(each) for each in indices if re.fullmatch(r"0|[1-9]\d*", each)), default=-1)


def argument_type(number: int, variable: Variable, types: Declarations) -> str:
    if not variable.alignment:
        return types.stored_type(variable.dtype)
    return f"global {'' if variable.is_writable else 'const '}coop__arg{number}_stored *"


def arguments_code(prefix: str, variables: Sequence[Variable], types: Declarations) -> str:
    """The struct prefix_args, and a kernel's PREFIX_PARAMETERS and PREFIX_ARGUMENTS to fill it."""
    parameters, initializers, fields = [], [], []
    for number, variable in enumerate(variables):
        field, c_type = f"coop__arg{number}", argument_type(number, variable, types)
        if variable.alignment:
            types.name_stored(f"{field}_stored", variable.dtype, variable.alignment)
            parameters.append(f", global char *{field}, long {field}_offset")
            initializers.append(f"({c_type})({field} + {field}_offset)")
        else:
            parameters.append(f", {c_type} {field}")
            initializers.append(field)
        fields.append(f"{c_type} {field};")
    return f"""
typedef struct {{ {" ".join(fields) or "char coop__unused;"} }} {prefix}_args;
#define {prefix.upper()}_PARAMETERS {"".join(parameters)}
#define {prefix.upper()}_ARGUMENTS {{{", ".join(initializers) or "0"}}}"""


def traced_keep(formula: Formula, arrays: tuple[Variable, ...]) -> tuple[Keep, Slots]:
    """For a function of x and `arrays`, each named by its position. Its scalars follow those."""
    result = formula.returned[0].step
    steps = needed_for(formula.steps, [result])
    given = [step for step in steps.values() if step.op in ("load", "scalar")]
    scalars = [step for step in given if step.op == "scalar"]
    named = [*arrays, *(Variable(f"scalar{n}", s.dtype) for n, s in enumerate(scalars))]
    items = {"array0": "coop__stored"}
    for number, each in enumerate(named):
        index = "[0]" if each.is_zero_d else "[i]" if each.alignment else ""
        items[each.name] = f"coop__args->coop__arg{number}{index}"
    arguments = [
        ".".join([items[f"array{step.detail.position}"], *step.detail.fields])
        if isinstance(step.detail, ArraySource)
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
    expression, named, preamble, _ = keep
    arrays = [each for each in named if each.alignment and not each.is_zero_d]
    is_row = any(each.name == "x" for each in named)
    variables = [] if is_row else [_variable("x", dtype, "coop__stored", types)]
    for number, each in enumerate(named):
        field = f"coop__args->coop__arg{number}"
        field = f"({field} + i * {each.step})" if each.step else field
        if each in arrays:
            variables.append(f"{argument_type(number, each, types)}const {each.name} = {field};")
        else:
            value = f"({'*' * each.is_zero_d}{field})"
            variables.append(_variable(each.name, each.dtype, value, types))
    return f"""{preamble}{arguments_code("keep", named, types)}
typedef struct {{
    bool is_inner;   // the item lies {NEAR_ITEMS} or more from either end
    bool is_outside; // an index has been
}} index_checks;
static inline long coop__checked_index(long index, ulong size, index_checks *checks) {{
    checks->is_outside |= (ulong)index >= size;
    return (ulong)index < size ? index : 0;
}}
// The | leaves an index that is no integer to be refused.
#define COOP__WITHIN(size, index) coop__checked_index((index) | 0, size, coop__checks)
#define COOP__NEAR(size, index) (coop__checks->is_inner ? (index) : COOP__WITHIN(size, index))
#define COOP__MUST_NOT_BE_USED(value) (coop__checks->is_outside = true, value)
static inline bool keep_holds(x_stored coop__stored, const long i, const keep_args *coop__args,
                              index_checks *coop__checks) {{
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
