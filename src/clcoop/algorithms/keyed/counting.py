"""``bincount`` and ``group_by``."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.keyed import operands
from clcoop.algorithms.keyed.bins import Filling, fill_bins
from clcoop.algorithms.keyed.groups import find_groups
from clcoop.algorithms.keyed.operands import Keys, given_keys, given_size
from clcoop.algorithms.parts.bins import summed_bins
from clcoop.algorithms.parts.totals import check_part
from clcoop.algorithms.sort.keys import INDEX
from clcoop.dispatch.call import call
from clcoop.dispatch.lengths import new_like
from clcoop.dispatch.operands import ArrayInput, Operand
from clcoop.dispatch.parts import Parts, Terms, checked_partition
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.runtime import dtypes
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List


def bincount(
    x: Keys,
    weights: ArrayInput | List | None = None,
    *,
    minlength: int = 0,
    size: int | None = None,
    partition: Parts | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> cla.Array:
    """How often each integer from 0 on occurs in the 1D `x`, as by ``np.bincount``.

    With `weights`, which has one for each item, it sums those instead. The result has `size` bins.
    Without that it waits for the greatest item, and has one more, or `minlength`.
    With a `partition`, all its ranks make the call and wait, and each gets the bins of all items.

    Returns an Array of int64, or with weights of float64; on a device without that, of float32.
    Raises TypeError or ValueError for bad arguments. An item that has no bin raises DeviceError,
    with its index, when the result is read.

    >>> clcoop.bincount(np.array([2, 0, 2]), size=4).get().tolist()
    [1, 0, 2, 0]
    """
    if partition is not None:
        own_queue = checked_partition(partition)._queue_for(queue, x, weights)

        def count() -> tuple[cla.Array, Terms]:
            check_part(partition, x)
            options: dict[str, Any] = {"minlength": minlength, "size": size}
            return bincount(x, weights, **options, queue=own_queue, wait_for=wait_for), options

        return summed_bins(partition, "bincount", count, own_queue, allocator)
    x, fewest = given_keys("x", x), given_size("minlength", minlength)
    if size is None:
        size = max(operands.found_size("x", x, queue, wait_for := list(wait_for or ())), fewest)
    elif (size := given_size("size", size)) < fewest:
        raise ValueError(f"size is {size}, which is less than minlength, {fewest}")
    given = x, operands.given_values(weights)
    counts: cla.Array = call(
        _plan_counts, (size,), ("x", "weights"), given, queue, allocator, wait_for
    )
    return counts


def group_by(
    keys: Keys,
    *,
    size: int,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> tuple[cla.Array, cla.Array | List]:
    """Group the indices of the 1D `keys`, which are integers from 0 below `size`, without waiting.

    Returns `offsets` and `order`, as int64. The indices of key ``k`` are
    ``order[offsets[k]:offsets[k + 1]]``, and they rise. `order` is a List if `keys` is one. Its
    errors are those of `bincount`.

    >>> offsets, order = clcoop.group_by(np.array([2, 0, 2]), size=3)
    >>> offsets.get().tolist(), order.get().tolist()
    ([0, 1, 1, 3], [1, 0, 2])
    """
    options, given = (given_size("size", size),), (given_keys("keys", keys),)
    offsets, order = call(_plan_groups, options, ("keys",), given, queue, allocator, wait_for)
    return offsets, order


def _plan_counts(plan: Plan, size: int, given: Argument, given_weights: Argument) -> Operand:
    x, weights = (
        operands.integer_keys(given, "x", 1),
        as_operand(given_weights) if given_weights else None,
    )
    keys = operands.key_list(plan, x, size, weights)
    if not weights:
        fill_bins(plan, Filling(keys), counts := plan.new_array((size,), INDEX))
        return counts
    if weights.dtype.kind not in "biuf":
        raise TypeError(f"weights must be real numbers, not {dtypes.describe(weights.dtype)}")
    sums = plan.new_array((size,), np.dtype("f8" if plan.target.has_double else "f4"))
    operands.sum_weights(plan, keys, weights, sums)
    return sums


def _plan_groups(plan: Plan, size: int, given: Argument) -> tuple[Operand, Operand]:
    x = operands.integer_keys(given, "keys", 1)
    keys = operands.key_list(plan, x, size)
    offsets, order = plan.new_array((size + 1,), INDEX), new_like(plan, x, INDEX)
    find_groups(plan, keys, offsets, order)
    return offsets, order
