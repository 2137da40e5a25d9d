import numpy as np
import pytest
from helpers import ordered, repeated_ids, upload, zeros

import clcoop


@pytest.mark.parametrize("way", ["push", "reserve", "stage", "mixed"])
@pytest.mark.parametrize("capacity", [0, 70, 1000])
def test_lists_grow_and_keep_their_items(queue, lists, new_list, way, capacity):
    out, expected = new_list(capacity), []
    for seed in range(3):
        counts = np.random.default_rng(seed).integers(0, 3, 64, np.int32)
        earlier = out.get()
        clcoop.collect(getattr(lists, way), queue, (64,), (64,), counts, out)
        expected += repeated_ids(counts)
        assert ordered(out) == sorted(expected)
        np.testing.assert_array_equal(out.get()[: len(earlier)], earlier)
    assert out.capacity == 1000 if capacity == 1000 else len(expected) <= out.capacity < 1000


def test_a_list_that_fitted_gets_no_duplicates(queue, lists, new_list):
    even, odd = new_list(500), new_list(1)
    clcoop.collect(lists.split, queue, 100, 10, even, odd)
    assert (ordered(even), even.capacity) == (list(range(0, 100, 2)), 500)
    assert ordered(odd) == repeated_ids([0, 2] * 50)


def test_pops_are_undone_too(queue, lists, new_list):
    source, target = new_list(50), new_list(3)
    lists.push(queue, 50, 1, np.ones(50, np.int32), source)
    clcoop.collect(lists.move, queue, 16, 4, source, 2, target)
    assert (len(source), len(target)) == (18, 32)
    assert sorted(ordered(source) + ordered(target)) == list(range(50))


def test_a_list_that_is_read_and_grown(queue, lists, new_list):
    items = new_list(4)
    lists.push(queue, 4, 1, np.ones(4, np.int32), items)
    clcoop.collect(lists.add_one, queue, 16, 4, items, items)
    assert ordered(items) == [0, 1, 1, 2, 2, 3, 3, 4]


def test_an_earlier_overflow_is_not_papered_over(queue, lists, new_list):
    lost, out = new_list(2), new_list(100)
    lists.push(queue, 5, 1, np.ones(5, np.int32), lost)
    with pytest.raises(clcoop.CapacityError) as caught:
        clcoop.collect(lists.push, queue, 5, 1, np.ones(5, np.int32), lost)
    assert caught.value.needed == 5
    with pytest.raises(clcoop.CapacityError):
        clcoop.collect(lists.add_one, queue, 4, 4, lost, out)


def test_an_earlier_misuse_is_not_undone(queue, lists, new_list):
    even, odd = new_list(1), new_list(1)
    lists.get(queue, 1, 1, odd, 0, zeros(queue, 1))
    with pytest.raises(clcoop.DeviceError, match="index outside"):
        clcoop.collect(lists.split, queue, 10, 10, even, odd)


def test_a_kernel_that_pushes_less_when_repeated_is_caught(queue, lists, new_list):
    with pytest.raises(clcoop.DeviceError, match="not safe to repeat"):
        clcoop.collect(lists.claim, queue, 8, 8, zeros(queue, 8), new_list(4))


def test_a_misuse_is_raised(queue, lists, new_list):
    with pytest.raises(clcoop.DeviceError, match="coop_reserve with a negative"):
        clcoop.collect(lists.reserve_only, queue, 1, 1, -1, new_list(4))


def test_a_demand_that_no_list_can_hold_leaves_the_list_alone(queue, lists, new_list):
    out = new_list(4)
    lists.push(queue, 3, 1, np.ones(3, np.int32), out)
    with pytest.raises(clcoop.CapacityError, match="part of the input") as caught:
        clcoop.collect(lists.reserve_only, queue, 256, 1, 2**32 - 1, out)
    assert caught.value.needed == 3 + 256 * (2**32 - 1)
    assert (ordered(out), out.capacity) == ([0, 1, 2], 4)


def test_a_kernel_that_never_settles_is_given_up(queue, lists, new_list):
    out = new_list(1)
    with pytest.raises(clcoop.CapacityError, match="safe to repeat"):
        clcoop.collect(lists.greedy, queue, 1, 1, upload(queue, np.ones(1, np.int32)), out)
    assert len(out) == 0


def test_a_plain_launch_runs_once(queue, lists, new_list):
    demand = upload(queue, np.ones(1, np.int32))
    lists.greedy(queue, 1, 1, demand, new_list(1))
    assert demand.get()[0] == 3


def test_only_checked_kernels_are_accepted(queue):
    with pytest.raises(TypeError, match=r"clcoop\.build"):
        clcoop.collect(print, queue, 1, 1)
