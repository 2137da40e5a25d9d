"""The kinds of structure: all that builds and launches need to know of each."""

import enum
from typing import NamedTuple


class Turn(enum.IntEnum):
    """When an argument is bound. The first that can inherit a failure keeps the launch's errors."""

    FIRST = 0  # a list, which its own finish kernel always follows
    SECOND = 1
    GRID = 2  # it needs to know whether there is another structure to tell of its failures
    LAST = 3  # a const list, and all that is no structure


class StructureKind(NamedTuple):
    """The class `name` stands for the parameters coop__NAME__PART__x of COOP_NAME, in name.h."""

    name: str
    turn: Turn
    if_undeclared: str  # follows a name that a call takes for such a structure, and is none
    has_items: bool = False  # its macro takes their type
    shares: str = ""  # the NAME in its other parameters
    other_macro: str = ""  # that declares one for a helper
    can_be_undone: bool = False  # `collect` may launch a kernel on it again

    def declaration(self, item_type: str, name: str) -> str:
        return f"COOP_{self.name.upper()}({f'{item_type}, ' if self.has_items else ''}{name})"


_DECLARE = "here: declare it as a parameter,"
_NEEDS = "is not declared so here: this call needs a parameter"

LIST = StructureKind(
    "List", Turn.FIRST, f"is not a list {_DECLARE}", True, other_macro="STAGE", can_be_undone=True
)
GRID = StructureKind("Grid", Turn.GRID, f"is not a grid {_DECLARE}", can_be_undone=True)
WORKLIST = StructureKind(
    "Worklist", Turn.GRID, f"is not a worklist {_DECLARE}", True, shares="GRID", can_be_undone=True
)
ARENA = StructureKind("Arena", Turn.SECOND, _NEEDS, shares="BLOCKS")
HEAP = StructureKind("Heap", Turn.SECOND, _NEEDS, shares="BLOCKS")
RAGGED = StructureKind("Ragged", Turn.SECOND, f"has no rows {_DECLARE}", True, can_be_undone=True)

KINDS = {kind.name.upper(): kind for kind in (LIST, GRID, WORKLIST, ARENA, HEAP, RAGGED)}
