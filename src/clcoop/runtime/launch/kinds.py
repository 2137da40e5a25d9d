"""The kinds of structure: all that builds and launches need to know of each."""

import enum
from collections.abc import Iterable
from typing import NamedTuple


class Turn(enum.IntEnum):
    """When an argument is bound. The first that can inherit a failure keeps the launch's errors."""

    FIRST = 0  # a list, which its own finish kernel always follows
    SECOND = 1
    GRID = 2  # it needs to know whether there is another structure to tell of its failures
    LAST = 3  # a const list or table, and all that is no structure


class StructureKind(NamedTuple):
    """The class `name` stands for the parameters coop__MACRO__PART__x of COOP_MACRO."""

    name: str
    turn: Turn
    if_undeclared: str  # follows a name that a call takes for such a structure, and is none
    types: tuple[str, ...] = ()  # that its macro takes. Its first parameters point to those
    shares: str = ""  # the MACRO in its other parameters
    other_macro: str = ""  # that declares one for a helper
    can_be_undone: bool = False  # `collect` may launch a kernel on it again

    @property
    def macro(self) -> str:
        return self.name.removeprefix("Hash").upper()

    @property
    def is_table(self) -> bool:
        return self.shares == "HASH"

    @property
    def header(self) -> str:
        return (self.shares if self.is_table else self.name).lower()

    def declaration(self, types: Iterable[str], name: str) -> str:
        return f"COOP_{self.macro}({', '.join([*types, name])})"


_DECLARE = "here: declare it as a parameter,"
_NEEDS = "is not declared so here: this call needs a parameter"
_ITEMS = ("type",)

LIST = StructureKind(
    "List", Turn.FIRST, f"is not a list {_DECLARE}", _ITEMS, other_macro="STAGE", can_be_undone=True
)
GRID = StructureKind("Grid", Turn.GRID, f"is not a grid {_DECLARE}", can_be_undone=True)
WORKLIST = StructureKind(
    "Worklist", Turn.GRID, f"is not a worklist {_DECLARE}", _ITEMS, "GRID", can_be_undone=True
)
ARENA = StructureKind("Arena", Turn.SECOND, _NEEDS, shares="BLOCKS")
HEAP = StructureKind("Heap", Turn.SECOND, _NEEDS, shares="BLOCKS")
RAGGED = StructureKind("Ragged", Turn.SECOND, f"has no rows {_DECLARE}", _ITEMS, can_be_undone=True)
SET = StructureKind("HashSet", Turn.SECOND, _NEEDS, ("key_type",), "HASH", can_be_undone=True)
MAP = SET._replace(name="HashMap", types=("key_type", "value_type"))

KINDS = {kind.macro: kind for kind in (LIST, GRID, WORKLIST, ARENA, HEAP, RAGGED, SET, MAP)}
