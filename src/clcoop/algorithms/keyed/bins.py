"""Adds the launches that count keys, or combine values by them in any order, to a plan."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clcoop.algorithms.keyed.job import MOST_BINS, KeyList, as_words, find_bad_key
from clcoop.algorithms.scan.program import Combination
from clcoop.algorithms.sort.job import Columns
from clcoop.algorithms.sort.keys import INDEX, keys_of
from clcoop.algorithms.sort.words import WordSorter
from clcoop.dispatch.local_room import local_room
from clcoop.dispatch.operands import Operand, Side, dense_side, null_view
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import Kernels, Settings, build_entry
from clcoop.dispatch.segments import Segments
from clcoop.dispatch.tiling import TileShape, tile_macros, tiling_for
from clcoop.expr.c_types import Declarations
from clcoop.expr.operators import needs_order, operator_code
from clcoop.runtime import dtypes
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType, unsigned
from clcoop.runtime.memory.strides import LINE_BYTES
from clcoop.runtime.powers import power_below
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import BIN_POLICIES, BinPolicy, TilePolicy

COUNTING = Combination("add", INDEX, INDEX)
_CORE_KEYS = 2**15  # the fewest that are worth another core
_TURN_BYTES = 2**14  # a CPU's totals have several parts while those fit its fastest cache
_MOST_CELLS = 2**18  # of a core's table for uneven edges
_MOST_WIDTH = 2**20
_SHARE = 4096  # of the totals, for each group that writes them
_OTHER_BYTES = 512  # of local memory


class Filling(NamedTuple):
    """What goes into which bins."""

    keys: KeyList
    combination: Combination = COUNTING
    values: Operand | None = None  # in C order, `width` for each key
    width: int = 1

    @property
    def totals(self) -> int:
        return self.keys.bins * self.width

    @property
    def is_sum(self) -> bool:
        return self.combination.op == "add" and self.combination.result.kind != "b"

    @property
    def total_dtype(self) -> DType:
        """Sums of float32 would stall, and no atomic is narrower than 32 bits."""
        result = self.combination.result
        nbytes = 8 if self.is_sum and result.kind == "f" else max(result.itemsize, 4)
        is_unsigned = result.kind == "b" or (self.is_sum and result.kind == "i")
        return np.dtype(f"{'u' if is_unsigned else result.kind}{nbytes}")


class _Filled(NamedTuple):
    totals: Operand  # the result itself, or else copies along the first axis
    kernels: Kernels
    group_size: int
    carries: tuple[object, ...] = ()  # the arguments of add_carries


def fits_bins(target: Target, filling: Filling, repeats: bool) -> bool:
    """Whether `fill_bins` can take it, with the same bits at each run if it `repeats`."""
    op, given, result = filling.combination[:3]
    if not isinstance(op, str) or needs_order(op, result) or {given.kind, result.kind} - {*"biuf"}:
        return False
    total = filling.total_dtype
    if filling.totals > MOST_BINS or filling.width > _MOST_WIDTH:
        return False
    if total == np.float64 and not target.has_double:
        return False
    if _policy(target).group_size == 1:
        return True
    has_atomics = (
        total.itemsize == 4 or target.path.has_atomic64 or (filling.is_sum and total.kind == "u")
    )
    return has_atomics and not (repeats and total.kind == "f")


def fill_bins(plan: Plan, filling: Filling, out: Operand) -> None:
    """`out` has the totals in C order."""
    policy, keys = _policy(plan.target), filling.keys
    if policy.group_size == 1:
        filled = _fill_copies(plan, policy, filling, out)
    else:
        filled = _fill_windows(plan, policy, filling, out)
    find_bad_key(plan, keys)
    if filled.totals is not out:
        gate = plan.all_faults() if filling.combination.is_onto else None
        copies, *rest = filled.totals.shape
        arguments = filled.totals.memory, filling.totals, _SHARE, copies, math.prod(rest), out, gate
        groups = filling.totals // _SHARE + 1
        plan.launch(filled.kernels["write_totals"], groups, filled.group_size, *arguments)
    if filled.carries:
        plan.launch(filled.kernels["add_carries"], 1, 1, *filled.carries, out)


def _policy(target: Target) -> BinPolicy:
    return look_up(BIN_POLICIES, target.device)


def _fill_copies(plan: Plan, policy: BinPolicy, filling: Filling, out: Operand) -> _Filled:
    """The launch of cpu.cl."""
    keys, part = filling.keys, filling.total_dtype if filling.values else unsigned(1)
    is_compensated = filling.is_sum and filling.combination.given == part == np.float64
    takes_turns = filling.totals * part.itemsize * policy.turns <= _TURN_BYTES
    parts = 2 if is_compensated else policy.turns if takes_turns else 1
    bin_bytes = max(filling.width * parts * part.itemsize, 1)
    cores = max(
        min(plan.target.device.max_compute_units, keys.most * filling.width // _CORE_KEYS), 1
    )
    copies = max(min(cores, 4 * keys.most * filling.width // (bin_bytes * keys.bins or 1)), 1)
    ranges = cores // copies
    spare_bins = 1 + LINE_BYTES // bin_bytes  # keep the cores off each other's cache lines
    copy_bins = keys.bins + (ranges + 1) * spare_bins
    scratch = plan.scratch_array((copies, copy_bins * filling.width, parts), part)
    groups, list_words = copies * ranges, 1 if filling.values else keys.most // copies // 256 + 2
    carries = plan.scratch_array((groups, list_words), unsigned(4)).memory
    cells = min(max(keys.most // groups // 16, 16), _MOST_CELLS) if keys.edges else 0
    tables = plan.scratch_array((groups, cells + 1), unsigned(4)).memory
    settings = {
        "PART_TYPE": dtypes.c_name(part),
        "PARTS": parts,
        "IS_COMPENSATED": is_compensated,
        "SPARE_BINS": spare_bins,
        "HAS_RANGES": ranges > 1,
    }
    kernels = _build(plan, "cpu.cl", TileShape(TilePolicy(1), 1, 1, 1, 1), filling, out, settings)
    arguments = *_arguments(filling), scratch.memory, ranges, copy_bins, carries, list_words
    plan.launch(kernels["fill_bins"], groups, 1, *arguments, tables, cells)
    return _Filled(scratch, kernels, 1, () if filling.values else (carries, groups, list_words))


def local_bytes(target: Target) -> int:
    """What a group's slots may take."""
    wanted = _policy(target).local_bytes
    return min(local_room(target, wanted), wanted) - _OTHER_BYTES


