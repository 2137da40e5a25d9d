"""An OpenCL C expression as the `keep` of select: checks its `args`, and binds them to it."""

import math
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from clcoop.algorithms.select.keep import KeepValues, add_array, add_member
from clcoop.algorithms.select.members import Member
from clcoop.dispatch.operands import OBJECT, PLACES, Operand, Value
from clcoop.dispatch.plan import Argument, Plan
from clcoop.expr.c_types import HALF, scalars_in
from clcoop.expr.operators import checked_code
from clcoop.expr.predicates import NEAR_ITEMS, Keep, Variable, check_name, is_indexed_by_i
from clcoop.expr.syntax.lint import lint_condition
from clcoop.expr.syntax.numbers import Number, is_guarded, numbers_in
from clcoop.expr.syntax.parser import Node
from clcoop.expr.syntax.typed import TypedCode
from clcoop.runtime.build.lexing import blank_comments
from clcoop.runtime.dtypes import DType, scalar_packer

_FAILURES = (ArithmeticError, TypeError, ValueError, struct.error)
_UNUSABLE = "COOP__MUST_NOT_BE_USED({})"  # the result fails if it is evaluated
Pack = Callable[[Sequence[Any]], bytes | None]


def expression_values(
    plan: Plan,
    expression: str,
    args: Mapping[str, Argument],
    leader: Operand,
    members: Sequence[Member],
    is_tuple: bool,
) -> KeepValues:
    """The first member's item or row is ``x``. Those of a tuple are also ``x0``, ``x1``, ..."""
    checked_code("keep", expression)
    binding = _Binding(plan, expression)
    numbered = {f"x{number}": each for number, each in enumerate(members) if is_tuple}
    for name, value in args.items():
        check_name(name, taken=("x", "i", *numbered))
        binding.add(name, value)
    first, used = members[0], set(re.findall(r"(?<![\w.])x\d*\b", blank_comments(expression)))
    for name, member in (({"x": first} if first.row else {}) | numbered).items():
        if name in used:
            binding.add_member(name, member)
    known = {each.name: each.dtype for each in binding.named}
    known |= {"x": first.whole.dtype, "i": np.dtype(np.int64)}
    flags = {
        name: np.dtype(bool)
        for name, each in binding.numbers.items()
        if each.given is bool(each.given)
    }
    lint_condition("keep", TypedCode(expression, known | flags, binding.arrays))
    typed = TypedCode(expression, known, binding.arrays)
    binding.check_indices(typed, leader.size)
    binding.bind_numbers(typed)
    code = Keep(binding.rewritten(), tuple(binding.named), written=expression)
    return binding.keep._replace(code=code, reads_x="x" in used and not first.row)


