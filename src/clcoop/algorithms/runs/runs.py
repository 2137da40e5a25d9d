"""``runs``, and the launches of runs.cl, which ``unique`` has too."""

from collections.abc import Iterable
from pathlib import Path

import pyopencl as cl

from clcoop.algorithms.sort.keys import INDEX, Keys, first_bytes, index_dtype, keys_of
from clcoop.algorithms.take.gather import copy_items
from clcoop.dispatch.call import call
from clcoop.dispatch.lengths import new_rows, set_length
from clcoop.dispatch.operands import ArrayInput, Operand, Side, dense_side, null_view
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.tiling import Tiled, Totals, build_tiled, ordered_passes, tiling_for
from clcoop.runtime import dtypes
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.prepared import Slot
from clcoop.runtime.memory.error_state import STATE_BYTES
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SCAN_POLICIES


def runs(
    keys: ArrayInput | List,
    *,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> List:
    """Find the runs of equal neighbours, as for run-length encoding, without waiting.

    The result can be passed as `segments=` to `reduce`, `scan` or `sort`.

    Args:
        keys: An array or a `List`, of any dtype that `sort` takes. Items are equal as for `unique`.
            With several dimensions, whole rows along the first are compared.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        A `List` of int64 CSR offsets: the index at which each run begins, and then the length of
        `keys`. It has room for a run at every item.

    Raises:
        TypeError: The keys cannot be compared.
        ValueError: `keys` has no dimensions, or its rows are empty.

    Example:
        >>> clcoop.runs(np.int32([7, 7, 2, 7])).get().tolist()
        [0, 2, 3, 4]
    """
    offsets: List = call(_plan, (), ("keys",), (keys,), queue, allocator, wait_for)
    return offsets


def _plan(plan: Plan, given: Argument) -> Operand:
    x = plan.read(as_operand(given, "keys")).expanded()
    if not x.shape or 0 in x.shape[1:]:
        raise ValueError(f"keys must have an item or a row for each index, but has shape {x.shape}")
    x = first_axis_items(plan, x)
    offsets = new_rows(plan, x.size + 1, INDEX)
    _, count = find_runs(plan, Path(__file__).with_suffix(".cl"), x, x.length, offsets)
    set_length(plan, offsets, count)
    return offsets


def first_axis_items(plan: Plan, x: Operand) -> Operand:
    """With each row as one item. Rows that have gaps are copied."""
    if (row_rank := len(x.shape) - 1) == 0:
        return x
    if not (rows := x.as_rows(row_rank)):
        keys_of(plan.target, x)  # which refuses what cannot be copied
        copy_items(plan, x, dense := plan.scratch_array(x.shape, x.dtype))
        rows = dense.as_rows(row_rank)
    assert rows is not None
    rows.label = f"a row of {x.label}"
    return rows


def find_runs(
    plan: Plan,
    entry: Path,
    x: Operand,
    length: Slot | None,
    starts: Operand,
    numbers: Operand | None = None,
) -> tuple[Tiled, Slot]:
    """Returns the kernels of `entry`, and a length: that of `starts` if it is a list, else the
    number of runs. `numbers` gets each item's run."""
    word, items = index_dtype(x.size), first_bytes(x)
    settings = {
        "INDEX_WORD": dtypes.c_name(word),
        "START_WORD": dtypes.c_name(starts.dtype),
        "DENSE_BYTES": x.dtype.itemsize * (x.kind.form.rank == 0),
        "IS_NUMBER": x.dtype.kind in "fc",
        "HAS_NUMBERS": numbers is not None,
        "COUNTS_END": starts.is_list,
    }
    keys = keys_of(plan.target, x, are_rows=True)
    tiled = _program(plan.target, entry, keys, items.side, word, (*settings.items(),))
    count, view = plan.scratch(STATE_BYTES), (numbers,) if numbers else null_view()
    ordered_passes(plan, tiled, x.size, items, length, x.size, starts.memory, *view, count)
    return tiled, count


@cached
def _program(
    target: Target,
    entry: Path,
    keys: Keys,
    items: Side,
    word: DType,
    settings: tuple[tuple[str, object], ...],
) -> Tiled:
    tiling = tiling_for(target, look_up(SCAN_POLICIES, target.device), word.itemsize, word.itemsize)
    totals = Totals(word.itemsize, commutes=True, is_exact=True, is_count=word.itemsize == 8)
    views = {"items": items, "numbers": dense_side(word)}
    return build_tiled(
        target, entry, "runs", tiling, views, {"op": totals}, dict(settings), keys.code
    )
