import threading

import numpy as np
import pyopencl as cl
import pytest
from helpers import as_list, many, random_bits, random_items, same, upload, zeros

import clcoop


def like_numpy(queue, x, *args, **options):
    results = clcoop.histogram(upload(queue, x), *args, **options)
    for result, expected in zip(results, np.histogram(x, *args, **options), strict=True):
        same(result, expected)


def around(edges, dtype):
    """The values nearest to each edge."""
    if np.dtype(dtype).kind == "f":
        x = np.asarray(edges).astype(dtype)
        return np.concatenate(
            [x, *(np.nextafter(x, x.dtype.type(end)) for end in (-np.inf, np.inf))]
        )
    limits, steps = np.iinfo(dtype), (-513, -512, -511, -256, -1, 0, 1, 255, 256, 257, 512)
    near = (int(edge) + step for edge in edges for step in steps)
    return np.array([min(max(each, limits.min), limits.max) for each in near], dtype)


@pytest.mark.parametrize("bins", [1000, 1, 7, 70_001])
def test_even_edges(queue, bins):
    bins, span = min(bins, many(queue)), (-1.7, 2.9)
    x = np.random.default_rng(0).standard_normal(many(queue), np.float32)
    edges = np.histogram_bin_edges(x, bins, span)
    like_numpy(queue, np.append(x, around([*edges, np.nan, np.inf], x.dtype)), bins, span)


def test_given_edges(queue):
    edges = [-np.inf, -1e300, -1, -1, 0, 0.1, 0.7, 1e30, 1e30]
    with np.errstate(over="ignore"):
        like_numpy(queue, around([*edges, np.nan, np.inf], np.float32), edges)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_uneven_edges(queue, dtype):
    powers = np.logspace(-1, 18, 150)
    spread = np.random.default_rng(0).standard_cauchy(many(queue)) ** 3
    for edges in (powers, -powers[::-1], [*-powers[::-1], -0.0, 0.0, *powers], [1, 2, 2, 2, 900]):
        x = np.append(around(edges, dtype), spread.clip(-5e18, 5e18).astype(dtype))
        like_numpy(queue, x, edges)
        like_numpy(queue, x, [-np.inf, *edges, np.inf])


def test_integers_on_the_edges(queue):
    x = np.array([2, 6, 7, 2, 3, 0, 2, 2, 6, 999], np.int32)
    assert clcoop.histogram(x, 7, (0, 12), queue=queue)[0].get().tolist() == [1, 5, 0, 2, 1, 0, 0]
    like_numpy(queue, x)
    like_numpy(queue, x[:1], 3)
    like_numpy(queue, x[:0], 3)


def test_a_range_of_integers_is_not_rounded(queue):
    low, high = 17 * 10**17, 17 * 10**17 + 10**9
    x = np.array([low - 100, low - 1, low, high, high + 1, high + 100, 2**63 - 1])
    like_numpy(queue, x, 2, (low, high))
    beyond = clcoop.histogram(x, 2, (2**63 + 5, 2**64 - 1), queue=queue)[0]
    assert beyond.get().tolist() == [0, 0]


@pytest.mark.variety
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "u8"])
def test_integers_of_each_size(queue, dtype):
    limits = np.iinfo(dtype)
    low, high = float(limits.min), float(limits.max)
    spans = (low, high), (low - 2 * high, 3 * high), (high / 7, high / 3), (2 * high, 3 * high)
    for span in (*spans, (low - 2 * high, low - high), (0.2, 0.7)):
        edges = np.linspace(*span, 12)
        x = np.append(around(edges, dtype), random_bits(500, dtype))
        like_numpy(queue, x, 11, span)
        like_numpy(queue, x, edges[[0, 1, 1, 7, 11]])
    like_numpy(queue, x, np.array([limits.min, 3, limits.max - 1, limits.max], dtype))
    like_numpy(queue, x, [-300, -1, 5, 70_000])


@pytest.mark.variety
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_floats_of_each_size(queue, dtype):
    most, tiny = float(np.finfo(dtype).max), float(np.finfo(dtype).tiny)
    for edges in (np.linspace(1000, 1001, 9), [-most, 0, 1, most], tiny * np.arange(2, 9)):
        with np.errstate(over="ignore"):
            like_numpy(queue, np.append(around(edges, dtype), random_bits(500, dtype)), edges)


@pytest.mark.variety
@pytest.mark.parametrize("dtype", ["f4", "i2", "c8"])
def test_weights(queue, dtype):
    x = random_items(1500, np.float32, -2, 12).reshape(30, 50)
    like_numpy(queue, x.T, 4, (0, 9), weights=random_items(1500, dtype).reshape(50, 30))


def test_a_list_and_edges_on_the_device(queue):
    x, edges = as_list(queue, np.array([1, 5, 9], np.int32)), upload(queue, np.array([0, 5, 9]))
    assert clcoop.histogram(x, edges)[0].get().tolist() == [1, 2]
    assert clcoop.histogram(x, 2, (clcoop.reduce(x, "min"), 19))[0].get().tolist() == [3, 0]


@pytest.mark.host
def test_edges_on_the_device_are_waited_for(queue):
    edges, gate = zeros(queue, 2, np.int64), cl.UserEvent(queue.context)
    other, wanted = cl.CommandQueue(queue.context), upload(queue, np.array([0, 9]))
    copied = cl.enqueue_copy(other, edges.data, wanted.data, wait_for=[gate])
    threading.Timer(0.2, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    assert clcoop.histogram(np.array([5]), edges, wait_for=[copied])[0].get().tolist() == [1]


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ((0,), ValueError, "bins must be from 1"),
        ((2.5,), TypeError, "bins must be an integer"),
        (("auto",), TypeError, "histogram_bin_edges"),
        (([1, 0],), ValueError, "never fall"),
        (([0, np.nan],), ValueError, "NaN"),
        (([0],), ValueError, "from 2"),
        ((3, (1, 0)), ValueError, "larger than min"),
        ((3, (0, np.inf)), ValueError, "not finite"),
        ((3, 5), TypeError, "two real numbers"),
        ((3, (0, 1, 2)), TypeError, "two real numbers"),
    ],
)
def test_bad_arguments(queue, arguments, error, text):
    with pytest.raises(error, match=text):
        clcoop.histogram(zeros(queue, 4), *arguments)
