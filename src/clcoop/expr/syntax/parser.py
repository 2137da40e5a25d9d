"""Finds the structure of C expressions. It refuses nothing, which is the compiler's job: whatever
it does not understand, such as a declaration, becomes a sequence of the parts that it does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from clcoop.runtime import dtypes
from clcoop.runtime.build.lexing import blank_comments

ORDERINGS = ("<", ">", "<=", ">=")
COMPARISONS = (*ORDERINGS, "==", "!=")
_ASSIGNMENTS = "= += -= *= /= %= &= |= ^= <<= >>="
_LEVELS = (",", _ASSIGNMENTS, "?", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -")
_PRECEDENCE = {op: n for n, ops in enumerate((*_LEVELS, "* / %")) for op in ops.split()}
_FROM_THE_RIGHT = (_PRECEDENCE["="], _PRECEDENCE["?"])
_PREFIXES = ("-", "+", "~", "!", "*", "&", "++", "--")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ENDS = ("", ";", ":", *_CLOSERS.values())
_TYPE_WORDS = {
    *dtypes.BY_NAME,
    *("bool", "void", "signed", "unsigned", "size_t", "ptrdiff_t", "intptr_t", "uintptr_t"),
    *("const", "volatile", "global", "local", "constant", "private", "struct"),
}
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\n])*'|"(?:\\.|[^"\n])*"|\.?\d(?:[eEpP][-+]|[\w.])*|\w+"""
    r"|<<=?|>>=?|->|&&|\|\||\+\+|--|[-+*/%&|^<>=!]=|[^\s\\]"
)


@dataclass(eq=False)
class Node:
    """`op` is a binary operator, "?", "prefix", or one of name, literal, call, index, member, cast,
    postfix and sequence. Parentheses have no node, but are within its `start` and `end`."""

    op: str
    text: str  # the name, literal, function, field or type; a prefix's operator
    parts: list["Node"]
    start: int
    end: int
    is_bracketed: bool = False
    parent: "Node | None" = field(default=None, repr=False)

    def is_prefix(self, operator: str) -> bool:
        return self.op == "prefix" and self.text == operator

    def ancestry(self) -> Iterator[tuple["Node", "Node"]]:
        """Each parent, from its own upwards, after the part that leads to it."""
        node = self
        while node.parent is not None:
            yield node, node.parent
            node = node.parent


def parse(code: str) -> list[Node]:
    """All nodes, each after its parts. The last is the whole. A chain such as ``a || b || ...`` can
    be too deep for recursion, so go through them in this order."""
    parser = _Parser(code)
    try:
        parser.sequence("")
    except RecursionError:
        raise ValueError(f"this code is nested too deeply: {code[:60]!r}...") from None
    return parser.nodes


class _Parser:
    def __init__(self, code: str) -> None:
        self._tokens = list(_TOKEN.finditer(blank_comments(code)))
        self._place = self._end = 0  # the next token, and the end of the last one
        self.nodes: list[Node] = []

    def sequence(self, closer: str) -> Node:
        """Up to and with `closer`."""
        start, parts = self._start(), []
        while self._peek() not in (closer, ""):
            if self._peek() in _ENDS:
                self._take()
            else:
                parts.append(self._expression(0))
        self._take()
        return parts[0] if len(parts) == 1 else self._node("sequence", "", parts, start)

    def _expression(self, loosest: int) -> Node:
        """By precedence climbing."""
        left = self._operand()
        while (level := _PRECEDENCE.get(self._peek(), -1)) >= loosest:
            op, parts = self._take(), [left]
            if op == "?":
                parts.append(self._expression(0))
                if self._peek() == ":":
                    self._take()
            parts.append(self._expression(level + (level not in _FROM_THE_RIGHT)))
            left = self._node(op, "", parts, left.start)
        return left

    def _operand(self) -> Node:
        start = self._start()
        if self._peek() in _ENDS:
            return self._node("sequence", "", [], start)
        token = self._take()
        if token in _PREFIXES:
            return self._node("prefix", token, [self._operand()], start)
        if token == "(" and self._peek().removeprefix("__") in _TYPE_WORDS:
            c_type = " ".join(iter(lambda: self._take() or ")", ")"))
            return self._node("cast", c_type, [self._operand()], start)
        if token in _CLOSERS:
            node = self.sequence(_CLOSERS[token])
            if token != "(":
                return self._node("sequence", "", [node], start)
            node.start, node.end, node.is_bracketed = start, self._end, True
        elif token.isidentifier() and self._peek() == "(" and token not in ("return", "else"):
            node = self._node("call", token, self._arguments(), start)
            if token in ("if", "while", "for", "switch"):  # a statement follows
                return node
        else:
            node = self._node("name" if token.isidentifier() else "literal", token, [], start)
        return node if token in ("return", "else") else self._with_suffixes(node)

    def _arguments(self) -> list[Node]:
        self._take()
        parts = []
        while self._peek() not in (")", ""):
            if self._peek() in (",", *_ENDS):
                self._take()
            else:
                parts.append(self._expression(_PRECEDENCE["="]))
        self._take()
        return parts

    def _with_suffixes(self, node: Node) -> Node:
        while self._peek() in ("[", ".", "->", "++", "--"):
            token = self._take()
            if token == "[":
                node = self._node("index", "", [node, self.sequence("]")], node.start)
            elif token in ("++", "--"):
                node = self._node("postfix", token, [node], node.start)
            else:
                whole = node if token == "." else self._node("prefix", "*", [node], node.start)
                node = self._node("member", self._take(), [whole], node.start)
        return node

    def _node(self, op: str, text: str, parts: list[Node], start: int) -> Node:
        self.nodes.append(node := Node(op, text, parts, start, max(start, self._end)))
        for part in parts:
            part.parent = node
        return node

    def _peek(self) -> str:
        return self._tokens[self._place][0] if self._place < len(self._tokens) else ""

    def _start(self) -> int:
        return self._tokens[self._place].start() if self._peek() else self._end

    def _take(self) -> str:
        if token := self._peek():
            self._end, self._place = self._tokens[self._place].end(), self._place + 1
        return token
