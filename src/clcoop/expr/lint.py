"""Refuses habits from NumPy that mean something else in a C expression, mostly "always true"."""

import itertools
import re
from collections.abc import Collection

from clcoop.runtime.build.source import blank_comments

_TOKEN = re.compile(r"'(?:\\.|[^'])*'|<<|>>|->|[<>=!]=|&&|\|\||[\w.]+|\S")
_ORDERINGS = ("<", ">", "<=", ">=")
_LOOSER = ("==", "!=", "&", "^", "|", "&&", "||", "?", ":", ",")  # than an ordering
_WORDS = {"and": "&&", "or": "||", "not": "!"}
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


def lint_expression(
    label: str, expression: str, arrays: Collection[str], flags: Collection[str]
) -> None:
    """`arrays` are the names that are pointers, and `flags` those that hold truth values."""
    tokens = ["", *_TOKEN.findall(blank_comments(expression)), ""]
    advice = (
        _python_word(tokens)
        or _chain(tokens)
        or _bare_array(tokens, arrays)
        or _inverted_truth(tokens, flags)
    )
    if advice:
        raise ValueError(f"{label} {expression!r} {advice}")


def _python_word(tokens: list[str]) -> str | None:
    word = next((token for token in tokens if token in _WORDS), None)
    return word and f"is C, which writes {_WORDS[word]} for '{word}'"


def _chain(tokens: list[str]) -> str | None:
    compared = [False]  # for each open bracket
    for token in tokens:
        if token in ("(", "["):
            compared.append(False)
        elif token in (")", "]"):
            compared = compared[:-1] or [False]
        elif token in _ORDERINGS and compared[-1]:
            return "chains comparisons: in C, write a < x && x < b"
        elif token in _ORDERINGS or token in _LOOSER:
            compared[-1] = token in _ORDERINGS
    return None


def _bare_array(tokens: list[str], arrays: Collection[str]) -> str | None:
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_last_argument = (before, after) == (",", ")")  # as of vload4
        if token in arrays and after not in ("[", "->") and before != "*" and not is_last_argument:
            return f"uses the address of the array {token}: write {token}[i] for an item"
    return None


def _inverted_truth(tokens: list[str], flags: Collection[str]) -> str | None:
    inverts = [False]  # for each open bracket, whether a ~ stands before it
    for before, token in itertools.pairwise(tokens):
        if token in ("(", "["):
            inverts.append(before == "~" or (before == "(" == token and inverts[-1]))
        elif token in (")", "]"):
            inverts = inverts[:-1] or [False]
        elif (before == "~" and token in flags) or (
            inverts[-1] and token in (*_ORDERINGS, "==", "!=")
        ):
            return "applies ~ to a truth value, which in C leaves it true: write !"
    return None
