"""Adding to lists, in every way, against NumPy."""

import copy

import numpy as np
import pyopencl as cl
import pytest
from helpers import ordered, repeated_ids, upload, zeros

import clcoop

every_way = pytest.mark.parametrize("way", ["push", "reserve", "stage", "mixed"])


def random_counts(rng, groups, group_size):
    """Pushes for each work-item: spread evenly, rare, or all from one group or one work-item."""
    counts = np.zeros((groups, group_size), np.int32)
    match rng.integers(4):
        case 0:
            counts[:] = rng.integers(0, 4, counts.shape)
        case 1:
            counts[:] = rng.random(counts.shape) < 0.02
        case 2:
            counts[rng.integers(groups)] = rng.integers(0, 20, group_size)
        case 3:
            counts[rng.integers(groups), rng.integers(group_size)] = rng.integers(500)
    return counts.ravel()


@pytest.mark.parametrize("seed", range(12))
def test_random_launches_add_up_and_overflow_exactly_past_capacity(queue, lists, new_list, seed):
    rng = np.random.default_rng(seed)
    launches = []
    for _ in range(rng.integers(1, 4)):
        group_size = int(rng.choice([1, 7, 64]))
        kernel = getattr(lists, rng.choice(["push", "reserve", "stage", "mixed"]))
        launches.append((kernel, group_size, random_counts(rng, rng.integers(1, 20), group_size)))
    expected = sorted(item for _, _, counts in launches for item in repeated_ids(counts))
    total = len(expected)

    for capacity in {0, total // 3, max(total - 1, 0), total, 2 * total + 5}:
        out = new_list(capacity)
        for kernel, group_size, counts in launches:
            kernel(queue, counts.shape, (group_size,), counts, out)
        if capacity >= total:
            assert ordered(out) == expected
        else:
            with pytest.raises(clcoop.CapacityError) as caught:
                out.get()
            assert caught.value.needed == total


@every_way
@pytest.mark.parametrize(
    ("global_size", "local_size"),
    [((211,), None), ((66, 6), (33, 3)), ((4, 6, 10), (2, 3, 5)), ((512,), (256,))],
)
def test_any_shape_of_launch(queue, lists, new_list, way, global_size, local_size):
    counts = np.random.default_rng(1).integers(0, 3, np.prod(global_size), np.int32)
    out = new_list(counts.sum())
    getattr(lists, way)(queue, global_size, local_size, counts, out)
    assert ordered(out) == repeated_ids(counts)


@pytest.mark.large
@every_way
@pytest.mark.parametrize("group_size", [64, 1024])
def test_millions_of_pushes(queue, lists, new_list, way, group_size):
    if group_size > queue.device.max_work_group_size:
        pytest.skip("the device's groups are smaller")
    counts = np.random.default_rng(2).integers(0, 3, 2**21, np.int32)
    out = new_list(2 * counts.sum())
    for _ in range(2):
        getattr(lists, way)(queue, counts.shape, (group_size,), counts, out)
    np.testing.assert_array_equal(np.bincount(out.get(), minlength=counts.size), 2 * counts)


@every_way
def test_every_read_raises_after_overflow_until_clear(queue, lists, new_list, way):
    out, kernel = new_list(10), getattr(lists, way)
    kernel(queue, 64, 64, np.ones(64, np.int32), out)
    kernel(queue, 1, 1, np.zeros(1, np.int32), out)
    for read in (len, clcoop.List.get, clcoop.List.array, clcoop.List.check):
        with pytest.raises(clcoop.CapacityError, match=r"64 items .* capacity 10\b.*collect"):
            read(out)
    out.clear()
    assert len(out) == 0
    kernel(queue, 1, 1, np.array([10], np.int32), out)
    assert ordered(out) == [0] * 10


def test_list_for_no_items(queue, lists, new_list):
    out = new_list(0)
    assert (len(out), out.get().shape, out.array().shape) == (0, (0,), (0,))
    lists.push(queue, 1, None, np.ones(1, np.int32), out)
    with pytest.raises(clcoop.CapacityError) as caught:
        len(out)
    assert caught.value.needed == 1


def test_any_run_of_clears_and_launches(queue, lists, new_list):
    rng, out, length = np.random.default_rng(3), new_list(400), 0
    reader = new_list(400)
    for action in rng.integers(3, size=40):
        if action == 0:
            out.clear()
            length = 0
        elif action == 1:
            lists.push(queue, 7, 1, np.ones(7, np.int32), out)
            length += 7
        else:
            reader.clear()
            lists.add_one(queue, 4, 1, out, reader)
            assert len(reader) == length
    assert len(out) == length


def test_earlier_items_keep_their_places(queue, lists, new_list):
    out = new_list(200)
    lists.push(queue, 64, 1, np.ones(64, np.int32), out)
    earlier = out.get()
    lists.mixed(queue, 64, 64, np.full(64, 2, np.int32), out)
    np.testing.assert_array_equal(out.get()[:64], earlier)


def test_several_lists_and_helpers(queue, lists, new_list):
    even, odd = new_list(50), new_list(99)
    lists.split(queue, 100, 10, even, odd)
    assert ordered(even) == list(range(0, 100, 2))  # whole, though its neighbour overflowed
    with pytest.raises(clcoop.CapacityError):
        odd.check()
    even.clear()
    lists.split(queue, 100, 10, even, odd)
    assert len(even) == 50


def test_one_list_passed_twice(queue, lists, new_list):
    both = new_list(150)
    lists.split(queue, 100, 10, both, both)
    assert ordered(both) == repeated_ids([1, 2] * 50)


@pytest.mark.parametrize("capacity", [0, 100, 256])
def test_values_are_evaluated_once_even_when_full(queue, lists, new_list, capacity):
    evaluations = zeros(queue, 64)
    lists.count_evaluations(queue, 64, 8, evaluations, new_list(capacity))
    assert evaluations.get().tolist() == [24] * 64


def test_reserved_slots_stay_together_and_in_place(queue, lists, new_list):
    out, firsts = new_list(405), zeros(queue, 100, np.uint64)
    lists.push(queue, 5, None, np.ones(5, np.int32), out)
    lists.reserve_runs(queue, 100, 10, firsts, out)
    runs = out.get()[firsts.get().astype(int)[:, None] + np.arange(3)]
    np.testing.assert_array_equal(runs.ravel(), np.arange(300))


def test_array_is_a_view_that_kernels_accept(queue, lists, new_list):
    counts, out = new_list(10), new_list(6)
    lists.push(queue, 3, None, np.array([0, 0, 3], np.int32), counts)
    lists.push(queue, 3, None, counts.array(), out)
    assert out.array().dtype == np.int32
    assert sorted(out.array().get()) == [0, 0, 1, 1, 2, 2]


def test_extend_appends_in_order(queue, lists, new_list):
    out, numbers = new_list(12), np.arange(10, dtype=np.int32)
    out.extend([7, 8.0])
    lists.push(queue, 1, 1, np.ones(1, np.int32), out)
    for items in (numbers[::-4], upload(queue, numbers)[7:], [], out.array()[:2]):
        out.extend(items)
    assert np.asarray(out).tolist() == [7, 8, 0, 9, 5, 1, 7, 8, 9, 7, 8]
    with pytest.raises(clcoop.CapacityError) as caught:
        out.extend([1, 2])
    assert (caught.value.needed, len(out)) == (13, 11)
    for items, error in [
        (np.zeros(1), TypeError),
        ([1.5], ValueError),
        ([2**31], ValueError),
        ([[1]], ValueError),
        (upload(queue, numbers)[::2], ValueError),
    ]:
        with pytest.raises(error, match="items"):
            out.extend(items)


def test_empty_launch_does_nothing(queue, lists, new_list):
    out = new_list(1)
    lists.push(queue, (0,), None, upload(queue, np.empty(0, np.int32)), out).wait()
    assert len(out) == 0


@pytest.mark.host
@pytest.mark.parametrize(
    ("dtype", "capacity", "error", "text"),
    [
        (np.int32, -1, ValueError, "capacity must be from 0"),
        (np.int32, 2**62, ValueError, "capacity must be from 0"),
        (np.int32, 10.0, TypeError, "capacity must be an integer"),
        (object, 1, TypeError, "cannot hold"),
        (None, 1, TypeError, "cannot hold"),
        (">i4", 1, TypeError, "cannot hold"),
        ("U3", 1, TypeError, "cannot hold"),
        ((np.int32, 3), 1, TypeError, "cannot hold"),
        ([("a", object)], 1, TypeError, "cannot hold"),
    ],
)
def test_bad_lists_are_refused(queue, dtype, capacity, error, text):
    with pytest.raises(error, match=text):
        clcoop.List(queue, dtype, capacity)


@pytest.mark.host
def test_list_needs_its_own_context_and_cannot_be_copied(queue):
    out, context = clcoop.List(queue, np.int32, 1), cl.Context([queue.device])
    with pytest.raises(TypeError, match="CommandQueue"):
        clcoop.List(context, np.int32, 1)
    with pytest.raises(ValueError, match="another OpenCL context"):
        out.get(queue=cl.CommandQueue(context))
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(out)
