"""scan and reduce on numbers."""

import numpy as np
import pyopencl.array as cla
import pytest
from helpers import COMPOSE, affine_maps, composed, many, random_items, same, sizes, upload, zeros

import clcoop


def test_sums_of_every_size(queue, guarded):
    for size in sizes(queue):
        x = random_items(size, low=-(2**31), high=2**31)
        same(clcoop.scan(upload(queue, x), allocator=guarded), x.cumsum())
        same(clcoop.reduce(upload(queue, x), allocator=guarded), x.sum())


def test_an_operator_that_does_not_commute(queue, guarded):
    for size in sizes(queue)[1:]:
        maps = affine_maps(size)
        expected = composed(maps)
        same(clcoop.scan(upload(queue, maps), COMPOSE, allocator=guarded), expected)
        assert clcoop.reduce(upload(queue, maps), COMPOSE).get() == expected[-1]
    assert clcoop.reduce(affine_maps(0), COMPOSE, queue=queue).get().tolist() == (1, 0)


def test_exclusive_in_place(queue):
    x = upload(queue, np.array([2, 7, 1, 8], np.int32))
    assert clcoop.scan(x, exclusive=True, out=x) is x
    assert x.get().tolist() == [0, 2, 9, 10]
    items = np.resize(np.array([2, 7, 1, 8], np.int32), many(queue))
    x = upload(queue, items)
    same(clcoop.scan(x, exclusive=True, out=x), items.cumsum(dtype=np.int32) - items)


def test_exclusive_starts_with_the_identity(queue):
    maps = affine_maps(many(queue))
    result = clcoop.scan(upload(queue, maps), COMPOSE, exclusive=True).get()
    assert result[0].tolist() == (1, 0)
    assert np.array_equal(result[1:], composed(maps)[:-1])


@pytest.mark.large
def test_more_tiles_than_spans_or_a_window_has(queue):
    x = random_items(2**24 + 2**15 + 3, high=2**31)
    same(clcoop.scan(upload(queue, x)), x.cumsum())
    same(clcoop.reduce(upload(queue, x)), x.sum())
    maps = affine_maps(2**21 + 1)
    same(clcoop.scan(upload(queue, maps), COMPOSE), composed(maps))


@pytest.mark.variety
@pytest.mark.parametrize(
    ("dtype", "op"),
    [
        *zip(
            ("?", "i1", "u1", "i2", "u2", "u4", "i8", "u8", "f4", "f8"), ["add"] * 10, strict=True
        ),
        *[("?", "mul"), ("i2", "mul"), ("u8", "mul"), ("?", "min"), ("i1", "min")],
        *[("u8", "min"), ("f4", "min"), ("u2", "max"), ("i8", "max"), ("f8", "max")],
    ],
)
def test_types_follow_numpy(queue, dtype, op):
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        x = np.random.default_rng(0).integers(limits.min, limits.max, many(queue), dtype) | 1
    else:
        x = random_items(many(queue), dtype, -9, 9)
    ufunc = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}[op]
    same(clcoop.scan(upload(queue, x), op), ufunc.accumulate(x))
    same(clcoop.reduce(upload(queue, x), op), ufunc.reduce(x))


@pytest.mark.variety
@pytest.mark.parametrize(
    ("given", "dtype"), [("u1", "u1"), ("i8", "i2"), ("f4", "i4"), ("i4", "?"), ("i2", "c8")]
)
def test_items_become_dtype_first(queue, given, dtype):
    x = (random_items(many(queue), high=150) * 1.5 * (np.arange(many(queue)) > 99)).astype(given)
    x //= 8 if dtype == "c8" else 1
    same(clcoop.scan(upload(queue, x), dtype=dtype), x.cumsum(dtype=dtype))


@pytest.mark.variety
def test_narrow_types_do_not_wrap(queue):
    x = upload(queue, np.ones(300, bool))
    assert clcoop.reduce(x).get() == clcoop.scan(x).get()[-1] == 300
    odd_bools = upload(queue, np.full(300, 7, np.uint8).view(bool))
    assert clcoop.reduce(odd_bools).get() == 300


@pytest.mark.variety
@pytest.mark.large
def test_a_wider_accumulator(queue):
    x = upload(queue, np.arange(65536, dtype=np.float32))
    assert clcoop.scan(x, dtype=np.float64).get()[-1] == 2_147_450_880
    assert clcoop.scan(x, out=cla.empty(queue, x.shape, np.float64)).get()[-1] == 2_147_450_880


@pytest.mark.variety
def test_halves_are_summed_as_floats(queue):
    x = random_items(many(queue), np.float16, -2, 3) + np.float16(0.125)
    same(clcoop.scan(upload(queue, x)), x.cumsum(dtype=np.float32).astype(np.float16))
    same(clcoop.reduce(upload(queue, -abs(x)), "max"), np.float16(-0.125))
    same(clcoop.reduce(np.full(1000, 1e-8, np.float32), dtype=np.float16), np.float16(0))


@pytest.mark.variety
def test_products_do_not_overflow_on_the_way(queue):
    x = np.resize(np.array([8, 0.125], np.float32), many(queue))
    same(clcoop.scan(upload(queue, x), "mul"), x.cumprod())
    same(clcoop.reduce(upload(queue, x), "mul"), np.float32(8))


@pytest.mark.variety
def test_complex_products(queue):
    x = (1j ** random_items(many(queue), high=4)).round().astype(np.complex64)
    same(clcoop.scan(upload(queue, x), "mul"), x.cumprod())


def test_min_does_not_start_from_zero(queue):
    assert clcoop.reduce(upload(queue, np.full(1000, 7, np.int32)), "min").get() == 7
    assert clcoop.reduce(upload(queue, np.arange(100, 0, -1, dtype=np.int32)), "min").get() == 1


@pytest.mark.parametrize("op", ["min", pytest.param("max", marks=pytest.mark.variety)])
def test_nan_spreads(queue, op):
    assert np.isnan(clcoop.reduce(upload(queue, np.full(99, np.nan, np.float32)), op).get())
    for place in (0, 17, many(queue) // 2, -1):
        x = random_items(many(queue), np.float32)
        x[place] = np.nan
        assert np.isnan(clcoop.reduce(upload(queue, x), op).get())
        same(clcoop.scan(upload(queue, x), op), getattr(np, f"{op}imum").accumulate(x))


@pytest.mark.large
def test_floats_repeat_and_stay_accurate(queue):
    items = np.random.default_rng(0).random(2**23 + 5, np.float32)
    x = upload(queue, items)
    totals, total = clcoop.scan(x).get(), clcoop.reduce(x).get()
    np.testing.assert_allclose(totals, items.cumsum(dtype=np.float64), rtol=1e-5)
    np.testing.assert_allclose(total, items.sum(dtype=np.float64), rtol=2e-6)
    for _ in range(8):
        assert np.array_equal(clcoop.scan(x).get(), totals)
        assert clcoop.reduce(x).get() == total


def test_numpy_input_is_uploaded(queue):
    x = np.arange(24, dtype=">i4").reshape(2, 3, 4).T[::2]
    same(clcoop.scan(x), x.cumsum())
    same(clcoop.reduce(np.array(5, np.int32)), np.int64(5))
    same(clcoop.scan(x, out=zeros(queue, x.size, np.int64)), x.cumsum())
