"""Refuses habits from NumPy that mean something else in C, mostly "always true"."""

import re
import warnings

import numpy as np
import pyopencl as cl

from clcoop.expr.syntax.parser import COMPARISONS, ORDERINGS, Node
from clcoop.expr.syntax.typed import TypedCode
from clcoop.runtime.build.lexing import blank_comments

_WORDS = {"and": "&&", "or": "||", "not": "!"}
_TESTS = re.compile(
    r"is(nan|inf|finite|normal|(un)?ordered|(not)?equal|(less|greater)(equal)?|lessgreater)"
    r"|signbit|any|all"
)
# After an operand, and before something that is no sentence.
_FLOOR_DIVISION = re.compile(r"[\w)\]][ \t]*(//)(?![ \t]*[A-Za-z]\w*,?[ \t]+\w)")


def refuse_floor_division(label: str, code: str) -> None:
    """It would begin a comment, and leave code that builds."""
    bare = blank_comments(code)
    for found in _FLOOR_DIVISION.finditer(code):
        if bare[found.start()] != " " and bare[found.start(1)] == " ":
            raise ValueError(
                f"{label} is C, where // begins a comment: divide integers with /, or write the"
                f" comment as /* ... */, in {code!r}"
            )


def lint_condition(label: str, typed: TypedCode) -> None:
    for node in typed.nodes:
        if advice := _python_word(node) or _chain(node) or _bare_array(node, typed):
            raise ValueError(f"{label} {typed.code!r} {advice}")
    lint_inversions(label, typed, is_condition=True)


def _python_word(node: Node) -> str | None:
    is_word = node.op in ("name", "call") and node.text in _WORDS
    return f"is C, which writes {_WORDS[node.text]} for '{node.text}'" if is_word else None


def _chain(node: Node) -> str | None:
    if node.op in ORDERINGS and node.parts[0].op in ORDERINGS and not node.parts[0].is_bracketed:
        return "chains comparisons: in C, write a < x && x < b"
    return None


def _bare_array(node: Node, typed: TypedCode) -> str | None:
    if (array := typed.pointers.get(node)) is None or (parent := node.parent) in typed.pointers:
        return None
    if parent and (parent.op in ("index", "call") or parent.is_prefix("*")):
        return None  # the compiler refuses a pointer for a function of numbers
    return f"uses the address of the array {array}: write {array}[i] for an item"


# ---- ~1 is -2 and ~0 is -1, so both are true. Only on vectors is a true lane all ones.


def lint_inversions(label: str, typed: TypedCode, *, is_condition: bool = False) -> None:
    """Refuses ``~`` of a truth value that is tested, and warns of one that is computed with. An
    int8 counts as one, being PyOpenCL's mask, but arithmetic on those may well be meant."""
    truths: set[Node] = set()  # 0 or 1
    inverted: set[Node] = set()  # or else -1 or -2
    doubtful: set[Node] = set()  # those of both that are so only if an int8 is a mask
    flags: set[str] = set()  # the variables that were last given a truth value
    for node in typed.nodes:
        if (node.op.endswith("=") and node.op not in COMPARISONS) or node.op == "postfix":
            is_flag = node.op == "=" and node.parts[1] in truths and node.parts[0].op == "name"
            (flags.add if is_flag else flags.discard)(node.parts[0].text)
        if typed.code[node.start : node.start + 1] == "{":  # a block has ended, and its variables
            flags.clear()
        if node in typed.vectors:
            continue
        parts = node.parts[node.op == "?" :]
        if _is_truth(node, typed):
            truths.add(node)
        elif (node.op == "name" and node.text in flags) or (
            typed.dtypes.get(node) == np.int8 and node.op != "cast"
        ):
            truths.add(node)
            doubtful.add(node)
        elif (flip := _flip(node, [part in inverted for part in parts])) is not None and all(
            part in truths or part in inverted for part in parts
        ):
            (inverted if flip else truths).add(node)
            doubtful.update([node] * any(part in doubtful for part in parts))

    message = (
        f"{label} {typed.code!r} applies ~ to a truth value, which in C leaves it true: write !"
    )
    for node in inverted:
        parent = node.parent
        if _is_tested(node, is_condition):
            raise ValueError(message)
        is_resolved = parent in inverted or (parent in truths and parent.op not in COMPARISONS)
        if not is_resolved and (node not in doubtful or (parent and parent.op == "*")):
            warnings.warn(message, cl.CompilerWarning, stacklevel=2)


def _is_truth(node: Node, typed: TypedCode) -> bool:
    return (
        node.op in (*COMPARISONS, "&&", "||")
        or node.is_prefix("!")
        or (node.op == "call" and _TESTS.fullmatch(node.text) is not None)
        or typed.dtypes.get(node) == np.bool_
        or (node.op == "name" and node.text in ("true", "false"))
        or (node.op == "literal" and node.text in ("0", "1") and _is_beside_others(node))
    )


def _is_beside_others(literal: Node) -> bool:
    """``~0`` is the usual way to write all ones."""
    return literal.parent is not None and literal.parent.op in ("&", "|", "?")


def _flip(node: Node, flips: list[bool]) -> bool | None:
    """Whether it is inverted, given which parts are. None if it need be no truth value at all."""
    if node.is_prefix("~"):
        return not flips[0]
    if node.op in ("*", "+"):
        return None if any(flips) else False
    if node.op == "call" and node.text.startswith("convert_"):
        return any(flips)
    ways = {"&": all(flips), "^": sum(flips) == 1, **dict.fromkeys(("|", "?", "cast"), any(flips))}
    return ways.get(node.op)


def _is_tested(node: Node, is_condition: bool) -> bool:
    if (parent := node.parent) is None:
        return is_condition
    return (
        parent.op in ("&&", "||")
        or parent.is_prefix("!")
        or (parent.op == "?" and node is parent.parts[0])
        or (parent.op, parent.text) in (("cast", "bool"), ("call", "if"), ("call", "while"))
    )