class _Binding:
    def __init__(self, plan: Plan, expression: str) -> None:
        self._plan, self._expression = plan, expression
        self.keep, self.named = KeepValues(None, [], [], []), list[Variable]()
        self.arrays: dict[str, Operand] = {}  # those that the expression sees as pointers
        self.numbers: dict[str, Value] = {}  # Python's
        self._edits: list[tuple[int, int, str]] = []  # each replaces the text between two places

    def add(self, name: str, value: Argument) -> None:
        given = value.given if isinstance(value, Value) else value
        if isinstance(value, Value) and isinstance(given, np.generic):
            place = value.place + OBJECT
            packed = self._plan.compute(lambda _, values: bytes(values[place].tobytes()))
            self._pass(name, given.dtype, packed)
        elif isinstance(value, Value) and isinstance(given, (int, float)):
            self.numbers[name] = value
        elif isinstance(value, Operand) and not value.is_list:
            self._add_array(name, value)
        else:
            found = "List: pass its array()" if isinstance(value, Operand) else type(given).__name__
            raise TypeError(
                f"args[{name!r}] must be a number, a NumPy scalar or an array, not {found}"
            )

    def add_member(self, name: str, member: Member) -> None:
        """A row is a pointer to its items, in C order."""
        self.named.append(add_member(self._plan, self.keep, name, member))
        if member.row:
            x = member.whole
            row = x.restrided(x.dtype, (math.prod(member.row),), (x.dtype.itemsize,))
            self.arrays[name] = _indexable(row)

    def _add_array(self, name: str, array: Operand) -> None:
        _indexable(array)
        self.named.append(
            add_array(self.keep, name, array, is_indexed_by_i(name, self._expression))
        )
        if array.shape:
            self.arrays[name] = array
        if not array.size:  # an index that is outside reads item 0
            self.keep.arguments[-2:] = self._plan.scratch(array.dtype.itemsize), 0

    def _pass(self, name: str, dtype: DType, argument: object) -> None:
        self.named.append(Variable(name, dtype))
        self.keep.arguments.append(argument)

    def check_indices(self, typed: TypedCode, most_items: int) -> None:
        """Has the device check each index into an array or a field. The host checks ``name[i]``."""
        for node in typed.nodes:
            array = self.arrays.get(node.text) if node.op == "name" else None
            shape = array.shape if array else getattr(typed.dtypes.get(node), "shape", ())
            if (index := _index_of(node)) is None:
                if array and not array.size:
                    self._edits.append((node.start, node.end, _UNUSABLE.format(node.text)))
            elif shape and (
                (index.op, index.text) != ("name", "i") or array not in self.keep.indexed
            ):
                size = f"coop__size{len(self.named)}"
                self._pass(size, np.dtype(np.uint64), array.size if array else shape[0])
                is_near = array and array.size >= most_items and _is_near_i(index)
                check = "COOP__NEAR" if is_near else "COOP__WITHIN"
                self._edits += [(index.start, index.start, f"{check}({size}, (")]
                self._edits += [(index.end, index.end, "))")]

    def bind_numbers(self, typed: TypedCode) -> None:
        places = {name: each.place // PLACES for name, each in self.numbers.items()}
        given: list[Any] = [None] * (max(places.values(), default=0) + 1)
        for name, place in places.items():
            given[place] = self.numbers[name].given
        if hidden := places.keys() & typed.declared.keys():
            raise ValueError(f"keep declares {min(hidden)!r}, which is in args too: rename one")
        packers: list[Pack] = []
        for n, number in enumerate(numbers_in(typed, places, given, self._plan.target.has_double)):
            node, taken = number.node, [each.name for each in self.named]
            dtype, pack, is_usable = _packer(number, given, self._expression[node.start : node.end])
            name = node.text if node.op == "name" and node.text not in taken else f"coop__number{n}"
            self._pass(name, dtype, self._plan.compute(lambda packed, _, n=n: packed[n]))  # type: ignore[misc]
            text = name if is_usable else _UNUSABLE.format(name)
            self._edits.append((node.start, node.end, f"({text})" if node.is_bracketed else text))
            packers.append(pack)

        def pack_all(args: Sequence[Any]) -> list[bytes | None] | None:
            packed = [pack(args) for pack in packers]
            return None if None in packed else packed

        if packers:
            self._plan.depend_on_scalars(pack_all, pack_all(given))

    def rewritten(self) -> str:
        text = self._expression
        for start, end, new in sorted(self._edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text


def _indexable(array: Operand) -> Operand:
    if array.shape and HALF in scalars_in(array.dtype):
        raise TypeError(
            f"{array.label} holds float16, which an expression cannot index: use float32"
        )
    return array


def _is_near_i(index: Node) -> bool:
    if index.op not in ("+", "-") or [part.op for part in index.parts] != ["name", "literal"]:
        return False
    name, step = (part.text for part in index.parts)
    return name == "i" and step.isdecimal() and int(step) <= NEAR_ITEMS


def _index_of(array: Node) -> Node | None:
    """None unless it is indexed to read an item. ``&v[n]`` reads none."""
    item = array.parent
    if item is None or item.op != "index" or (item.parent and item.parent.is_prefix("&")):
        return None
    return item.parts[1] if array is item.parts[0] else None


def _packer(number: Number, args: Sequence[Any], text: str) -> tuple[DType, Pack, bool]:
    """The first type that suits a number, and whether one does. The function packs it for any call
    where that holds. Arithmetic that fails behind a test, as in ``n > 0 && x > total / n``, is an
    error only if the device comes to it."""
    node, evaluate, options = number
    packers = [(scalar_packer(dtype), convert) for dtype, convert in options]

    def choose(args: Sequence[Any]) -> tuple[int | None, bytes]:
        for option, (pack, convert) in enumerate(packers):
            try:
                return option, pack(convert(evaluate(args)))
            except _FAILURES:
                continue
        return None, bytes(options[0][0].itemsize)

    def pack_alike(args: Sequence[Any]) -> bytes | None:
        option, packed = choose(args)
        return packed if option == chosen else None

    chosen, _ = choose(args)
    if chosen is None and (node.op == "name" or not is_guarded(node)):
        label = f"args[{node.text!r}]" if node.op == "name" else f"in keep, {text}"
        try:
            value = evaluate(args)
        except _FAILURES as error:
            raise ValueError(f"{label} cannot be computed from these args: {error}") from None
        raise ValueError(
            f"{label} is {value}, which does not fit {options[-1][0]}, the type of the values"
            " beside it: pass a NumPy scalar to choose another"
        )
    return options[chosen or 0][0], pack_alike, chosen is not None
