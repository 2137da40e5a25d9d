"""``histogram``."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.keyed import operands
from clcoop.algorithms.keyed.bins import Filling, fill_bins
from clcoop.algorithms.keyed.edges import MOST_INTERVALS, Ends, intervals_of
from clcoop.algorithms.parts.bins import common_edges, summed_histogram
from clcoop.algorithms.reduce.reduce import reduce
from clcoop.algorithms.sort.keys import INDEX
from clcoop.algorithms.take.gather import copy_items
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import (
    ArrayInput,
    Operand,
    Value,
    dense_array,
    not_an_array,
    queue_among,
    upload,
)
from clcoop.dispatch.parts import Parts, checked_partition
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.workspace import Workspace, workspace_of
from clcoop.expr.c_types import check_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.counts import whole_number
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.events import event_list
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List

_COUNTS = int, float, np.generic  # what `bins` may be, other than edges
_LABELS = "x", "weights", "bins", "bins", "bins"
_MOST_KEPT = 2**18  # of the intervals whose edges stay on the device for later calls


class _Edges(NamedTuple):
    dtype: DType
    guide: bytes
    words: list[cla.Array]  # each bin's least value, and the edges


def histogram(
    x: ArrayInput | List,
    bins: int | ArrayInput | Sequence[float] = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: ArrayInput | List | None = None,
    partition: Parts | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> tuple[cla.Array, cla.Array]:
    """Count how many items lie in each interval, as `np.histogram` does.

    Each interval includes its lower edge, and the last one includes its upper edge too. Items
    outside the edges, and NaN, are left out. The counts equal NumPy's, also for items on an edge or
    next to one. Only across a subnormal range can NumPy disagree with its own edges, and clcoop
    then follows the edges.

    The edges are computed on the host. So the call waits if it needs the least and greatest item,
    or if `bins` or `range` is on the device.

    Args:
        x: An array or a `List` of real numbers.
        bins: The number of equal intervals across `range`, up to 2^28, or the edges themselves.
            Names of estimators, such as `"auto"`, are not accepted.
        range: The lowest and highest edge, if `bins` is a number. By default, they are the least
            and greatest item.
        weights: Numbers with the shape of `x`. Each bin then holds the sum of its weights.
        partition: A `Partition`, to count over MPI. Every rank makes the call with its own part,
            waits, and gets the bins of all parts.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        Two device arrays: the counts and the edges. The counts are int64, or with `weights` have
        the dtype of those.

    Raises:
        TypeError: `x` does not hold real numbers, `bins` is a string, or `range` is not two real
            numbers.
        ValueError: The number of bins is out of range, the edges decrease or hold a NaN, the range
            is not finite, or `weights` has another shape.

    Example:
        >>> counts, edges = clcoop.histogram(np.float32([0, 1, 4, 9]), 2, (0, 4))
        >>> counts.get().tolist(), edges.get().tolist()
        ([2, 1], [0.0, 2.0, 4.0])
    """
    if partition is not None:
        queue = checked_partition(partition)._queue_for(queue, x, weights, bins)
        wait_for = list(wait_for) if isinstance(wait_for, Iterator) else wait_for
        if isinstance(bins, _COUNTS) and range is None:
            bins = common_edges(partition, lambda: _own_range(x, bins, queue, wait_for))
        options: Any = {"weights": weights, "allocator": allocator, "wait_for": wait_for}
        own = functools.partial(histogram, x, bins, range, queue=queue, **options)
        return summed_histogram(partition, x, weights is not None, own, queue, allocator)
    dtype = _item_dtype(x)
    if isinstance(bins, str):
        raise TypeError("bins must be a number or edges: np.histogram_bin_edges can estimate those")
    workspace = workspace_of(queue_among((x, weights, bins)) if queue is None else queue)
    check_dtype("x", dtype, workspace.target.has_double)
    events = event_list(wait_for)
    if not isinstance(bins, _COUNTS):
        edges = _uploaded(workspace, dtype, _given_edges(_fetched(bins, events)))
    elif range is not None:
        find = _kept_edges if (count := _given_count(bins)) <= _MOST_KEPT else _even_edges
        edges = find(workspace, dtype, count, *_given_range(range, events))
    else:
        extremes = _extremes(x, queue, events).astype(dtype)
        edges = _uploaded(workspace, dtype, np.histogram_bin_edges(extremes, _given_count(bins)))
    # Arrays of their own, since calls that shared them would wait for each other.
    words = (dense_array(workspace, each.shape, each.dtype, each.base_data) for each in edges.words)
    given = x, operands.given_values(weights), edges.guide, *words
    results: tuple[cla.Array, cla.Array] = call(
        _plan, (edges.dtype,), _LABELS, given, workspace.queue, allocator, events
    )
    return results


def _item_dtype(x: Any) -> DType:
    if not isinstance(x, (cla.Array, np.ndarray, List)):
        raise not_an_array("x", x)
    if x.dtype.kind not in "biuf":
        raise TypeError(f"x must be real numbers, not {dtypes.describe(x.dtype)}")
    return dtypes.unsigned(1) if x.dtype.kind == "b" else x.dtype.newbyteorder("=")


def _given_count(bins: Any) -> int:
    return whole_number("bins", bins, 1, MOST_INTERVALS)


def _fetched(given: Any, events: list[cl.Event]) -> Any:
    if not isinstance(given, (cla.Array, List)):
        return given
    for event in events:
        event.wait()
    return given.get()


def _given_range(given: Any, events: list[cl.Event]) -> list[Any]:
    both = _fetched(given, events)
    ends = [_fetched(each, events) for each in both] if np.iterable(both) else []
    ends = [each[()] if isinstance(each, np.ndarray) else each for each in ends]
    kinds = int, float, np.integer, np.float16, np.float32
    if len(ends) != 2 or not all(isinstance(each, kinds) for each in ends):
        raise TypeError(f"range must be two real numbers of at most 64 bits, not {given!r}")
    return ends


def _given_edges(bins: Any) -> np.ndarray:
    dtypes.refuse_masked("bins", bins)
    edges = np.array(bins)
    if edges.dtype.kind not in "iuf" or edges.itemsize > 8:
        raise TypeError(f"bins must be a number or edges of at most 64 bits, not {edges.dtype}")
    if edges.ndim != 1 or not 1 < edges.size <= MOST_INTERVALS + 1:
        raise ValueError(
            f"bins must have from 2 to {MOST_INTERVALS + 1} edges in one dimension, not shape"
            f" {edges.shape}"
        )
    if not (edges[:-1] <= edges[1:]).all():
        raise ValueError("bins must be edges that never fall, and none may be NaN")
    return edges.astype(edges.dtype.newbyteorder("="))


def _extremes(x: Any, queue: cl.CommandQueue | None, wait_for: list[cl.Event]) -> np.ndarray:
    if not (len(x) if isinstance(x, List) else x.size):
        return np.zeros(0)
    if isinstance(x, np.ndarray):
        return np.array([x.min(), x.max()])
    both = [reduce(x, op, queue=queue, wait_for=wait_for) for op in ("min", "max")]
    return np.array([each.get() for each in both])


def _own_range(x: Any, bins: Any, queue: Any, wait_for: Any) -> tuple[np.ndarray, int]:
    dtype = _item_dtype(x)
    return _extremes(x, queue, event_list(wait_for)).astype(dtype), _given_count(bins)


def _even_edges(workspace: Workspace, dtype: DType, bins: int, low: Any, high: Any) -> _Edges:
    edges = np.histogram_bin_edges(np.zeros(0, dtype), bins, (low, high))
    return _uploaded(workspace, dtype, edges, (low, high))


_kept_edges = functools.lru_cache(maxsize=4, typed=True)(_even_edges)


def _uploaded(
    workspace: Workspace, dtype: DType, edges: np.ndarray, ends: Ends = (None, None)
) -> _Edges:
    guide, starts = intervals_of(edges, dtype, ends)
    # As words, they need no float64 on the device.
    words = [
        upload("bins", each.view(dtypes.unsigned(each.itemsize)), workspace)
        for each in (starts, edges)
    ]
    return _Edges(edges.dtype, guide, words)


def _plan(
    plan: Plan,
    edge_dtype: DType,
    x: Operand,
    given_weights: Argument,
    guide: Value,
    starts: Operand,
    words: Operand,
) -> tuple[Operand, Operand]:
    weights, bins = as_operand(given_weights) if given_weights else None, words.size - 1
    keys = operands.key_list(plan, x, bins, weights, (guide, starts))
    counts = plan.new_array((bins,), weights.dtype if weights else INDEX)
    if not weights:
        fill_bins(plan, Filling(keys), counts)
    elif weights.dtype.kind in "iufc":
        operands.sum_weights(plan, keys, weights, counts)
    else:
        raise TypeError(f"weights must be numbers, not {dtypes.describe(weights.dtype)}")
    edges = plan.new_array(words.shape, edge_dtype)
    copy_items(plan, words, edges.restrided(words.dtype, words.shape, words.kind.strides))
    return counts, edges