def group_slots(target: Target, filling: Filling, taken_bytes: int = 0) -> tuple[int, int]:
    """How many a group has, and the bits of each. The narrowest counters are a little slower."""
    room = 8 * (local_bytes(target) - taken_bytes)
    if not filling.values:
        bits = 32 if filling.totals * 32 <= room else 16
        return room // bits, bits
    bits = 8 * filling.total_dtype.itemsize
    has_hot_bins = filling.is_sum and filling.total_dtype.kind == "f"  # as in bins.h
    return room // (bits + has_hot_bins * (bits // 8 + 8)), bits


def _fill_windows(plan: Plan, policy: BinPolicy, filling: Filling, out: Operand) -> _Filled:
    """The launches of gpu.cl."""
    target, size = plan.target, filling.keys.most * filling.width
    slots, bits = group_slots(target, filling)
    windows = -(-filling.totals // slots) or 1
    is_ordered = (
        windows > policy.most_windows and size >= policy.fewest_sorted and filling.width == 1
    )
    if is_ordered:
        slots = power_below(slots)
        filling = _by_window(plan, filling, slots)
    if windows > policy.most_windows or size < windows * slots:
        windows = 1
    sides = filling.keys.keys, *filter(None, [filling.values])
    widest = max(each.dtype.itemsize for each in sides)
    tiles = TilePolicy(policy.group_size, policy.held_bytes, most_items=16)
    tiling = tiling_for(target, tiles, widest, widest * len(sides))
    settings = {
        "SLOTS": slots,
        "COUNTER_BITS": bits,
        "IS_ORDERED": is_ordered,
        "HAS_WINDOWS": windows > 1,
        "PARTS": 1,
        "PART_TYPE": "TOTAL_TYPE",
    }
    total = filling.total_dtype
    kernels = _build(plan, "gpu.cl", tiling, filling, out, settings)
    is_alike = out.dtype.itemsize == total.itemsize and not out.kind.form.rank
    is_final = is_alike and not filling.combination.is_onto
    totals = out if is_final else plan.scratch_array((1, filling.totals), total)
    group_size, tile_items = tiling.group_size, tiling.tile_items
    groups = filling.totals // tile_items + 1
    dirty = filling.keys.errors and plan.dirty_faults()
    plan.launch(kernels["clear_totals"], groups, group_size, totals.memory, filling.totals, dirty)
    spans = policy.groups_per_unit * target.device.max_compute_units // windows
    spans = max(min(spans, -(-size // tile_items)), 1)
    plan.launch(
        kernels["fill_bins"],
        spans * windows,
        group_size,
        *_arguments(filling),
        totals.memory,
        windows,
    )
    return _Filled(totals, kernels, group_size)


def _by_window(plan: Plan, filling: Filling, slots: int) -> Filling:
    """With the keys and values in the order of the keys' high bits."""
    keys, values = as_words(plan, filling.keys), filling.values
    ordered = keys.new_keys(plan)
    moved = values and plan.scratch_array((keys.most,), values.dtype)
    order = keys_of(plan.target, ordered.keys)._replace(ignored_bits=slots.bit_length() - 1)
    sorter = WordSorter(plan, order, Segments(keys.most, keys.length, keys.most), False)
    sorter.sort(Columns(keys.keys, values), Columns(ordered.keys, moved))
    return filling._replace(keys=ordered, values=moved)


def _arguments(filling: Filling) -> tuple[object, ...]:
    return *filling.keys.arguments, *((filling.values,) if filling.values else null_view())


def _build(
    plan: Plan,
    entry: str,
    tiling: TileShape,
    filling: Filling,
    out: Operand,
    more: Settings,
) -> Kernels:
    settings = {
        **filling.keys.settings,
        "HAS_VALUES": bool(filling.values),
        "WIDTH": filling.width,
        "IS_SUM": filling.is_sum,
        "IS_ONTO": filling.combination.is_onto,
        "TOTAL_TYPE": dtypes.c_name(filling.total_dtype),
        **more,
    }
    sides = filling.keys.keys.side, filling.values.side if filling.values else dense_side(INDEX)
    return _built(
        plan.target, entry, tiling, filling.combination, *sides, out.side, (*settings.items(),)
    )


@cached
def _built(
    target: Target,
    entry: str,
    tiling: TileShape,
    combination: Combination,
    keys: Side,
    x: Side,
    out: Side,
    settings: tuple[tuple[str, object], ...],
) -> Kernels:
    types = Declarations()
    macros = tile_macros(tiling, {"keys": keys, "x": x, "out": out}, types) | dict(settings)
    code = operator_code(
        str(combination.op), x.dtype, combination.result, types, combination.is_onto
    )
    return build_entry(target, Path(__file__).with_name(entry), macros, f"{types}\n{code.text}")
