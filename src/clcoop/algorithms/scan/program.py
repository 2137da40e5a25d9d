"""What scan, reduce and their relatives combine, and the programs that begin with scan_job.cl."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from clcoop.dispatch.local_room import local_room
from clcoop.dispatch.operands import Side
from clcoop.dispatch.programs import Settings
from clcoop.dispatch.tiling import Tiled, TileShape, Totals, build_tiled, tiling_for
from clcoop.expr.c_types import Declarations, check_dtype, holds_floats, value_layout
from clcoop.expr.operators import Op, OperatorCode, check_op, needs_order, operator_code
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType, unsigned
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import REDUCE_POLICIES, SCAN_POLICIES, TilePolicy

MOST_ITEM_BYTES = 4096  # GPU compilers take too long over larger ones


_SCRATCH_BYTES = 5632  # of two scans within a group, apart from their values for each wave


class Extreme(NamedTuple):
    """The operator of extremes.cl."""

    finds_most: bool
    dtype: DType  # of the items, whose views must have unsigned ones
    is_packed: bool

    @property
    def settings(self) -> Settings:
        kind = self.dtype.kind
        infinity = (
            np.array(np.inf, self.dtype).view(unsigned(self.dtype.itemsize)) if kind == "f" else 0
        )
        return {
            "FINDS_MOST": self.finds_most,
            "IS_PACKED": self.is_packed,
            "ITEM_IS_BOOL": kind == "b",
            "ITEM_IS_SIGNED": kind == "i",
            "ITEM_IS_FLOAT": kind == "f",
            "ITEM_INFINITY": f"{infinity}UL",
        }


class Combination(NamedTuple):
    op: str | Op | Extreme
    given: DType
    result: DType
    is_scan: bool = False
    is_exclusive: bool = False
    is_in_place: bool = False
    is_onto: bool = False  # whether a result begins with what its place holds
    reads_totals: bool = False  # these two as in scan_job.cl
    writes_totals: bool = False

    @property
    def value_bytes(self) -> int:
        if isinstance(self.op, Extreme):
            return 8 if self.op.is_packed else 16
        return value_layout(self.result).size

    @property
    def commutes(self) -> bool:
        is_own = isinstance(self.op, str) and not needs_order(self.op, self.result)
        return is_own or isinstance(self.op, Extreme)

    def check(self, target: Target, label: str = "x") -> None:
        for name, dtype in ((label, self.given), ("the result", self.result)):
            check_dtype(name, dtype, target.has_double)
            if dtype.itemsize > MOST_ITEM_BYTES:
                raise ValueError(
                    f"{name} has items of {dtype.itemsize} bytes, and scan and reduce take at"
                    f" most {MOST_ITEM_BYTES}"
                )

    def is_large(self, target: Target) -> bool:
        """Only structs are, so the items then have the result's dtype."""
        return self.value_bytes > look_up(SCAN_POLICIES, target.device).largest_item

    def tiling(self, target: Target, policy: TilePolicy, held_bytes: int = 0) -> TileShape:
        sizes = self.given.itemsize, held_bytes or self.value_bytes
        return tiling_for(target, policy, *sizes, is_serial=self.is_large(target))

    def staged_tiling(self, target: Target, policy: TilePolicy) -> TileShape:
        """For kernels that need a little more local memory than a plain scan does."""
        tiling = self.tiling(target, policy)
        items = tiling.rows * tiling.chunk_items
        own_bytes = (items + 1) * self.value_bytes + items + 4  # a run, its total, and its marks
        while tiling.group_size > 2:
            wanted = tiling.group_size * own_bytes + _SCRATCH_BYTES + 64 * self.value_bytes
            if local_room(target, wanted) >= wanted:
                break
            tiling = tiling._replace(group_size=tiling.group_size // 2)
        return tiling

    def build(
        self,
        target: Target,
        entry: Path,
        name: str,
        tiling: TileShape,
        views: Mapping[str, Side],
        settings: Settings,
        items_code: str = "",
    ) -> Tiled:
        """`items_code` takes the place of items.cl."""
        options = (*views.items(),), (*settings.items(),), items_code
        return _build(target, self, entry, name, tiling, *options)


def finding_extreme(finds_most: bool, dtype: DType, count: int) -> Combination:
    """For argmin or argmax of so many items at most, which it takes as their bits."""
    extreme = Extreme(finds_most, dtype, is_packed=dtype.itemsize <= 4 and count < 2**32)
    return Combination(extreme, unsigned(dtype.itemsize), np.dtype(np.int64))


def checked_choices(op: object, dtype: npt.DTypeLike | None) -> DType | None:
    """Refuse a bad `op`, and return `dtype` as one."""
    check_op(op)
    try:
        return None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise TypeError(f"dtype must be a NumPy dtype: {error}") from None


def whole_program(target: Target, combination: Combination, x: Side, out: Side) -> Tiled:
    """The kernels that scan or reduce all items."""
    only_sums = not combination.is_scan and combination.commutes
    policy = look_up(REDUCE_POLICIES if only_sums else SCAN_POLICIES, target.device)
    holds_items = only_sums and not isinstance(combination.op, Extreme)
    tiling = combination.tiling(target, policy, x.dtype.itemsize * holds_items)
    entry = Path(__file__).parents[1] / (
        "scan/scan.cl" if combination.is_scan else "reduce/reduce.cl"
    )
    return combination.build(target, entry, "scan", tiling, {"x": x, "out": out}, {})


@cached
def _build(
    target: Target,
    combination: Combination,
    entry: Path,
    name: str,
    tiling: TileShape,
    all_views: tuple[tuple[str, Side], ...],
    more_settings: tuple[tuple[str, object], ...],
    items_code: str,
) -> Tiled:
    (op, given, result), types, views = combination[:3], Declarations(), dict(all_views)
    is_extreme, code = isinstance(op, Extreme), OperatorCode("", "", commutes=True, is_exact=True)
    if not isinstance(op, Extreme):
        code = operator_code(op, given, result, types, combination.is_scan or combination.is_onto)
    sides = views["x"], *[views["out"]] * combination.is_scan
    is_dense = all(s.form.rank == 0 and s.form.alignment >= s.dtype.itemsize for s in sides)
    suits_vectors = is_dense and tiling.group_size == 1 and not combination.reads_totals
    has_vectors = suits_vectors and bool(code.vector_text)
    settings = {
        "HAS_LARGE_ITEMS": combination.is_large(target),
        "op_HAS_VECTORS": has_vectors,
        "SUMS_FLOATS": op == "add" and holds_floats(result) and not combination.writes_totals,
        "FINDS_EXTREME": is_extreme,
        "FINDS_BY_VECTORS": is_extreme and suits_vectors,
        **(op.settings if isinstance(op, Extreme) else {}),
        **{field.upper(): getattr(combination, field) for field in Combination._field_defaults},
        **dict(more_settings),
    }
    totals = {"op": Totals(combination.value_bytes, code.commutes, code.is_exact)}
    text, users_code = code.text + code.vector_text * has_vectors, repr(op) * isinstance(op, Op)
    files = {"items.cl": items_code} if items_code else None
    return build_tiled(
        target, entry, name, tiling, views, totals, settings, text, types, users_code, files
    )
