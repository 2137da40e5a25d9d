"""The phases of a Loop, and the code that is generated from them. See loop/loop.cl."""

import re
import warnings
from collections.abc import Collection, Mapping
from typing import NamedTuple

import pyopencl as cl

from clcoop.expr.c_types import Declarations
from clcoop.expr.operators import Op, check_op, checked_code, operator_on
from clcoop.expr.predicates import Variable, argument_type, arguments_code, check_name
from clcoop.expr.syntax.lint import lint_condition, lint_inversions
from clcoop.expr.syntax.numbers import Evaluate, is_compared_with_ulong, numbers_in
from clcoop.expr.syntax.parser import ORDERINGS
from clcoop.expr.syntax.typed import TypedCode
from clcoop.runtime import dtypes
from clcoop.runtime.build.lexing import blank_comments
from clcoop.runtime.dtypes import DType

TAKEN_NAMES = ("i", "iteration")
_BARRIER = re.compile(r"\b(work_group_)?barrier\s*\(")
_PLACE = re.compile(r"\bget_((global|local|group)_(id|size)|num_groups)\s*\(")
# Declaring a name of the state again, or giving a fraction to an integer, would lose a result.
_STRICT = """#pragma clang diagnostic push
#pragma clang diagnostic error "-Wshadow"
#pragma clang diagnostic warning "-Wfloat-conversion"
"""


class Phase:
    """One step of a `Loop`: OpenCL C statements that run once for each index.

    A phase sees all writes of the phase before it.

    Args:
        body: Statements that run once for each `long i` below the phase's size, in no fixed order.
            They can use the loop's `args`, and read its state.
        reduce: Maps names of the state to operators: `"add"`, `"mul"`, `"min"`, `"max"`, or an
            `Op` that commutes. In `body`, such a name starts as the operator's identity, and you
            assign this index's contribution to it. After the body, the state holds the total.
        then: Statements that run after the body and its reductions. They can read and assign the
            state, and read the scalars of `args`.

    Raises:
        TypeError: The code is not a `str`, `reduce` is not a dict, or an operator is neither a
            `str` nor an `Op`.
        ValueError: The code is blank, holds a barrier or calls OpenCL's own id functions, or
            `reduce` has an invalid name or an unknown operator.

    Example:
        >>> add_up = clcoop.Phase("total = x[i];", reduce={"total": "add"}, then="total /= 3;")
        >>> values = {"state": {"total": 0}, "args": {"x": np.array([2, 7, 3])}}
        >>> clcoop.Loop(queue, [add_up]).run(3, max_iterations=1, **values).state
        {'total': np.int64(4)}
    """

    __slots__ = ("_body", "_reduce", "_then")

    def __init__(
        self, body: str, *, reduce: Mapping[str, str | Op] | None = None, then: str = ""
    ) -> None:
        self._body = checked_code("the body of a Phase", body)
        self._then = then if then == "" else checked_code("then", then)
        code = blank_comments(f"{body}\n{then}")
        if _BARRIER.search(code):
            raise ValueError("a Phase cannot hold a barrier: end it there, and start another")
        if _PLACE.search(code):
            raise ValueError("a Phase has the index `i`: OpenCL's own ids differ between modes")
        if reduce is not None and not isinstance(reduce, Mapping):
            raise TypeError(
                "reduce must be a dict of names and operators, such as {'total': 'add'},"
                f" not {type(reduce).__name__}"
            )
        self._reduce = dict(reduce or {})
        for name, op in self._reduce.items():
            check_name(name, "reduce", TAKEN_NAMES)
            check_op(op)
            if _is_read_first(name, body):
                message = (
                    f"this Phase reduces {name!r}, so reading it gives the operator's identity:"
                    " assign the contribution to it, and keep any earlier total under another name"
                )
                warnings.warn(message, cl.CompilerWarning, stacklevel=2)

    def __repr__(self) -> str:
        reduce = f", reduce={self._reduce!r}" if self._reduce else ""
        then = f", then={self._then!r}" if self._then else ""
        return f"clcoop.Phase({self._body!r}{reduce}{then})"


def _is_read_first(name: str, code: str) -> bool:
    use = re.search(rf"(&|\+\+|--)?(?<![\w.]){name}\b(\.\w+)?\s*(..?)", blank_comments(code), re.S)
    return bool(use and not use[1] and not re.match(r"=[^=]|[-+*/|&^]=|\+\+|--", use[3]))


class LoopText(NamedTuple):
    """What the user wrote."""

    phases: tuple[Phase, ...]
    until: str | None
    preamble: str


