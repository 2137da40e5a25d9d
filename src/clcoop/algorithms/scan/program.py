"""The programs of scan and reduce, which share their tiles."""

from pathlib import Path

import numpy as np
import numpy.typing as npt

from clcoop.dispatch.operands import Side
from clcoop.dispatch.tiling import Tiled, Totals, build_tiled, tiling_for
from clcoop.expr.c_types import Declarations, check_dtype, holds_floats, value_layout
from clcoop.expr.operators import Op, check_op, operator_code
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import REDUCE_POLICIES, SCAN_POLICIES

MOST_ITEM_BYTES = 4096  # GPU compilers take too long over larger ones


def checked_choices(op: object, dtype: npt.DTypeLike | None) -> DType | None:
    """Refuse a bad `op`, and return `dtype` as one."""
    check_op(op)
    try:
        return None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise TypeError(f"dtype must be a NumPy dtype: {error}") from None


@cached
def combining_program(target: Target, op: str | Op, x: Side, out: Side, **mode: bool) -> Tiled:
    """A scan's kernels or, with no `mode` macros, a reduce's."""
    for label, side in (("x", x), ("the result", out)):
        check_dtype(label, side.dtype, target.has_double)
        if side.dtype.itemsize > MOST_ITEM_BYTES:
            raise ValueError(
                f"{label} has items of {side.dtype.itemsize} bytes, and scan and reduce take at"
                f" most {MOST_ITEM_BYTES}"
            )
    types = Declarations()
    code = operator_code(op, x.dtype, out.dtype, types, is_scan=bool(mode))
    value_bytes = value_layout(out.dtype).size
    only_sums = not mode and code.commutes
    policy = look_up(REDUCE_POLICIES if only_sums else SCAN_POLICIES, target.device)
    is_large = value_bytes > policy.largest_item  # only structs are, so x has the result's dtype
    held_bytes = x.dtype.itemsize if only_sums else value_bytes
    tiling = tiling_for(target, policy, x.dtype.itemsize, held_bytes, is_serial=is_large)
    is_dense = all(s.form.rank == 0 and s.form.alignment >= s.dtype.itemsize for s in (x, out))
    vector_text = code.vector_text if tiling.group_size == 1 and is_dense else ""
    sums_floats = bool(mode) and op == "add" and holds_floats(out.dtype)
    settings = {"HAS_LARGE_ITEMS": is_large, "op_HAS_VECTORS": bool(vector_text), **mode}
    settings["SUMS_FLOATS"] = sums_floats

    entry = Path(__file__).parents[1] / ("scan/scan.cl" if mode else "reduce/reduce.cl")
    parts = {"x": x, "out": out}, {"op": Totals(value_bytes, code.commutes, code.is_exact)}
    text, users_code = code.text + vector_text, repr(op) if isinstance(op, Op) else ""
    return build_tiled(target, entry, "scan", tiling, *parts, settings, text, types, users_code)
