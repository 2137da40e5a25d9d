"""What is known of the types in parsed code, from those of its variables."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from clcoop.expr.c_types import scalars_in
from clcoop.expr.syntax.parser import COMPARISONS, Node, parse
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType, members

_VECTOR_WORD = re.compile(r"(char|short|int|long|half|float|double|vload)(2|3|4|8|16)(\b|_)")
_SCALAR_CALLS = ("any", "all", "dot", "length", "distance", "fast_length", "fast_distance")
_SUFFIXES = {"f": "float", "u": "uint", "l": "long", "ul": "ulong", "lu": "ulong"}


class TypedCode:
    """Each node is in some of `dtypes`, `scalars`, `vectors` and `pointers`."""

    def __init__(self, code: str, known: Mapping[str, DType], arrays: Collection[str] = ()) -> None:
        """`arrays` are those of the `known` names that point to their dtype."""
        self.code, self.nodes = code, parse(code)
        self._known = {
            name: np.dtype(bool) for name in re.findall(r"\bbool\s+(\w+)\s*[=;,)]", code)
        }
        self._known |= known
        self._has_own_vectors = _VECTOR_WORD.search(code) is not None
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
            if (
                array := node.text
                if node.op == "name" and node.text in arrays
                else self._array(node)
            ):
                self.pointers[node] = array

    def _dtype(self, node: Node) -> DType | None:
        if node.op == "name":
            return self._known.get(node.text)
        if node.op == "cast":
            return _named_dtype(node.text)
        if node.op == "literal" and re.match(r"\.?\d", node.text):
            letters = "ul" if re.fullmatch(r"0[xX]\w+", node.text) else "ulf"
            suffix = node.text.lower().removeprefix(node.text.lower().rstrip(letters))
            return _named_dtype(_SUFFIXES.get(suffix, ""))
        if node.op != "member" and node.op != "index" and not node.is_prefix("*"):
            return None
        if (whole := self.dtypes.get(node.parts[0])) is None:
            return None
        if node.op != "member":
            return whole.base
        if members(whole):
            return whole[node.text] if node.text in (whole.names or ()) else None
        builtin = dtypes.builtin_of(whole)
        return builtin.scalar if builtin and re.fullmatch(r"[xyzw]|[sS]\w", node.text) else whole

    def _scalars(self, node: Node, dtype: DType | None) -> frozenset[DType]:
        if dtype is not None:
            return frozenset(scalars_in(dtype))
        if node.op in (*COMPARISONS, "&&", "||") or node.is_prefix("!"):
            return frozenset()
        parts = {"?": node.parts[1:], "index": node.parts[:1]}.get(node.op, node.parts)
        return frozenset().union(*map(self.scalars.__getitem__, parts))

    def _may_be_vector(self, node: Node, dtype: DType | None) -> bool:
        if dtype is not None:
            builtin = dtypes.builtin_of(dtype.base)
            return builtin is not None and builtin.width > 1
        if node.op == "name":
            return self._has_own_vectors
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
