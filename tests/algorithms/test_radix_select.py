"""top_k and quantile."""

import numpy as np
import pytest
from helpers import as_list, many, random_bits, random_items, same, same_bits, stable_order, upload

import clcoop


def check_top(x, on_device, k, axis=-1, largest=True):
    order = np.take(stable_order(x, largest, axis), range(k), axis).astype(np.int64)
    items, indices = clcoop.top_k(on_device, k, axis=axis, largest=largest)
    same(indices, order)
    same_bits(items, np.take_along_axis(x, order, axis))


def check_quantile(x, on_device, q, axis=None):
    with np.errstate(all="ignore"):
        same(clcoop.quantile(on_device, q, axis=axis), np.asarray(np.quantile(x, q, axis=axis)))


def long_size(queue):
    """Of a row that is selected from, and not sorted."""
    return max(many(queue), 25_001)


@pytest.mark.parametrize("largest", [True, False])
def test_top_k_of_a_long_row(queue, largest):
    size = long_size(queue)
    cases = [random_bits(size, np.float32), random_items(size, np.float32, -1, 2)]
    cases += [np.arange(size, dtype=np.float32), np.zeros(size, np.float32)]
    for x in cases if size == many(queue) else cases[1:2]:
        for k in (0, 1, 257, 20_000, size) if size == many(queue) else (9,):
            check_top(x, upload(queue, x), k, largest=largest)


@pytest.mark.large
@pytest.mark.parametrize("centre", [0, 2, np.inf])
def test_floats_on_both_sides_of_a_digits_edge(queue, centre):
    steps = random_items(many(queue), np.uint32, -2, 3)
    x = (
        np.float32(centre).view(np.uint32) + steps ^ random_bits(len(steps), np.uint32) & 2**31
    ).view("f4")
    for k in range(len(x) // 20, len(x), len(x) // 5):
        for largest in (True, False):
            check_top(x, upload(queue, x), k, largest=largest)


def test_quantile_of_a_long_row(queue):
    size = long_size(queue)
    x = np.random.default_rng(0).standard_normal(size - 1, np.float32)
    check_quantile(x, upload(queue, x), 0.5)
    x[size // 3] = -np.nan
    check_quantile(x, upload(queue, x), 0.1)


@pytest.mark.large
def test_quantiles_between_far_neighbours(queue):
    x = np.tile(np.array([-1e30, 3, 1e-30, np.inf], np.float32), many(queue) // 4)
    for q in (0, 1, 0.25, 0.5, 0.75, 1.0, 1e-9):
        check_quantile(x, upload(queue, x), q)


@pytest.mark.variety
@pytest.mark.large
@pytest.mark.parametrize("dtype", ["i1", "f2", "u8", "f8"])
def test_dtypes(queue, dtype):
    x = random_bits(many(queue), dtype)
    check_top(x, upload(queue, x), 1000)
    x = random_items(len(x), dtype, 0, 100) if x.dtype.kind == "f" else x // 2
    check_quantile(x, upload(queue, x), [0.999, 0.37, 0.5])


@pytest.mark.variety
@pytest.mark.large
def test_along_axes(queue):
    x = random_items(3 * 40_000 * 2, np.float32, 0, 5000).reshape(3, -1, 2)
    for axis in (0, 1):
        check_top(x, upload(queue, x), 2, axis)
    for axis in (1, (0, 2)):
        check_quantile(x, upload(queue, x), 0.3, axis)


@pytest.mark.variety
def test_many_quantiles_of_few_items(queue):
    x = random_items(10, np.float32, 0, 1000)
    check_quantile(x, upload(queue, x), np.linspace(0, 1, 70).reshape(7, 10))
    check_quantile(x[:1], upload(queue, x[:1]), np.float32(0.3))


@pytest.mark.large
def test_lists(queue):
    for size in (4, many(queue) // 2):
        x = random_items(size, np.float32, 0, 1000)
        items = as_list(queue, x, spare=many(queue) // 2)
        check_top(x, items, 4)
        check_quantile(x, items, 0.6)
