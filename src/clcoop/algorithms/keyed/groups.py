"""Adds a stable sort by key to a plan, and what it allows: any operator, in one fixed order."""

from collections.abc import Sequence
from pathlib import Path

from clcoop.algorithms.keyed.bins import Filling
from clcoop.algorithms.keyed.job import KeyList, as_words
from clcoop.algorithms.scan.columns import columns_of
from clcoop.algorithms.segmented.launches import combine_segments
from clcoop.algorithms.sort.job import Columns
from clcoop.algorithms.sort.keys import INDEX, index_dtype, keys_of
from clcoop.algorithms.sort.words import WordSorter, rows_as_words
from clcoop.algorithms.take.gather import Picks, copy_items, gather
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.segments import Segments
from clcoop.dispatch.tiling import launch_for_each

_ENTRY = Path(__file__).with_name("offsets.cl")
_SEARCH_KEYS = 256  # a search costs about as much as reading so many


def find_groups(plan: Plan, given: KeyList, offsets: Operand, order: Operand) -> None:
    """Both are new memory."""
    keys = as_words(plan, given)
    in_order = keys.new_keys(plan).keys
    _sorter(plan, in_order, keys).argsort(keys.keys, order, in_order)
    _find_offsets(plan, keys, in_order, offsets)


def group_values(
    plan: Plan, given: KeyList, offsets: Operand, columns: Sequence[tuple[Operand, Operand]]
) -> None:
    """Each of `columns` is a row for each key, and new memory for them in the keys' order."""
    keys = as_words(plan, given)
    if len(columns) == 1 and (words := rows_as_words(plan.target, _row(keys), *columns[0])):
        in_order = keys.new_keys(plan).keys
        sorter = _sorter(plan, in_order, keys)
        sorter.sort(Columns(keys.keys, words[0]), Columns(in_order, words[1]))
        _find_offsets(plan, keys, in_order, offsets)
        return
    order = plan.scratch_array((keys.most,), index_dtype(keys.most))
    find_groups(plan, keys, offsets, order)
    for values, grouped in columns:
        picks = Picks(order, keys.most, keys.length, keys.most)
        gather(plan, values, picks, grouped, len(grouped.shape) - 1)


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
    group_values(plan, keys, offsets, [(values, grouped)])
    length = plan.all_faults() if given.errors else given.length
    segments = Segments(keys.most, length, keys.most, offsets)
    combine_segments(plan, filling.combination, columns_of(grouped, [0], totals), segments)
    if totals is not out:
        copy_items(plan, totals, out)


def _sorter(plan: Plan, in_order: Operand, keys: KeyList) -> WordSorter:
    """It takes the keys as unsigned, so that negative ones come last."""
    return WordSorter(plan, keys_of(plan.target, in_order), _row(keys), False)


def _row(keys: KeyList) -> Segments:
    return Segments(keys.most, keys.length, keys.most)


def _block_bins(keys: KeyList) -> int:
    """Each block takes a search, and one work-item may have to write all of a block."""
    if keys.bins * _SEARCH_KEYS <= keys.most:
        return 1
    return 256 if keys.bins <= 2 * keys.most else 16


def _find_offsets(plan: Plan, keys: KeyList, in_order: Operand, offsets: Operand) -> None:
    work = max(keys.most, keys.bins)
    arguments = *keys.arguments, in_order.memory, _block_bins(keys), offsets.memory
    launch_for_each(
        plan, _ENTRY, "find_offsets", work, arguments, {"keys": keys.keys.side}, keys.settings
    )
