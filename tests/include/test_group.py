"""The collectives of group.h, against NumPy."""

import itertools
import math

import numpy as np
import pytest
from helpers import build_file, upload, zeros

AFFINE = np.dtype([("scale", np.uint32), ("shift", np.uint32)])
HISTOGRAM = np.dtype([("bins", np.uint16, 101)])
GROUPS = 3


@pytest.fixture(scope="module")
def program(queue):
    return build_file(queue, "groups.cl")


def launch(kernel, queue, group, *args):
    if math.prod(group) > queue.device.max_work_group_size:
        pytest.skip("the device's groups are smaller")
    kernel(queue, (*group[:-1], GROUPS * group[-1]), group, *args)


def groups(*shapes):
    marked = [pytest.param(s, marks=[pytest.mark.large] * (math.prod(s) > 300)) for s in shapes]
    return pytest.mark.parametrize("group", marked, ids=str)


def compose(first, second):
    return first[0] * second[0] % 2**32, (first[1] * second[0] + second[1]) % 2**32


@groups((1,), (2,), (17,), (32,), (33,), (256,), (257,), (1024,), (2500,), (11, 7), (3, 4, 5))
def test_scan_with_an_operator_that_does_not_commute(queue, program, group):
    size = math.prod(group)
    words = np.random.default_rng(size).integers(0, 2**32, (GROUPS, size, 2), np.uint32)
    items = (words | np.array([1, 0], np.uint32)).view(AFFINE)[..., 0]
    out = zeros(queue, (GROUPS, size, 4), AFFINE)
    launch(program.scan_chain, queue, group, items, out)
    for row, found in zip(items.tolist(), out.get(), strict=True):
        inclusive = list(itertools.accumulate(row, compose))
        assert found[:, 0].tolist() == [(1, 0), *inclusive[:-1]]
        assert found[:, 1].tolist() == inclusive
        assert found[:, 2].tolist() == [inclusive[-1]] * size
        assert found[:, 3].tolist() == list(itertools.accumulate(inclusive, compose))[-1:] * size


@groups((1,), (45,), (9, 15), (1000,))
def test_reduce_of_narrow_and_vector_types(queue, program, group):
    rng, shape = np.random.default_rng(0), (GROUPS, math.prod(group))
    narrow = rng.integers(7, 128, shape, np.int8)
    vectors = rng.integers(-99, 99, (*shape, 4)).astype(np.float32)
    least, sums = upload(queue, narrow), upload(queue, vectors)
    launch(program.reduce, queue, group, least, sums)
    assert (least.get() == narrow.min(axis=1, keepdims=True)).all()
    assert (sums.get() == vectors.sum(axis=1, keepdims=True)).all()


@groups((1,), (37,), (250,))
def test_scan_of_a_large_struct(queue, program, group):
    bins = np.random.default_rng(0).integers(0, 9, (GROUPS, group[0], 101), np.uint16)
    items = upload(queue, bins.reshape(-1).view(HISTOGRAM))
    launch(program.scan_large, queue, group, items)
    np.testing.assert_array_equal(items.get()["bins"].reshape(bins.shape), bins.cumsum(axis=1))


@groups((1,), (31,), (100,), (6, 5, 4), (1024,), (1025,))
@pytest.mark.parametrize(("source", "room"), [(0, 64), (20, 5), (10**6, 0)])
def test_broadcast_rank_and_compact(queue, program, group, source, room):
    size = math.prod(group)
    values = np.random.default_rng(source).integers(0, 2**62, (GROUPS, size))
    out = zeros(queue, (GROUPS, size, 4), np.int64)
    launch(program.share, queue, group, values, source, room, out)
    for row, found in zip(values, out.get(), strict=True):
        keep = row % 3 == 0
        packed = row[keep][:room].tolist()
        assert (found[:, 0] == row[min(source, size - 1)]).all()
        assert (found[:, 1] == keep.cumsum() - keep).all()
        assert (found[:, 2] == keep.sum()).all()
        assert found[:, 3].tolist() == packed + [-2] * (size - len(packed))


@groups((1,), (70,), (5, 5))
def test_only_the_leader_writes(queue, program, group):
    counter, tickets = zeros(queue, 1, np.uint32), zeros(queue, GROUPS, np.uint32)
    out = zeros(queue, (GROUPS, math.prod(group)), np.uint32)
    launch(program.take_tickets, queue, group, counter, tickets, out)
    assert (counter.get()[0], sorted(tickets.get())) == (GROUPS, list(range(GROUPS)))
    assert (out.get() == 2 * tickets.get()[:, None]).all()


@pytest.mark.large
def test_groups_do_not_share_scratch_that_only_a_helper_touches(queue, program):
    """PoCL makes such memory global, unless the helper is inlined."""
    expected = np.random.default_rng(0).integers(0, 2**32, (4000, 64), np.uint32)
    values = upload(queue, expected)
    program.through_helper(queue, values.size, 64, values)
    for _ in range(2):
        once = expected.cumsum(axis=1, dtype=np.uint32)
        expected = once.cumsum(axis=1, dtype=np.uint32) - once
    np.testing.assert_array_equal(values.get(), expected)


@groups((1,), (45,), (128,))
def test_collectives_within_a_wave(queue, program, group):
    words = np.random.default_rng(0).integers(0, 2**32, (GROUPS, *group, 2), np.uint32)
    items = (words | np.array([1, 0], np.uint32)).view(AFFINE)[..., 0]
    places, out = zeros(queue, words.shape, np.uint32), zeros(queue, (*items.shape, 5), AFFINE)
    launch(program.within_waves, queue, group, items, places, out)
    for row, waves, found in zip(items, places.get()[..., 0], out.get(), strict=True):
        for wave in set(waves):
            values = row[waves == wave].tolist()
            inclusive = list(itertools.accumulate(values, compose))
            pairs = zip([(1, 0), *inclusive], inclusive, strict=False)
            expected = [[*pair, inclusive[-1], inclusive[-1], values[-1]] for pair in pairs]
            assert found[waves == wave].tolist() == expected


def test_a_prefetch_changes_nothing(queue, program):
    items = upload(queue, np.arange(500, dtype=np.int32))
    program.prefetching(queue, (500,), None, items)
    assert items.get().tolist() == list(range(1, 501))
