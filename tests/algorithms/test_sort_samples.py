"""The sample sort of one short row, which only NVIDIA's policy chooses by itself."""

import dataclasses

import numpy as np
import pytest
from helpers import as_list, is_simulator, random_bits, same, same_bits, stable_order, upload
from pyopencl import cltypes

import clcoop
from clcoop.algorithms.sort.gpu import samples
from clcoop.dispatch.call import SHARED_PLANS
from clcoop.dispatch.segments import Segments
from clcoop.runtime.device import probes
from clcoop.tuning.look_up import keys_of, look_up
from clcoop.tuning.policies import SORT_POLICIES

MOST = 2**15


@pytest.fixture(autouse=True)
def sampled(queue, monkeypatch):
    policy = dataclasses.replace(look_up(SORT_POLICIES, queue.device), sampled_items=MOST)
    monkeypatch.setitem(SORT_POLICIES, keys_of(queue.device)[0], policy)
    monkeypatch.setattr(SHARED_PLANS, "_plans", {})
    if queue.device.local_mem_size <= samples.BUCKET_BYTES:
        monkeypatch.setattr(samples, "BUCKET_BYTES", 2**14)
    if not samples.suits(probes.target_of(queue), Segments(1, None, 1)):
        pytest.skip("the device's groups are too small")


def usual_size(queue):
    return 200 if is_simulator(queue.device) else 9_001


def test_sizes_around_each_number_of_buckets(queue, guarded):
    for size in (1, 2, 64, 65, 129, *(() if is_simulator(queue.device) else (8193, MOST))):
        x = random_bits(size, np.uint32)
        same(clcoop.sort(upload(queue, x), allocator=guarded), np.sort(x))


@pytest.mark.parametrize("dtype", ["u1", "f4", "i8", "u8"])
def test_ties_and_extreme_keys_keep_their_order(queue, dtype):
    size = usual_size(queue)
    ends = [np.nan, -np.inf, 0.0, -0.0] if dtype == "f4" else [np.iinfo(dtype).max, 0]
    few = np.array(ends, dtype)[random_bits(size, np.uint8) % len(ends)]
    for x in (few, np.full(size, few[0]), np.sort(few), random_bits(size, dtype)):
        for descending in (False, True):
            same(
                clcoop.argsort(upload(queue, x), descending=descending), stable_order(x, descending)
            )


def test_a_list_that_is_shorter_than_its_capacity_or_has_failed(queue):
    for length in (0, 1, 70):
        x = random_bits(length, np.uint32)
        same(clcoop.sort(as_list(queue, x, usual_size(queue))), np.sort(x))
    full = clcoop.append(clcoop.List(queue, np.uint32, 2), [3, 2, 1])
    with pytest.raises(clcoop.CapacityError):
        clcoop.sort(full).get()


def test_values_of_sixteen_bytes(queue, guarded):
    size = usual_size(queue)
    keys, rows = random_bits(size, np.uint32) % 50, random_bits(8 * size, np.uint32).reshape(-1, 8)
    order, on_device = stable_order(keys), upload(queue, rows)
    for columns in (slice(0, 4), slice(4, 8), slice(1, 5)):  # the last is not aligned
        _, moved = clcoop.sort_by_key(keys, on_device[:, columns], allocator=guarded)
        same(moved, rows[order, columns])
    vectors = rows.view(cltypes.float4)[:size, 0].copy()
    offsets, grouped = clcoop.group_by(as_list(queue, keys), as_list(queue, vectors), size=50)
    same(offsets, np.searchsorted(keys[order], np.arange(51)))
    same_bits(grouped, vectors[order])


def test_in_place_takes_other_kernels(queue):
    x = random_bits(usual_size(queue), np.uint32)
    same(clcoop.sort(own := upload(queue, x), out=own), np.sort(x))


@pytest.mark.large
def test_keys_that_defeat_the_samples(queue):
    """The samples get the least keys, so that all the others overflow the last bucket."""
    size, numbers = 9_001, np.arange(384)
    first, end = numbers * size // 384, (numbers + 1) * size // 384
    x = (random_bits(size, np.uint32) % 1000 + 1).astype(np.int64)
    x[first + (numbers**2 * 0x9E3779B9 % 2**32 * (end - first) >> 32)] = 0
    same(clcoop.argsort(upload(queue, x)), stable_order(x))
