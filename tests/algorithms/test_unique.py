"""unique."""

import numpy as np
import pytest
from helpers import as_list, many, random_items, same, upload

import clcoop

ALL = {"return_index": True, "return_inverse": True, "return_counts": True}


def check(x, on_device, **options):
    results = clcoop.unique(on_device, **ALL, **options)
    for result, expected in zip(results, np.unique(x, **ALL, **options), strict=True):
        same(result, expected)


def test_all_results(queue, guarded):
    for size, end in ((0, 1), (1, 1), (many(queue), 1), (many(queue), 999), (many(queue), 2**32)):
        x = random_items(size, np.uint32, 0, end)
        check(x, upload(queue, x))
        same(clcoop.unique(x, queue=queue, allocator=guarded), np.unique(x))


@pytest.mark.variety
def test_nans_are_one(queue):
    x = np.array([0, np.nan, 2, -np.nan, 2, 1, -0.0], np.float32)
    same(clcoop.unique(x, queue=queue), np.array([0, 1, 2, np.nan], np.float32))
    check(x, upload(queue, x))


@pytest.mark.variety
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_rows(queue, axis):
    x = random_items(300 * 3, np.int32, -1, 2).reshape(300, 3)
    x = x.T.copy() if axis == 1 else x
    check(x, upload(queue, x), axis=axis)


def test_a_list(queue):
    for size in (0, 500):
        x = random_items(size, np.uint32, 0, 50)
        check(x, as_list(queue, x, spare=many(queue)))


@pytest.mark.large
@pytest.mark.variety
def test_an_inverse_that_is_scattered_by_windows(queue):
    x = random_items(2**22 + 5, np.uint32, 0, 1000)
    same(clcoop.unique(x, return_inverse=True, queue=queue)[1], x.astype(np.int64))
