"""Totals along axes in fused functions, what follows from them, and how often rows are read."""

import numpy as np
import pytest
from helpers import is_simulator, like_numpy, random_items, same, upload

import clcoop
from clcoop import fuse
from clcoop.algorithms.fuse.fuse import traffic_of

variety, large = pytest.mark.variety, pytest.mark.large
LONG_ROWS = [(1540, "f4"), (3002, "f4"), (16_383, "f4"), (2049, "c8")]  # with each width of chunk


@fuse
def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis=axis, keepdims=True))
    return powers / powers.sum(axis=axis, keepdims=True)


@fuse
def layer_norm(x, gain, bias):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * gain + bias


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def close(result, expected):
    np.testing.assert_allclose(
        result.get(), expected, 2e-5, 2e-5 * bool(np.nanmin(expected) < 0), strict=True
    )


def slow(*cases):
    return [pytest.param(each, marks=[variety, large]) for each in cases]


@pytest.mark.parametrize("length", [9, 200, *slow(2, 3, 8, 65, 1001, 16_384, 70_001)])
def test_softmax_and_layer_norm(queue, guarded, length):
    host = normal(3 + (300 if is_simulator(queue.device) else 50_000) // length, length)
    host[1, -1], host[2, 0] = np.nan, -np.inf
    x, gain, bias = upload(queue, host), normal(length), normal(1, length)
    with np.errstate(invalid="ignore"):
        close(
            layer_norm(x, gain, bias, allocator=guarded), layer_norm.__wrapped__(host, gain, bias)
        )
    assert softmax(x, out=x) is x
    close(x, softmax.__wrapped__(host))


@variety
@pytest.mark.parametrize(
    ("length", "code"), [(1001, "f4"), *[pytest.param(*each, marks=large) for each in LONG_ROWS]]
)
def test_equal_rows_that_split_sectors_give_equal_bits(queue, guarded, length, code):
    @fuse
    def shares(x):
        return x / x.sum(1, keepdims=True), abs(x).argmax(1), x.var(1)

    host = np.tile(np.exp(normal(length)), (3 if is_simulator(queue.device) else 35, 1))
    host = host.astype(code)
    for result, expected in zip(
        shares(host, allocator=guarded), shares.__wrapped__(host), strict=True
    ):
        rows = result.get()
        np.testing.assert_allclose(rows, expected, 30 * np.finfo(code).eps)
        assert (rows == rows[0]).all()


@pytest.mark.host
def test_rows_that_fit_are_read_once(queue):
    x, row = upload(queue, normal(50, 64)), upload(queue, normal(64))

    def trips(function, *args):
        return traffic_of(fuse(function), args, None, queue) // x.nbytes

    assert trips(softmax, x) == trips(layer_norm, x, row, row) == 2
    assert trips(lambda x: (x.min(1), x.std(1), np.linalg.norm(x, axis=1)), x) == 1
    assert trips(lambda x: np.log(np.exp(x - x.max(1)[:, None]).sum(1)).mean(), x) == 1
    assert trips(lambda x: (x * x).sum(0), x) == trips(lambda x: np.sqrt((x * x).sum()), x) == 1
    assert trips(lambda x: x / x.sum(), x) == 3


@pytest.mark.parametrize("axis", [0, *slow(1, 2, (0, 2), (1, 2), None, ())])
def test_each_axis(queue, axis):
    def totals(a, b):
        b = b.transpose(1, 2, 0)
        found = (a * b).sum(axis), (a - b).max(axis, keepdims=True), np.mean(a, axis)
        return *found, *([] if isinstance(axis, tuple) else [(a + b).argmin(axis)])

    a = random_items(3 * 37 * 12).reshape(3, 37, 12)
    like_numpy(queue, totals, a, random_items(a.size, np.int16).reshape(12, 3, 37))


@variety
@large
@pytest.mark.parametrize("shape", [(3, 150_001), (150_001, 3), (700, 1030)])
def test_long_axes_are_cut_into_parts(queue, shape):
    host = random_items(np.prod(shape), high=10**6).reshape(shape)
    like_numpy(queue, lambda x: ((x & 7).sum(0), (-x).sum(1), (x // 3).argmax()), host)


@variety
@pytest.mark.parametrize("code", ["f4", *slow("f2", "i1", "?", "c8")])
def test_statistics(queue, code):
    def statistics(x):
        norms = [np.linalg.norm(x, order, 1) for order in (None, 1, np.inf, 0, 3)]
        return (
            x.mean(),
            x.var(1),
            np.std(x, 1, ddof=np.int8(1), keepdims=True),
            np.nansum(x, 1),
            *norms,
        )

    host = random_items(60, high=5).reshape(5, 12) * (1 + 2j if code == "c8" else 1)
    like_numpy(queue, statistics, host.astype(code), ulps=6)


@variety
def test_products_of_vectors(queue):
    def products(v, w, matrix, z):
        return np.dot(v, w), v @ v, matrix @ w, v[:4] @ matrix, np.vdot(z, z), (v > 2).dot(w > 8)

    v, w = random_items(50, np.int8, high=100), random_items(50, np.float32)
    like_numpy(queue, products, v, w, random_items(200).reshape(4, 50), (w + 2j).astype("c8"))
    with pytest.raises(ValueError, match="equal lengths"):
        fuse(np.dot)(v, w[:1])


@variety
def test_a_total_without_keepdims_goes_with_the_columns(queue):
    like_numpy(
        queue, lambda x: (x - x.sum(1), x - x.sum(1)[:, None]), random_items(36).reshape(6, 6)
    )


@variety
def test_nans_ties_and_empty_axes(queue):
    x = np.float32([[1, np.nan, 2, np.nan], [3, 5, 5, -0.0]])
    like_numpy(queue, lambda x: ((x * 1).argmax(1), (-x).argmin(), np.nansum(x, 0)), x)
    nothing = np.zeros((0, 2), np.float32)
    like_numpy(queue, lambda x: (x.sum(0), x.min(1), x.prod(0), x / x.sum(0)), nothing)
    with pytest.raises(ValueError, match="empty, so it has no argmin"):
        fuse(lambda x: x.argmin(0))(nothing)
    with pytest.raises(np.exceptions.AxisError):
        softmax(x, 2)


@variety
@large
def test_long_sums_and_large_means_lose_no_digits(queue):
    tenths = np.full((2, 2**22), 0.1, np.float32)
    for x, axis in ((tenths, 1), (tenths.reshape(-1, 2), 0), (tenths.reshape(-1, 2**14), 1)):
        assert fuse(np.mean)(x, axis).get() == pytest.approx(0.1, rel=2e-5)
    gathered = fuse(lambda x, i: x[0, i].mean())(tenths, np.zeros(2**20, np.int8))
    assert gathered.get() == pytest.approx(0.1, rel=1e-5)
    host = normal(4, 1000) + 10**4
    assert fuse(np.var)(host, 1).get() == pytest.approx(host.var(1, float), rel=1e-3)


@variety
def test_totals_into_out_and_in_place(queue):
    def function(x, sums):
        sums += x.sum(1)
        x -= sums[:, None]
        return x.max(0)

    hosts = random_items(200, np.int64).reshape(5, 40), np.arange(5)
    x, sums, out = (upload(queue, each) for each in (*hosts, np.zeros(80)))
    fuse(function)(x, sums, out=out[::2])
    same(out, np.stack([function(*hosts), np.zeros(40)], axis=1).ravel())
    same(x, hosts[0])
    same(sums, hosts[1])
    fuse(lambda x, y: x.sum(1) + y)(x, sums, out=sums)
    same(sums, hosts[0].sum(1) + hosts[1])
    with pytest.raises(ValueError, match="overlaps"):
        fuse(lambda x: x.sum(0))(x, out=x[0])


@pytest.mark.host
def test_a_failed_input_fails_all_that_follows_from_its_totals(queue):
    failed = clcoop.take(np.float32([[1, 2], [3, 4]]), upload(queue, np.int32([0, 2])), axis=0)
    with pytest.raises(clcoop.DeviceError, match="out of range"):
        fuse(lambda x, y: y / x.sum())(failed, np.float32([1])).get()
