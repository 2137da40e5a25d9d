"""The programs of select."""

import functools

import numpy as np

from clcoop.dispatch import programs
from clcoop.dispatch.operands import Side, dense_side
from clcoop.dispatch.programs import Blueprint, Tiled, Tiling
from clcoop.expr.c_types import Declarations, check_dtype
from clcoop.expr.operators import checked_code
from clcoop.expr.predicates import Keep, Named, predicate_code
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.target import Target
from clcoop.runtime.dtypes import WORDS
from clcoop.runtime.memory.strides import Form
from clcoop.structures.list.stripes import state_bytes
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SELECT_POLICIES, TilePolicy

INDEX = np.dtype(np.int64)
MOST_ITEM_BYTES = 65536
_NO_MASK = Side(np.dtype(np.uint8), Form(rank=0, alignment=1, is_word_aligned=False))
_COUNTING = """
typedef ulong op_value;
#define op_combine(a, b) ((a) + (b))
#define op_identity() 0UL
"""


@cached
def select_program(
    target: Target, x: Side, keep: Side | Keep, is_ordered: bool, gives_indices: bool
) -> Tiled:
    check_dtype("x", x.dtype, target.has_double)
    if x.dtype.itemsize > MOST_ITEM_BYTES:
        raise ValueError(
            f"x has items of {x.dtype.itemsize} bytes, and select takes at most {MOST_ITEM_BYTES}"
        )
    mask = keep if isinstance(keep, Side) else _NO_MASK
    test = Keep("false", ()) if isinstance(keep, Side) else keep
    code, all_named = test.expression, test.named
    _check(target, mask, code, all_named)
    out = dense_side(INDEX if gives_indices else x.dtype)

    policy = look_up(SELECT_POLICIES, target.device)
    stages_items = not gives_indices and x.dtype.itemsize <= policy.largest_item
    tiling = _tiling(policy, target, x.dtype.itemsize)
    types = Declarations()
    settings: dict[str, object] = {
        "HAS_MASK": mask is keep,
        "GIVES_INDICES": gives_indices,
        "STAGES_ITEMS": stages_items,
        "item_word": WORDS[x.form.alignment],
        "SHUFFLES_ITEMS": stages_items
        and x.form.rank == 0
        and x.dtype.itemsize == x.form.alignment == 4,
        "KEPT_ORDERS": _kept_orders(),
        "IS_ORDERED": is_ordered,
        "IS_IN_PLACE": False,
        "OP_IS_COUNT": True,
        "OP_IS_EXACT": True,
        "OP_COMMUTES": True,
        "STATE_WORDS": state_bytes(target.device) // 8,
    }
    for role, side in (("x", x), ("mask", mask), ("out", out)):
        types.name_stored(f"{role}_stored", side.dtype, side.form.alignment)
        settings |= programs.view_settings(role, side.form, side.dtype.itemsize, tiling)
    predicate = predicate_code(test, x.dtype, types)

    files = ["job.cl", "select.cl", *programs.shape_files("select", tiling)]
    files += programs.ordering_files(target) if is_ordered else ["select_unordered.cl"]
    users_code = "" if mask is keep or test.preamble else f"keep {code!r}"
    blueprint = Blueprint(
        f"{types}{_COUNTING}{predicate}", settings, files, x.dtype.itemsize, users_code
    )
    return programs.build_tiled(target, blueprint, policy, tiling, value_bytes=8, part_words=1)


@functools.cache
def _kept_orders() -> str:
    """The table of select_cpu.cl."""
    places = ([place for place in range(8) if bits >> place & 1] for bits in range(256))
    return ", ".join("0x0" + "".join(map(str, reversed(each))) for each in places)


def _check(target: Target, mask: Side, code: str, all_named: tuple[Named, ...]) -> None:
    if mask.dtype.kind not in "biu" or not mask.dtype.isnative:
        raise TypeError(f"keep must be a mask of bools or integers, not of {mask.dtype}")
    checked_code("keep", code)
    for named in all_named:
        check_dtype(f"args[{named.name!r}]", named.dtype, target.has_double)


def _tiling(policy: TilePolicy, target: Target, item_bytes: int) -> Tiling:
    if policy.group_size == 1:
        return programs.serial_tiling(policy, item_bytes)
    return programs.group_tiling(policy, target, item_bytes, item_bytes)
