"""What is known of the types in parsed code, from those of its variables."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from clcoop.expr.c_types import scalars_in
from clcoop.expr.syntax.parser import COMPARISONS, Node, parse
from clcoop.runtime import dtypes
from clcoop.runtime.build.lexing import blank_comments
from clcoop.runtime.dtypes import DType, members

_VECTOR_WORD = re.compile(r"(char|short|int|long|half|float|double|vload)(2|3|4|8|16)(\b|_)")
_LANE = re.compile(r"[xyzw]|[sS][\da-fA-F]")
_SCALAR_CALLS = ("any", "all", "dot", "length", "distance", "fast_length", "fast_distance")
_SUFFIXES = {"f": "float", "u": "uint", "l": "long", "ul": "ulong", "lu": "ulong"}


class TypedCode:
    """Each node is in some of `dtypes`, `scalars`, `vectors` and `pointers`."""

    def __init__(
        self,
        code: str,
        known: Mapping[str, DType],
        arrays: Collection[str] = (),
        preamble: str = "",
    ) -> None:
        """`arrays` are those of the `known` names that point to their dtype. `preamble` is code
        whose declarations it can see."""
        self.code, self.nodes = code, parse(code)
        self.declared = _declared(code)
        self._known = {**_declared(preamble), **known, **self.declared}
        self._has_own_vectors = _VECTOR_WORD.search(code + preamble) is not None
        self._has_own_vectors |= any(map(_holds_vectors, known.values()))
        self.dtypes: dict[Node, DType] = {}  # of variables and their parts, literals and casts
        self.scalars: dict[Node, frozenset[DType]] = {}  # of all those that its value comes from
        self.vectors: set[Node] = set()  # those that may be
        self.pointers: dict[Node, str] = {}  # with the array that each points into
        for node in self.nodes:
            if (dtype := self._dtype(node)) is not None:
                self.dtypes[node] = dtype
            self.scalars[node] = self._scalars(node, dtype)
            if self._may_be_vector(node, dtype):
                self.vectors.add(node)
            if node.op == "name" and node.text in arrays:
                self.pointers[node] = node.text
            elif array := self._array(node):
                self.pointers[node] = array

    def _dtype(self, node: Node) -> DType | None:
        if node.op == "name":
            return self._known.get(node.text)
        if node.op == "cast":
            return _named_dtype(node.text)
        if node.op == "call":
            conversion = re.match(r"convert_([a-z]+)(_|$)", node.text)
            return _named_dtype(conversion[1]) if conversion else self._known.get(f"{node.text}(")
        if node.op == "literal" and re.match(r"\.?\d", node.text):
            letters = "ul" if re.fullmatch(r"0[xX]\w+", node.text) else "ulf"
            suffix = node.text.lower().removeprefix(node.text.lower().rstrip(letters))
            return _named_dtype(_SUFFIXES.get(suffix, ""))
        if node.op in ("member", "index") or node.is_prefix("*"):
            return self._part_dtype(node, node.parts[0])
        return None

    def _part_dtype(self, node: Node, whole: Node) -> DType | None:
        if whole in self.pointers and whole.op != "cast":
            return self._known[self.pointers[whole]]
        if (dtype := self.dtypes.get(whole)) is None:
            return None
        if dtype.shape:
            return np.dtype((dtype.base, dtype.shape[1:]))
        if members(dtype):
            return dtype[node.text] if node.text in (dtype.names or ()) else None
        builtin = dtypes.builtin_of(dtype)
        is_half = builtin and builtin.width == 2 and node.text in ("lo", "hi", "even", "odd")
        is_lane = node.op == "index" or is_half or _LANE.fullmatch(node.text)
        return builtin.scalar if builtin and is_lane else dtype

    def _scalars(self, node: Node, dtype: DType | None) -> frozenset[DType]:
        if dtype is not None:
            return frozenset(scalars_in(dtype))
        if node.op in (*COMPARISONS, "&&", "||") or node.is_prefix("!"):
            return frozenset()
        parts = {"?": node.parts[1:], "index": node.parts[:1]}.get(node.op, node.parts)
        return frozenset().union(*map(self.scalars.__getitem__, parts))

    def _may_be_vector(self, node: Node, dtype: DType | None) -> bool:
        if dtype is not None:
            return _is_vector(dtype)
        if node.op == "member" and _LANE.fullmatch(node.text):
            return False
        if node.op == "name":
            return self._has_own_vectors and not node.text.isupper()  # such as NAN
        if node.op == "call" and node.text in _SCALAR_CALLS:
            return False
        return bool(_VECTOR_WORD.search(node.text)) or any(p in self.vectors for p in node.parts)

    def _array(self, node: Node) -> str | None:
        keeps_address = node.op in ("+", "-", "?") or (node.op == "cast" and "*" in node.text)
        parts = node.parts[node.op == "?" :] if keeps_address else []
        return next((self.pointers[part] for part in parts if part in self.pointers), None)


def _named_dtype(c_type: str) -> DType | None:
    if c_type == "bool":
        return np.dtype(bool)
    return dtypes.SCALARS.get(re.sub(r"^unsigned (?=\w)", "u", c_type))


def _is_vector(dtype: DType) -> bool:
    builtin = dtypes.builtin_of(dtype.base)
    return builtin is not None and builtin.width > 1


def _holds_vectors(dtype: DType) -> bool:
    return _is_vector(dtype) or any(_holds_vectors(member) for _, member, _ in members(dtype.base))


def _declared(code: str) -> dict[str, DType]:
    """The scalars that it declares, and its functions that return one, as ``name(``."""
    found, bare = {}, blank_comments(code)
    for start in re.finditer(
        rf"\b(bool|{'|'.join(dtypes.SCALARS)})\s+(?=(\w+\s*\(?)([^;{{]*))", bare
    ):
        others, nested = start[3], 1
        while nested:
            others, nested = re.subn(r"\([^()]*\)", "", others)
        more = [] if "(" in start[2] else re.findall(r",\s*(\w+)\s*(?=[=,]|$)", others)
        for name in (re.sub(r"\s", "", start[2]), *more):
            found[name] = dtypes.SCALARS.get(start[1], np.dtype(bool))
    vectors = re.findall(r"[a-z](?:2|3|4|8|16)\s+(\w+)", bare)  # in another function, say
    return {name: dtype for name, dtype in found.items() if name not in vectors}
