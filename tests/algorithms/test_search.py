"""searchsorted."""

import numpy as np
import pytest
from helpers import as_list, random_bits, random_items, same, upload

import clcoop


@pytest.mark.parametrize("side", ["left", "right"])
def test_every_place(queue, side):
    values = np.array([-np.inf, -1, -0.0, 0, 0.5, 1, 2, 7, np.inf, np.nan, -np.nan], np.float32)
    for size in (0, 1, 2, 3, 64, 1001):
        x = np.sort(np.random.default_rng(size).choice(values[1:], size))
        same(clcoop.searchsorted(upload(queue, x), values, side=side), x.searchsorted(values, side))


@pytest.mark.variety
@pytest.mark.parametrize("values", [3, 2.5, -1, 300, [[1, 256], [-200, 4]], np.float32(4.5), []])
def test_values_of_another_type_are_not_rounded(queue, values):
    x = np.array([0, 2, 3, 3, 4, 5, 255], np.uint8)
    same(clcoop.searchsorted(x, values, queue=queue), np.asarray(x.searchsorted(values)))


@pytest.mark.variety
def test_structs_in_views(queue):
    x = (random_bits(600 * 3, np.uint16) % 4).view("u2, u2, u2")
    ordered = np.sort(x)
    found = clcoop.searchsorted(upload(queue, ordered)[::2], upload(queue, x)[::-3], side="right")
    same(found, ordered[::2].searchsorted(x[::-3], "right"))


def test_lists(queue):
    x, values = np.sort(random_items(90, np.float32)), random_items(40, np.float32, -1, 12)
    found = clcoop.searchsorted(as_list(queue, x), as_list(queue, values))
    assert isinstance(found, clcoop.List)
    same(found, x.searchsorted(values))


@pytest.mark.variety
@pytest.mark.parametrize(
    ("x", "values"),
    [
        (np.array([2**53, 2**53 + 1, 2**63 - 1]), np.array([2.0**53, 0.5, 2.0**63])),
        (np.array([2**53, 2**53 + 1, 2**64 - 1], np.uint64), np.array([2**53 + 1, -1])),
        (np.array([-(2.0**63), 2.0**60, 2.0**64]), np.array([2**60 - 1, 2**64 - 1], np.uint64)),
    ],
)
def test_large_integers_compare_exactly(queue, x, values):
    expected = [sum(item <= value for item in x.tolist()) for value in values.tolist()]
    for count in range(len(values)):
        for given in (values[count:], upload(queue, values[count:])):
            same(clcoop.searchsorted(x, given, side="right"), np.array(expected[count:]))
