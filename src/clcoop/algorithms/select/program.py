"""The programs of select."""

import functools
from pathlib import Path

import numpy as np

from clcoop.algorithms.select.members import Move
from clcoop.dispatch.operands import Side, dense_side
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import for_each
from clcoop.dispatch.tiling import Tiled, TileShape, Totals, build_tiled, ordered_passes, tiling_for
from clcoop.expr.c_types import Declarations, check_dtype
from clcoop.expr.predicates import NEAR_ITEMS, Keep, predicate_code
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import WORDS
from clcoop.runtime.memory.strides import Form
from clcoop.structures.list.stripes import state_bytes
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SELECT_POLICIES, TilePolicy

INDEX = np.dtype(np.int64)
MOST_ITEM_BYTES = 65536
_NO_MASK = Side(np.dtype(np.uint8), Form(rank=0, alignment=1, is_word_aligned=False))
_COUNTS = Totals(value_bytes=8, commutes=True, is_exact=True, is_count=True)


@cached
def select_program(
    target: Target,
    x: Side,
    keep: Side | Keep,
    is_ordered: bool,
    gives_indices: bool,
    moves: tuple[Move, ...] = (),
    is_alone: bool = True,
) -> Tiled:
    """With `moves`, it writes those members, and `x` is only tested. If it `is_alone` in its call,
    it keeps the state of the list that it fills."""
    check_dtype("x", x.dtype, target.has_double)
    if x.dtype.itemsize > MOST_ITEM_BYTES:
        raise ValueError(
            f"x has items of {x.dtype.itemsize} bytes, and select takes at most {MOST_ITEM_BYTES}"
        )
    mask = keep if isinstance(keep, Side) else _NO_MASK
    test = Keep("false", ()) if isinstance(keep, Side) else keep
    if mask.dtype.kind not in "biu" or not mask.dtype.isnative:
        raise TypeError(f"keep must be a mask of bools or integers, not of {mask.dtype}")
    for named in test.named:
        check_dtype(f"args[{named.name!r}]", named.dtype, target.has_double)
    out = dense_side(INDEX if gives_indices else x.dtype)

    policy = look_up(SELECT_POLICIES, target.device)
    stages_items = not gives_indices and not moves and x.dtype.itemsize <= policy.largest_item
    tiling = tiling_for(target, policy, x.dtype.itemsize, x.dtype.itemsize)
    if moves:
        tiling = _tiling_to_move(
            target, policy, (mask if mask is keep else x).dtype.itemsize, moves
        )
    settings = {
        "HAS_MASK": mask is keep,
        "GIVES_INDICES": gives_indices,
        "STAGES_ITEMS": stages_items,
        "HAS_MOVES": bool(moves),
        "ITEM_WORD": WORDS[x.form.alignment],
        "SHUFFLES_ITEMS": stages_items
        and x.form.rank == 0
        and x.dtype.itemsize == x.form.alignment == 4,
        "KEPT_ORDERS": _kept_orders(),
        "NEAR_ITEMS": NEAR_ITEMS,
        "IS_ORDERED": is_ordered,
        "STATE_WORDS": state_bytes(target.device) // 8 if is_alone else 0,
    }
    entry, types = Path(__file__).with_name("select.cl"), Declarations()
    parts = {"x": x, "mask": mask, "out": out}, {"op": _COUNTS}
    members = ((f"member{number}", *map(int, move)) for number, move in enumerate(moves))
    code = predicate_code(test, x.dtype, types) + for_each("MOVE", members)
    users_code = test.written and f"keep {test.written!r}"
    return build_tiled(target, entry, "keep", tiling, *parts, settings, code, types, users_code)


def _tiling_to_move(
    target: Target, policy: TilePolicy, tested_bytes: int, moves: tuple[Move, ...]
) -> TileShape:
    """Moved items are not held, so a GPU's tile may have twice the bytes of one whose items are."""
    item_bytes = max(sum(each.item_bytes for each in moves), tested_bytes)
    if policy.group_size == 1:
        return tiling_for(target, policy, item_bytes, item_bytes)
    tiling = tiling_for(target, policy, tested_bytes, max(item_bytes // 2, tested_bytes))
    return tiling._replace(item_bytes=item_bytes)


def launch_select(plan: Plan, tiled: Tiled, most: int, *job: object) -> None:
    """For `most` items or fewer. `job` is the COOP__PASS_PARAMETERS of select.cl."""
    if kernel := tiled.kernels.get("unordered_pass"):
        plan.launch(kernel, tiled.tiles(most), tiled.group_size, *job)
    else:
        ordered_passes(plan, tiled, most, *job)


@functools.cache
def _kept_orders() -> str:
    """The table of select_cpu.cl."""
    places = ([place for place in range(8) if bits >> place & 1] for bits in range(256))
    return ", ".join("0x0" + "".join(map(str, reversed(each))) for each in places)
