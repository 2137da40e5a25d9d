"""``bincount`` and ``group_by``."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.keyed import operands
from clcoop.algorithms.keyed.bins import Filling, fill_bins
from clcoop.algorithms.keyed.groups import find_groups, group_values
from clcoop.algorithms.keyed.job import KeyList
from clcoop.algorithms.keyed.operands import Keys, given_keys, given_size
from clcoop.algorithms.parts.bins import summed_bins
from clcoop.algorithms.parts.totals import check_part
from clcoop.algorithms.sort.keys import INDEX
from clcoop.algorithms.sort.ordering import read_values, value_labels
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
    """Count how often each non-negative integer occurs, as `np.bincount` does.

    If it is given a `size` and no `partition`, it does not wait.

    Args:
        x: The keys: a 1D array, a `List` or a sequence of integers of any width.
        weights: A real number for each key. Each bin then holds the sum of its weights.
        minlength: The least number of bins.
        size: The number of bins, up to 2^31. Without it, the call first waits for the greatest key,
            and makes one bin more than that, or `minlength` bins.
        partition: A `Partition`, to count over MPI. Every rank makes the call with its own part,
            waits, and gets the bins of all parts.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        A device array of int64 counts, or of float64 sums with `weights`. On a device without
        float64, the sums are float32.

    Raises:
        TypeError: The keys are not integers, or the weights are not real numbers.
        ValueError: `x` is not 1D, `weights` has another length, or `size` is out of range or less
            than `minlength`.
        DeviceError: A key is negative or not below `size`. This is deferred: reading the result
            raises it, with the index of the first such key.

    Example:
        >>> clcoop.bincount(np.int32([2, 0, 2]), size=4).get().tolist()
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
    *values: ArrayInput | List,
    size: int,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> tuple[Any, ...]:
    """Group indices or values by their integer keys, with CSR offsets, without waiting.

    It gives what a counting sort would. It can build cell lists for particles, or turn the row
    indices of a COO matrix into CSR form.

    Args:
        keys: A 1D array, a `List` or a sequence of integers, from 0 to `size - 1`.
        *values: Arrays or lists with an item or a row for each key, as for `sort_by_key`.
        size: The number of groups, up to 2^31.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        `offsets` and `order`, both int64. The indices of key `k` are
        `order[offsets[k]:offsets[k + 1]]`, in ascending order. Both are device arrays, except that
        `order` is a `List` if `keys` is one. With `values`, each of them comes in that order, in
        place of `order` itself.

    Raises:
        TypeError: The keys are not integers.
        ValueError: `keys` is not 1D, `size` is out of range, or `values` have too few rows.
        DeviceError: A key is negative or not below `size`. This is deferred: reading a result
            raises it, with the index of the first such key. So is a `List` of another length.

    Example:
        >>> offsets, order = clcoop.group_by(np.int32([2, 0, 2]), size=3)
        >>> offsets.get().tolist(), order.get().tolist()
        ([0, 1, 1, 3], [1, 0, 2])
        >>> offsets, masses = clcoop.group_by([2, 0, 2], np.float32([5, 6, 7]), size=3)
        >>> masses.get().tolist()
        [6.0, 5.0, 7.0]
    """
    options, given = (given_size("size", size),), (given_keys("keys", keys), *values)
    results: tuple[Any, ...] = call(
        _plan_groups, options, value_labels(len(values)), given, queue, allocator, wait_for
    )
    return results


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


def _plan_groups(
    plan: Plan, size: int, given: Argument, *all_given: Argument
) -> tuple[Operand, ...]:
    x = operands.integer_keys(given, "keys", 1)
    offsets = plan.new_array((size + 1,), INDEX)
    if not all_given:
        keys, order = operands.key_list(plan, x, size), new_like(plan, x, INDEX)
        find_groups(plan, keys, offsets, order)
        return offsets, order
    columns, most = read_values(plan, x, all_given)
    outs = [new_like(plan, x, each.dtype, each.shape[1:]) for each in columns]
    keys = KeyList(x, x.length, most, size, plan.faults())
    group_values(plan, keys, offsets, list(zip(columns, outs, strict=True)))
    return offsets, *outs
