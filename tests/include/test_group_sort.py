"""The sort and the ranks of group.h, against NumPy."""

import math

import numpy as np
import pytest
from helpers import DIGITS_H, DISORDER, build_file, random_bits, same, same_bits, upload, zeros
from pyopencl import cltypes

from clcoop.selftest.trials import TRIALS

SLOW = [pytest.mark.large, pytest.mark.variety]
FLOATS = np.array([0, -0.0, np.nan, -np.nan, np.inf, -1.5, 2, 1e-40, 1.5], np.float32)


def ranks_are_right(queue, program, group, items):
    digits = random_bits(math.prod(group) * items, np.uint32) & 0xF83
    ranks = upload(queue, digits)
    program.rank_digits(queue, group, group, ranks)
    return (ranks.get() == (digits % 256).argsort(kind="stable").argsort()).all()


@pytest.mark.parametrize(
    ("group", "items"),
    [
        ((37,), 3),
        *(pytest.param(*each, marks=SLOW) for each in (((1,), 5), ((8, 5), 2), ((256,), 8))),
    ],
    ids=str,
)
def test_pairs_and_ranks(queue, group, items):
    program = build_file(queue, "group_sort.cl", SIZE=math.prod(group), ITEMS=items)
    assert ranks_are_right(queue, program, group, items)
    places = math.prod(group) * items
    counts = np.array([0, 1, places // 2, places, places + 9], np.uint32)
    rows = np.random.default_rng(0).choice(FLOATS, (len(counts), places))
    expected = np.tile(np.arange(places, dtype=np.uint16), (len(counts), 1))
    for row, order, count in zip(rows, expected, counts, strict=True):
        order[:count] = row[:count].argsort(kind="stable")
    keys, orders = upload(queue, rows), zeros(queue, rows.shape, np.uint16)
    program.sort_pairs(queue, (len(counts) * group[0], *group[1:]), group, keys, orders, counts)
    same(orders, expected)
    same_bits(keys, np.take_along_axis(rows, expected, 1))


@pytest.mark.variety
def test_signed_numbers_and_a_key_of_ones_own(queue):
    program = build_file(queue, "group_sort.cl", SIZE=48, ITEMS=1, ALL_TYPES=1)
    numbers, points = random_bits(48, np.int64), random_bits((48, 2), np.uint32) % 7
    on_device = upload(queue, numbers), upload(queue, points.view(cltypes.uint2))
    program.sort_both(queue, 48, 48, *on_device)
    same(on_device[0], np.sort(numbers))
    same(on_device[1], points[(~points[:, 1]).argsort(kind="stable")].view(cltypes.uint2))


def test_a_group_of_another_size_sorts_nothing(queue):
    program = build_file(queue, "group_sort.cl", SIZE=37, ITEMS=3)
    rows = np.arange(111, 0, -1, dtype=np.float32)
    keys, counts = upload(queue, rows), np.array([111], np.uint32)
    program.sort_pairs(queue, 16, 16, keys, zeros(queue, 111, np.uint16), counts)
    same(keys, rows)


@pytest.mark.parametrize("is_checked", [True, False])
def test_planted_disorder_is_found_and_repaired(queue, change_kernels, is_checked):
    for change in DISORDER:
        change_kernels(*change)
    if not is_checked:
        change_kernels(
            DIGITS_H, "is_stable = COOP__TYPED(__is_stable)(ranking)", "is_stable = true"
        )
    program = build_file(queue, "group_sort.cl", SIZE=37, ITEMS=3)
    assert ranks_are_right(queue, program, (37,), 3) == is_checked


@pytest.mark.large
def test_a_program_with_one_sort(queue):
    """There PoCL puts the address of the scratch into any function that is not inlined."""
    TRIALS["group"](queue)
