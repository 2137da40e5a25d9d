"""Chooses how a GPU's group shares out its columns. See teams.cl."""

import math
from typing import NamedTuple

from clcoop.algorithms.scan.columns import Columns, fastest_axis
from clcoop.algorithms.scan.program import Combination
from clcoop.dispatch.programs import Settings
from clcoop.dispatch.tiling import TileShape
from clcoop.runtime.memory.strides import SECTOR_BYTES, WORD_BYTES
from clcoop.runtime.powers import power_above, power_below

_TEAM_SIZE = 8  # for columns side by side; at least the LEVELS of look_back.cl
_ROW_TEAM_SIZE = 32  # for a row, unless it has several steps for a whole group
_SHORT_ROW_TEAM_SIZE = 8
_FEWEST_ROW_ITEMS = 4  # for each member of such a team
_FEW_STRIPS = 4  # so many are made equally wide


class Teams(NamedTuple):
    """Those of one group."""

    number: int
    size: int
    rows: int  # the chunks of a column that a member loads in a step
    own_columns: int = 1
    chunk_items: int = 1
    lie_along_rows: bool = False

    @property
    def step_length(self) -> int:
        return self.size * self.rows * self.chunk_items

    @property
    def settings(self) -> Settings:
        return {
            "TEAM_SIZE": self.size,
            "OWN_COLUMNS": self.own_columns,
            "LIE_ALONG_ROWS": self.lie_along_rows,
        }

    def tiling(self, usual: TileShape) -> TileShape:
        group_size = self.number * self.size
        return usual._replace(group_size=group_size, rows=self.rows, chunk_items=self.chunk_items)

    def strips(self, columns: Columns) -> int:
        return -(-columns.number // (self.number * self.own_columns))


def along_rows(combination: Combination, aligned: int, most: TileShape, length: int) -> Teams:
    """To reduce `length` items of columns that lie along rows, in words of `aligned` items."""
    items = _step_items(most)
    size = min(power_below(max(length // _FEWEST_ROW_ITEMS, 1)), _SHORT_ROW_TEAM_SIZE)
    size = min(max(size, power_above(length) // items), _ROW_TEAM_SIZE, most.group_size)
    if length > most.group_size * items:
        size = most.group_size
    chunk_items = min(most.chunk_items, aligned, power_above(length) // size)
    rows = min(-(-length // (size * chunk_items)), items // chunk_items)
    own_columns = _that_fit(combination, size, -(-items * size // length))
    return Teams(most.group_size // size, size, rows, own_columns, chunk_items, True)


def side_by_side(combination: Combination, columns: Columns, most: TileShape, length: int) -> Teams:
    """To reduce `length` items of other columns."""
    items, usual = _step_items(most), max(most.group_size // _TEAM_SIZE, 1)
    count = _strip_width(columns, min(2 * usual, most.group_size), usual)
    if (size := -(-length // items)) >= most.group_size // count:
        return Teams(count, most.group_size // count, items)
    rows = -(-length // size)
    own_columns = _that_fit(combination, size, items // rows)
    return Teams(most.group_size // power_above(size), size, rows, own_columns)


def for_scan(columns: Columns, usual: TileShape, largest_group: int) -> Teams:
    """Sizes and rows are powers of two, unless one work-item takes a whole column."""
    items, least_size = _step_items(usual), min(_TEAM_SIZE, usual.group_size)
    if columns.length <= items:
        return Teams(usual.group_size, 1, columns.length, items // columns.length)
    # Each border between strips splits a sector, unless the rows are whole sectors.
    count = usual.group_size // least_size
    widest = min(9 * count // 4, largest_group // least_size)
    if columns.number <= widest or fastest_axis(columns.out.along)[1] % SECTOR_BYTES:
        count = _strip_width(columns, widest, power_below(widest))
    size = power_below(min(5 * usual.group_size // 4, largest_group) // count or 1)
    size = max(size, least_size)  # which gives about the usual group, if the strip is narrow
    if (enough := power_above(columns.length) // items) < size:
        return Teams(usual.group_size // enough, enough, items)
    return Teams(count, size, items)


def _step_items(tiling: TileShape) -> int:
    return power_below(tiling.rows * tiling.chunk_items)


def _strip_width(columns: Columns, widest: int, usual: int) -> int:
    strips = -(-columns.number // widest)
    return -(-columns.number // strips) if strips <= _FEW_STRIPS else usual


def _that_fit(combination: Combination, team_size: int, own_columns: int) -> int:
    """A team's members have a total for each in local memory."""
    return min(own_columns, max(32 // combination.value_bytes, 1)) if team_size > 1 else own_columns


def aligned_items(columns: Columns) -> int:
    """How many each column can be loaded by."""
    along, firsts = columns.x
    item_bytes = along.dtype.itemsize
    steps = (
        step for length, step in zip(firsts.shape, firsts.kind.strides, strict=True) if length > 1
    )
    nbytes = math.gcd(WORD_BYTES, along.kind.misalignment, along.size * item_bytes, *steps)
    return 1 if along.kind.form.rank else max(nbytes // item_bytes, 1)
