"""``bincount`` and ``histogram`` over a partition: the ranks' bins are added up."""

import hashlib
from collections.abc import Callable

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.parts.totals import Host, check_part, combined, delivered
from clcoop.dispatch.parts import Parts, Terms
from clcoop.runtime.memory.pools import Allocator, check_allocator


def summed_bins(
    parts: Parts,
    action: str,
    count: Callable[[], tuple[cla.Array, Terms]],
    queue: cl.CommandQueue,
    allocator: Allocator | None,
) -> cla.Array:
    """`count` gives this rank's. Those that another rank has beyond them are empty here."""

    def own() -> tuple[Host, Terms]:
        check_allocator(allocator)
        bins, terms = count()
        return bins.get(), {**terms, "the result's dtype": bins.dtype}

    total = parts._merged(action, parts._agreed(action, own), _sum)
    return delivered(parts, total, queue, allocator)


def common_edges(parts: Parts, own_range: Callable[[], tuple[Host, int]]) -> Host:
    """`own_range` gives this rank's least and greatest item, if it has any, and the bins."""

    def own() -> tuple[tuple[Host, int], Terms]:
        extremes, bins = own_range()
        return (extremes, bins), {"the dtype of x": extremes.dtype, "bins": bins}

    extremes, bins = parts._agreed(action := "histogram without a range", own)
    return parts._merged(
        action, extremes, lambda each: np.histogram_bin_edges(np.concatenate(each), bins)
    )


def summed_histogram(
    parts: Parts,
    x: object,
    has_weights: bool,
    own_histogram: Callable[[], tuple[cla.Array, cla.Array]],
    queue: cl.CommandQueue,
    allocator: Allocator | None,
) -> tuple[cla.Array, cla.Array]:
    own: list[cla.Array] = []

    def count() -> tuple[cla.Array, Terms]:
        check_part(parts, x)
        own[:] = counts, edges = own_histogram()
        digest = hashlib.sha256(edges.get().tobytes()).digest()
        return counts, {"the bins' edges": digest, "whether there are weights": has_weights}

    return summed_bins(parts, "histogram", count, queue, allocator), own[1]


def _sum(all_bins: list[Host]) -> Host:
    table = np.zeros((len(all_bins), max(map(len, all_bins))), all_bins[0].dtype)
    for row, bins in zip(table, all_bins, strict=True):
        row[: len(bins)] = bins
    return combined("add", table, 0)
