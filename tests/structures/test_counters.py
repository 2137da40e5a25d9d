"""Counts past 32 and 64 bits. Where reaching one would take hours, it is planted in the state."""

from ctypes import sizeof

import numpy as np
import pyopencl as cl
import pytest
from helpers import zeros

import clcoop
from clcoop.runtime.device import probes
from clcoop.runtime.launch.layouts import LAYOUT

APPENDED, POPS = LAYOUT.list_state.appended.offset, LAYOUT.list_state.pops.offset
FIRST_STRIPE = sizeof(LAYOUT.list_state)


def plant(items, offset, count):
    items.queue.finish()
    cl.enqueue_copy(
        items.queue, items._storage.state, np.array([count], np.uint64), dst_offset=offset
    )


def needed(items):
    with pytest.raises(clcoop.CapacityError) as caught:
        items.check()
    return caught.value.needed


def test_reserves_that_sum_to_a_multiple_of_2_to_the_32(queue, lists, new_list):
    out = new_list(10)
    lists.reserve_only(queue, 8, 1, 2**30, out)
    assert needed(out) == 2**33
    lists.push(queue, 1, 1, np.array([5], np.int32), out)
    assert needed(out) == 2**33 + 5


@pytest.mark.parametrize("count", [-1, 2**32, -(2**32)])
def test_a_count_out_of_range_is_reported(queue, lists, new_list, count):
    out = new_list(10)
    lists.reserve_only(queue, 1, 1, count, out)
    with pytest.raises(clcoop.DeviceError, match="coop_reserve"):
        out.check()


def test_a_stripe_counts_past_32_bits(queue, lists, new_list):
    out = new_list(10)
    plant(out, FIRST_STRIPE, 2**32 - 3)
    plant(out, APPENDED, 5)  # two stripes hold five each, so five pushes had spilled
    lists.push(queue, 2, 1, np.array([20, 1], np.int32), out)
    assert needed(out) == 2**32 - 3 + 21


def test_a_count_past_64_bits_is_reported(queue, lists, new_list):
    out = new_list(10)
    plant(out, APPENDED, 2**64 - 2)
    lists.reserve_only(queue, 1, 1, 3, out)
    with pytest.raises(clcoop.DeviceError, match="ran out of bits"):
        out.check()


def test_pops_past_32_bits_never_repeat_items_silently(queue, lists, new_list):
    source, target = new_list(4), new_list(100)
    lists.push(queue, 4, 1, np.ones(4, np.int32), source)
    plant(source, POPS, 2**32 - 2)
    lists.move(queue, 8, 1, source, 1, target)
    if probes.path_of(queue.device).has_atomic64:
        assert (len(source), len(target)) == (0, 0)
    else:
        for items in (source, target):
            with pytest.raises(clcoop.DeviceError):
                items.check()


@pytest.mark.large
def test_a_list_of_over_2_to_the_32_items(queue):
    total = 2**32 + 2**20
    if not probes.path_of(queue.device).has_atomic64:
        with pytest.raises(ValueError, match="capacity must be from 0 to"):
            clcoop.List(queue, np.uint8, 2**32)
        return
    if queue.device.max_mem_alloc_size < total:
        pytest.skip("the device's buffers are smaller")
    program = clcoop.build(
        queue,
        """#include <clcoop/list.h>
        kernel void skip(COOP_LIST(uchar, out)) { coop_reserve(out, 1u << 31); }
        kernel void push(COOP_LIST(uchar, out)) { coop_push(out, 1 + get_global_id(0) % 2); }
        kernel void sum_tail(COOP_LIST(const uchar, in), global int *sum) {
            for (ulong at = 1ul << 32; at < coop_list_size(in); at++) *sum += coop_list_get(in, at);
        }""",
    )
    out, result = clcoop.List(queue, np.uint8, total), zeros(queue, 1)
    program.skip(queue, 2, 1, out)
    program.push(queue, 2**20, 64, out)
    program.sum_tail(queue, 1, 1, out, result)
    assert (len(out), result.get()[0]) == (total, 3 * 2**19)
