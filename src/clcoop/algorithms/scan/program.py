"""The programs of scan and reduce, which share their tiles."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clcoop.dispatch import programs
from clcoop.dispatch.operands import Side, not_an_array
from clcoop.dispatch.programs import Blueprint, Tiled, Tiling
from clcoop.expr.c_types import Declarations, check_dtype, value_layout
from clcoop.expr.operators import Op, check_op, operator_code
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.target import Target
from clcoop.runtime.dtypes import DType
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import REDUCE_POLICIES, SCAN_POLICIES, TilePolicy

MOST_ITEM_BYTES = 4096  # GPU compilers take too long over larger ones
_RECORD_SHARE = 50  # records may take this part of the input's memory


class ScanMode(NamedTuple):
    is_exclusive: bool
    is_in_place: bool


def checked_choices(x: object, op: object, dtype: npt.DTypeLike | None) -> DType | None:
    """Refuse a bad `op`, and return `dtype` as one."""
    if isinstance(x, cl.CommandQueue):  # then `op` is the array
        raise not_an_array("x", x)
    check_op(op)
    try:
        return None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise TypeError(f"dtype must be a NumPy dtype: {error}") from None


@cached
def combining_program(
    target: Target, op: str | Op, x: Side, out: Side, mode: ScanMode | None
) -> Tiled:
    """A scan's kernels or, with no `mode`, a reduce's."""
    for label, side in (("x", x), ("the result", out)):
        check_dtype(label, side.dtype, target.has_double)
        if side.dtype.itemsize > MOST_ITEM_BYTES:
            raise ValueError(
                f"{label} has items of {side.dtype.itemsize} bytes, and scan and reduce take at"
                f" most {MOST_ITEM_BYTES}"
            )
    types = Declarations()
    types.name_stored("x_stored", x.dtype, x.form.alignment)
    types.name_stored("out_stored", out.dtype, out.form.alignment)
    code = operator_code(op, x.dtype, out.dtype, types)
    value_bytes = value_layout(out.dtype).size
    part_words = -(-value_bytes // 4)

    only_sums = mode is None and code.commutes
    policy = look_up(REDUCE_POLICIES if only_sums else SCAN_POLICIES, target.device)
    tiling = _tiling(policy, target, x, value_bytes, only_sums)
    is_dense = all(s.form.rank == 0 and s.form.alignment >= s.dtype.itemsize for s in (x, out))
    has_vectors = tiling.shape == "cpu" and is_dense and bool(code.vector_text)
    settings = {
        **programs.view_settings("x", x.form, x.dtype.itemsize, tiling),
        "OUT_RANK": out.form.rank,
        "REDUCES_IN_ONE_LAUNCH": mode is None and target.path.has_fence,
        "OP_COMMUTES": code.commutes,
        "OP_IS_EXACT": code.is_exact,
        "OP_IS_COUNT": False,
        "OP_HAS_VECTORS": has_vectors,
        "IS_EXCLUSIVE": mode is not None and mode.is_exclusive,
        "IS_IN_PLACE": mode is not None and mode.is_in_place,
    }

    records_fit = 16 * part_words * _RECORD_SHARE <= tiling.tile_items * x.dtype.itemsize
    files = ["job.cl", "scan.cl", *programs.shape_files("scan", tiling)]
    if value_bytes > policy.largest_item:  # only structs are, so x has the result's dtype
        files = ["job.cl", "spans.cl", "large_items.cl"]
    elif mode is None:
        files += ["spans.cl", "span_totals.cl", "reduce.cl"]
    else:
        files += programs.ordering_files(target, records_fit)
    generated = f"{types}\n{code.text}{code.vector_text if has_vectors else ''}"
    users_code = repr(op) if isinstance(op, Op) else ""
    blueprint = Blueprint(generated, settings, files, x.dtype.itemsize, users_code)
    return programs.build_tiled(target, blueprint, policy, tiling, value_bytes, part_words)


def _tiling(
    policy: TilePolicy, target: Target, x: Side, value_bytes: int, only_sums: bool
) -> Tiling:
    if policy.group_size == 1 or value_bytes > policy.largest_item:
        return programs.serial_tiling(policy, x.dtype.itemsize)
    held_bytes = x.dtype.itemsize if only_sums else value_bytes
    return programs.group_tiling(policy, target, x.dtype.itemsize, held_bytes)