class LoopCode:
    """Each function gives the user's code the variables that it may use, under their own names.
    All return a value, so that a bare ``return`` in that code does not build."""

    def __init__(
        self, text: LoopText, state: tuple[Variable, ...], args: tuple[Variable, ...]
    ) -> None:
        self._text, self._args = text, args
        self._state = {variable.name: variable.dtype for variable in state}
        self._types = Declarations()
        self._operators: dict[tuple[str | Op, DType], str] = {}

    def __str__(self) -> str:
        lint_inversions("preamble", TypedCode(self._text.preamble, {}))
        functions = [self._phase(number, phase) for number, phase in enumerate(self._text.phases)]
        args = arguments_code("loop", self._args, self._types)
        structs = [_struct("loop_state", self._state), args]
        operators = [operator_on(prefix, *key) for key, prefix in self._operators.items()]
        parts = [str(self._types), self._text.preamble, *structs, *operators, *functions]
        return "\n".join([*parts, self._stop_tests(), ""])

    def _function(self, result: str, name: str, code: str, *, is_body: bool = False) -> str:
        """Only a body sees the arrays. Other code would race with the next phase's writes."""
        args = " ".join(
            f"{argument_type(n, each, self._types)} const {each.name} = coop__args->coop__arg{n};"
            for n, each in enumerate(self._args)
            if is_body or not each.alignment
        )
        return f"""
COOP__INLINE {result} {name}({"const long i, " * is_body}const long iteration,
        const loop_state *coop__state, const loop_args *coop__args) {{
    {args}
    {code}
}}"""

    def _typed(self, code: str, untyped: Collection[str] = ()) -> TypedCode:
        known = {each.name: each.dtype for each in self._args if each.name not in untyped}
        arrays = [each.name for each in self._args if each.alignment]
        return TypedCode(code, known | self._state, arrays, self._text.preamble)

    def compared_with_ulongs(self) -> list[tuple[str, Evaluate]]:
        """The text of each such part that has only long args, and its value from all args."""
        args = enumerate(self._args)
        longs = {each.name: n for n, each in args if each.dtype == "i8" and not each.alignment}
        codes = [code for phase in self._text.phases for code in (phase._body, phase._then)]
        found = []
        for typed in (self._typed(code, longs) for code in (*codes, self._text.until or "")):
            for node, evaluate, _ in numbers_in(typed, longs, [0] * len(self._args), False):
                if is_compared_with_ulong(node, typed) and node.parent.op in ORDERINGS:  # type: ignore[union-attr]
                    found.append((typed.code[node.start : node.end], evaluate))
        return found

    def _state_variable(self, name: str, qualifier: str = "const") -> str:
        return f"{qualifier} {_variable_type(self._state[name])} {name} = coop__state->{name};"

    def _operator(self, name: str, op: str | Op) -> str:
        key = (op, self._state[name])
        return self._operators.setdefault(key, f"coop__op{len(self._operators)}")

    def _phase(self, number: int, phase: Phase) -> str:
        """What loop_phase.cl needs."""
        own = f"phase{number}"
        for label, code in ((f"phases[{number}]", phase._body), ("then", phase._then)):
            lint_inversions(label, self._typed(code))
        ops = {name: self._operator(name, op) for name, op in phase._reduce.items()}
        variables = " ".join(
            f"{_variable_type(dtype)} {name} = {ops[name]}_identity();"
            if name in ops
            else self._state_variable(name)
            for name, dtype in self._state.items()
        )
        body = variables + _users_block(phase._body)
        body += _returning(f"{own}_totals", list(ops))
        then = " ".join(self._state_variable(name, "") for name in self._state)
        then += _users_block(phase._then)
        then += _returning("loop_state", list(self._state))
        identities = [f"{op}_identity()" for op in ops.values()]
        combined = [f"{op}_combine(a.{name}, b.{name})" for name, op in ops.items()]
        return f"""
{_struct(f"{own}_totals", {name: self._state[name] for name in ops})}
COOP__INLINE {own}_totals {own}_identity(void) {{ {_returning(f"{own}_totals", identities)} }}
COOP__INLINE {own}_totals {own}_combine({own}_totals a, {own}_totals b) {{
    {_returning(f"{own}_totals", combined)}
}}
COOP__INLINE void {own}_adopt(loop_state *state, {own}_totals totals) {{
    {" ".join(f"state->{name} = totals.{name};" for name in ops)}
}}
{self._function(f"{own}_totals", f"{own}_body", body, is_body=True)}
{self._function("loop_state", f"{own}_then", then)}"""

    def _stop_tests(self) -> str:
        """loop_is_finite and loop_is_done."""
        until = self._text.until or "false"
        lint_condition("until", self._typed(until))
        finite = [
            f"{'all' if builtin.width > 1 else ''}(isfinite(state->{name}))"
            for name, dtype in self._state.items()
            if (builtin := dtypes.builtin_of(dtype)) and builtin.scalar.kind == "f"
        ]
        test = " ".join(map(self._state_variable, self._state)) + f" return (\n{until}\n);"
        return f"""
COOP__INLINE bool loop_is_finite(const loop_state *state) {{
    return {" && ".join(finite) or "true"};
}}
{self._function("bool", "loop_is_done", test)}"""


def _users_block(code: str) -> str:
    """One that `continue` leaves."""
    return f"\n{_STRICT}do {{\n{code}\n; }} while (0);\n#pragma clang diagnostic pop\n"


def _variable_type(dtype: DType) -> str | None:
    """A bool is stored as a uchar, which would take 256 for false."""
    return "bool" if dtype.kind == "b" else dtypes.c_name(dtype)


def _struct(name: str, fields: Mapping[str, DType]) -> str:
    declared = " ".join(f"{dtypes.c_name(dtype)} {field};" for field, dtype in fields.items())
    return f"typedef struct {{ {declared or 'char coop__unused;'} }} {name};"


def _returning(struct: str, values: list[str]) -> str:
    return f" {struct} coop__result = {{{', '.join(values) or '0'}}}; return coop__result;"
