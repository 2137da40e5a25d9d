"""reduce, scan, argmin and argmax along axes."""

import numpy as np
import pytest
from helpers import (
    COMPOSE,
    affine_maps,
    composed,
    made_up,
    many,
    random_bits,
    random_items,
    same,
    to_host,
    upload,
    zeros,
)
from pyopencl import cltypes

import clcoop


def shapes(queue):
    """From tall to wide, with ragged edges."""
    size = many(queue)
    return [(size // width, width) for width in (37, 2, 3, 8, 700, 70, 101)] + [(2, size // 2)]


@pytest.mark.parametrize(
    "number", [0, *(pytest.param(n, marks=pytest.mark.variety) for n in range(1, 8))]
)
@pytest.mark.parametrize("axis", [0, 1])
def test_sums(queue, guarded, number, axis):
    shape = shapes(queue)[number]
    x = random_items(shape[0] * shape[1]).reshape(shape)
    same(clcoop.reduce(upload(queue, x), axis=axis, allocator=guarded), x.sum(axis))
    same(clcoop.scan(upload(queue, x), axis=axis, allocator=guarded), x.cumsum(axis))


@pytest.mark.variety
@pytest.mark.parametrize("axis", [0, 1])
def test_short_columns(queue, axis):
    for length in (5, 17, 33, 100):
        x = random_items(length * 301, np.float32).reshape((length, 301)[:: 1 - 2 * axis])
        same(clcoop.reduce(upload(queue, x), axis=axis), x.sum(axis))
        same(clcoop.argmax(upload(queue, x), axis=axis), x.argmax(axis))
        same(clcoop.scan(upload(queue, x), axis=axis), x.cumsum(axis))


@pytest.mark.parametrize("axis", [0, 1])
def test_an_operator_that_does_not_commute(queue, axis):
    shape = (many(queue) // 3, 3)[:: 1 - 2 * axis]
    maps = affine_maps(shape[0] * shape[1]).reshape(shape)
    running = np.stack([composed(each) for each in np.moveaxis(maps, axis, 1)], 1 - axis)
    x = upload(queue, maps)
    same(clcoop.reduce(x, COMPOSE, axis=axis), running.take(-1, axis))
    same(clcoop.scan(x, COMPOSE, axis=axis, out=x), running)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_first_extreme_or_nan(queue, axis):
    x = random_items(many(queue) // 9 * 9, np.float32, -50, 50).reshape(-1, 9)
    same(clcoop.argmin(upload(queue, x), axis=axis), x.argmin(axis))
    x[[100, 150, 150], [3, 3, 7]] = -np.nan, np.nan, np.nan
    same(clcoop.argmax(upload(queue, x), axis=axis), x.argmax(axis))
    same(clcoop.argmin(upload(queue, x), axis=axis), x.argmin(axis))


@pytest.mark.variety
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "i8", "f2", "f4", "f8"])
def test_extremes_of_each_dtype(queue, dtype):
    x = random_bits((300, 20), dtype)
    x[:3] = [[0], [np.array(-0.0).astype(dtype)], [0]]
    x[1, ::2] = x[2, 1::2] = 0
    same(clcoop.argmax(x, axis=1, queue=queue), x.argmax(1))
    same(clcoop.argmin(x, axis=1, keepdims=True, queue=queue), x.argmin(1, keepdims=True))


@pytest.mark.variety
@pytest.mark.parametrize("axes", [(0, 2), (-1, 1), (1,), (), (0, 1, 2)])
def test_several_axes_go_in_c_order(queue, axes):
    maps = affine_maps(5 * 6 * 7).reshape(7, 6, 5).T
    order = sorted(axis % 3 for axis in axes)
    rows = np.moveaxis(maps, order, range(-len(order), 0))
    kept = rows.shape[: 3 - len(order)]
    totals = np.array([composed(row)[-1] for row in rows.reshape(np.prod(kept, dtype=int), -1)])
    result = clcoop.reduce(upload(queue, maps), COMPOSE, axis=axes, keepdims=True)
    same(result, np.expand_dims(totals.reshape(kept), order))
    same(clcoop.reduce(upload(queue, maps["c"].copy("F")), "max", axis=axes), maps["c"].max(axes))


@pytest.mark.variety
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_views(queue, axis):
    host = random_items(9 * 11 * 14).reshape(9, 11, 14)
    part = np.s_[::-2, 1:, 3:13:3]
    x, out = upload(queue, host)[part], zeros(queue, (10, 10, 5))
    same(clcoop.reduce(x, "min", axis=axis), host[part].min(axis))
    clcoop.scan(x, axis=axis, exclusive=True, out=out[::2, :, 1:])
    expected = np.zeros((10, 10, 5), np.int32)
    expected[::2, :, 1:] = host[part].cumsum(axis) - host[part]
    same(out, expected)


@pytest.mark.variety
@pytest.mark.parametrize("skipped", [0, 1, 2])
def test_rows_at_any_alignment(queue, skipped):
    host = random_items(100 * 12 + 2, np.float32)
    x = upload(queue, host)[skipped : skipped + 1200].reshape(100, 12)
    same(clcoop.reduce(x, axis=1), to_host(x).sum(1))


@pytest.mark.variety
def test_fortran_order_and_broadcasts(queue):
    x = np.asfortranarray(random_items(40 * 30, np.float32).reshape(40, 30))
    for axis in (0, 1):
        running = clcoop.scan(upload(queue, x), axis=axis)
        same(running, x.cumsum(axis))
        assert running.flags.f_contiguous
        spread = made_up(upload(queue, x[0].copy()), (50, 30), (0, 4))
        same(clcoop.reduce(spread, axis=axis), np.broadcast_to(x[0], (50, 30)).sum(axis))


@pytest.mark.variety
@pytest.mark.parametrize("dtype", ["?", "f2", "c8", cltypes.int4])
def test_dtypes(queue, dtype):
    """The parts' totals of float16 are not rounded."""
    x = random_items(many(queue) // 8 * 8, high=2).reshape(-1, 2, 4)
    if dtype is cltypes.int4:
        totals = clcoop.reduce(x.view(dtype)[..., 0], axis=0, queue=queue)
        assert totals.get().view(np.int64).tolist() == x.sum(0).ravel().tolist()
        return
    x = (x / 16).astype(dtype)
    wide = {"f2": "f4"}.get(dtype)
    same(clcoop.reduce(x, axis=0, queue=queue), x.sum(0, wide).astype(x[0].sum().dtype))
    same(clcoop.scan(x, axis=0, queue=queue), x.cumsum(0, wide).astype(x[0].sum().dtype))


@pytest.mark.variety
def test_large_items(queue):
    host = random_items(6 * 5 * 40).reshape(6, 5, 40)
    x = upload(queue, host.view([("v", np.int32, 40)])[..., 0])
    op = clcoop.Op("sum(a, b)", 0, preamble=LARGE_SUM)
    assert np.array_equal(clcoop.reduce(x, op, axis=0).get()["v"], host.sum(0))
    assert np.array_equal(clcoop.scan(x, op, axis=0).get()["v"], host.cumsum(0))
    totals = clcoop.reduce(x, op, axis=1, segments=[0, 2, 2, 5]).get()["v"]
    assert np.array_equal(totals[:, ::2], np.add.reduceat(host, [0, 2], 1))
    assert not totals[:, 1].any()


LARGE_SUM = "T sum(T a, T b) { for (int n = 0; n < 40; n++) a.v[n] += b.v[n]; return a; }"


@pytest.mark.variety
@pytest.mark.parametrize("axis", [0, 1])
def test_zeros_keep_their_signs(queue, axis):
    x = np.full((many(queue) // 3, 3), -0.0, np.float32)
    signs = np.signbit(clcoop.scan(x, axis=axis, exclusive=True, queue=queue).get())
    assert not signs.take(0, axis).any()
    assert np.delete(signs, 0, axis).all()


@pytest.mark.large
@pytest.mark.parametrize("shape", [(2**23, 2), (2, 2**23)])
def test_long_float_sums_keep_their_digits_and_repeat(queue, shape):
    axis, tenth = int(np.argmax(shape)), np.float32(0.1)
    x = upload(queue, np.full(shape, tenth))
    exact = np.arange(1, 2**23 + 1) * float(tenth)
    assert np.allclose(clcoop.reduce(x, axis=axis).get(), exact[-1], rtol=2e-5, atol=0)
    running = clcoop.scan(x, axis=axis).get()
    assert np.allclose(running.take(1, 1 - axis), exact, rtol=2e-5, atol=0)
    same(clcoop.scan(x, axis=axis), running)


def test_empty_arrays(queue):
    x = zeros(queue, (0, 2))
    same(clcoop.reduce(x, "min", axis=1), np.zeros(0, np.int32))
    same(clcoop.reduce(x, axis=0), np.zeros(2, np.int64))
    for axis in (0, 1):
        same(clcoop.scan(x, axis=axis), np.zeros((0, 2), np.int64))
    with pytest.raises(ValueError, match="empty along axis 0, so it has no min"):
        clcoop.reduce(x, "min", axis=0)
    with pytest.raises(ValueError, match="no argmax"):
        clcoop.argmax(x)


def test_a_list_has_one_axis(queue, new_list):
    items = new_list(9)
    with pytest.raises(clcoop.DeviceError, match="was empty"):
        clcoop.argmax(items).get()
    items.extend(np.array([4, 9, 9], np.int32))
    assert clcoop.argmax(items, axis=0).get() == 1
    same(clcoop.reduce(items, axis=-1, keepdims=True), np.array([22]))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: clcoop.reduce(x, axis=2), np.exceptions.AxisError, "out of bounds"),
        (lambda x: clcoop.reduce(x, axis=(0, -2)), ValueError, "twice"),
        (lambda x: clcoop.reduce(x, axis=(0, None)), TypeError, "axis must be an integer"),
        (lambda x: clcoop.scan(x, axis=(0, 1)), TypeError, "axis must be an integer"),
        (lambda x: clcoop.scan(x, axis=0, out=x.reshape(6)), ValueError, "shape"),
        (lambda x: clcoop.argmax(x.view(cltypes.short2)), TypeError, "real numbers"),
    ],
)
def test_bad_arguments(queue, call, error, text):
    with pytest.raises(error, match=text):
        call(zeros(queue, (2, 3)))
