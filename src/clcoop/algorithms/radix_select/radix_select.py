"""The passes of radix_select.cl, which find the keys of given ranks in each row."""

from pathlib import Path

from clcoop.algorithms.sort.keys import Keys, as_words
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import Settings
from clcoop.dispatch.segments import Segments
from clcoop.dispatch.tiling import build_plain, tiling_for
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SCAN_POLICIES

_DIGIT_BITS = 11
_MOST_ROWS = 1024  # so that on a CPU too, most tiles hold none of the largest items


def suits_selection(keys: Keys, rows: Segments, queries: int) -> bool:
    """Not if the rows are so short that their counts would take more memory than they do."""
    count_bytes = _passes(keys) * queries * 8 * 2**_DIGIT_BITS
    return keys.are_words and count_bytes <= rows.row_length * keys.item_bytes


def _passes(keys: Keys) -> int:
    return -(-8 * keys.item_bytes // _DIGIT_BITS)


class Selection:
    """The kernels of an entry file, for the rows of `x` along its last axis."""

    def __init__(
        self,
        plan: Plan,
        entry: str,
        x: Operand,
        keys: Keys,
        rows: Segments,
        settings: Settings,
        code: str = "",
    ) -> None:
        self._plan, self._x, self._rows, self._passes = plan, as_words(x), rows, _passes(keys)
        policy = look_up(SCAN_POLICIES, plan.target.device)
        tiling = tiling_for(plan.target, policy, keys.item_bytes, keys.item_bytes)
        self.tiling = tiling._replace(rows=min(tiling.rows, _MOST_ROWS))
        settings = {"DIGIT_BITS": _DIGIT_BITS, "PASSES": self._passes, **settings}
        file, views = Path(__file__).with_name(entry), {"x": self._x.side}
        self._kernels = build_plain(
            plan.target, file, self.tiling, views, settings, keys.code + code
        )
        self._tiles = -(-rows.row_length // self.tiling.tile_items)
        groups = policy.spans_per_unit * plan.target.device.max_compute_units
        self.spans = max(min(self._tiles, -(-groups // rows.number)), (rows.row_length >> 31) + 1)
        self._descends = 0
        self._scratch: list[object] = [None] * 4

    def select(self, queries: int, descending: bool, *ranks: object) -> None:
        """`ranks` are the last arguments of the entry's kernel `begin`."""
        rows = self._rows.number
        slots = rows * queries
        sizes = (
            16 * (self._passes + 1) * slots,
            (8 << _DIGIT_BITS) * self._passes * slots,
            16 * rows * self._tiles,
            4 * rows,
        )
        self._descends, self._scratch = int(descending), [*map(self._plan.scratch, sizes)]
        self.launch("begin", slots, queries, *ranks)
        for number in range(self._passes):
            self.launch(
                "count_later_digits" if number else "count_first_digits",
                slots * self.spans,
                queries,
                number,
            )
            self.launch("choose_digit", slots, queries, number)

    def launch(self, name: str, groups: int, queries: int, *more: object) -> None:
        rows = self._rows
        job = (
            self._x,
            rows.length,
            rows.row_length,
            rows.number,
            queries,
            self.spans,
            self._descends,
            *self._scratch,
        )
        self._plan.launch(self._kernels[name], groups, self.tiling.group_size, *job, *more)
