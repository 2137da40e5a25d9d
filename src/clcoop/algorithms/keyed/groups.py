"""Adds a stable sort by key to a plan, and what it allows: any operator, in one fixed order."""

from clcoop.algorithms.keyed.bins import Filling, fill_bins, prefers_order
from clcoop.algorithms.keyed.job import KeyList, as_words
from clcoop.algorithms.scan.columns import columns_of
from clcoop.algorithms.scan.program import Combination, whole_program
from clcoop.algorithms.segmented.launches import combine_segments
from clcoop.algorithms.sort.job import Columns
from clcoop.algorithms.sort.keys import INDEX, index_dtype, keys_of
from clcoop.algorithms.sort.words import WordSorter
from clcoop.algorithms.take.gather import Picks, copy_items, gather
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.segments import Segments
from clcoop.dispatch.tiling import ordered_passes


def find_groups(plan: Plan, given: KeyList, offsets: Operand, order: Operand) -> None:
    """Both are new memory."""
    keys = as_words(plan, given)
    in_order = keys.new_keys(plan).keys if prefers_order(plan.target, keys) else None
    _sorter(plan, keys).argsort(keys.keys, order, in_order)
    _find_offsets(plan, keys, in_order, offsets)


def combine_groups(plan: Plan, filling: Filling, out: Operand) -> None:
    """`out` has a row for each bin, as the values have for each key."""
    given, values = filling.keys, filling.values
    assert values is not None
    keys, row = as_words(plan, given), out.shape[1:]
    totals = out
    if given.edges:  # what lies outside them has one more bin
        keys = keys._replace(bins=keys.bins + 1)
        totals = plan.scratch_array((keys.bins,), out.dtype)
    offsets = plan.scratch_array((keys.bins + 1,), INDEX)
    grouped = plan.scratch_array((keys.most, *row), values.dtype)
    if not row and values.dtype.itemsize in (1, 2, 4, 8):
        in_order = keys.new_keys(plan).keys
        _sorter(plan, keys).sort(Columns(keys.keys, values), Columns(in_order, grouped))
        _find_offsets(plan, keys, in_order, offsets)
    else:
        find_groups(
            plan, keys, offsets, order := plan.scratch_array((keys.most,), index_dtype(keys.most))
        )
        gather(plan, values, Picks(order, keys.most, keys.length, keys.most), grouped, len(row))
    length = plan.all_faults() if given.errors else given.length
    segments = Segments(keys.most, length, keys.most, offsets)
    combine_segments(plan, filling.combination, columns_of(grouped, [0], totals), segments)
    if totals is not out:
        copy_items(plan, totals, out)


def _sorter(plan: Plan, keys: KeyList) -> WordSorter:
    segments = Segments(keys.most, keys.length, keys.most)
    return WordSorter(plan, keys_of(plan.target, keys.keys), segments, False)


def _find_offsets(plan: Plan, keys: KeyList, in_order: Operand | None, offsets: Operand) -> None:
    counts = offsets.restrided(INDEX, (keys.bins,), offsets.kind.strides)
    fill_bins(plan, Filling(keys), counts, in_order)
    # The last item is unset, and counts for none of the offsets.
    starts = Combination("add", INDEX, INDEX, is_scan=True, is_exclusive=True, is_in_place=True)
    tiled = whole_program(plan.target, starts, offsets.side, offsets.side)
    ordered_passes(plan, tiled, offsets.size, offsets, None, offsets.size, offsets)
