"""Lists as the arguments and results of fused functions. Only the device knows their lengths."""

import numpy as np
import pytest
from helpers import as_list, many, random_items, same, upload

import clcoop
from clcoop import fuse

variety = pytest.mark.variety


def like_arrays(queue, function, *hosts):
    """The first is a List, with room for more."""
    results = fuse(function)(as_list(queue, hosts[0], spare=300), *hosts[1:])
    for result, expected in zip(results, function(*hosts), strict=True):
        same(result, np.asarray(expected))
    return results


@pytest.mark.parametrize("is_long", [True, False])
def test_a_list_gives_lists_and_totals(queue, is_long):
    host = random_items(many(queue) if is_long else 1, high=1000)
    found = like_arrays(queue, lambda x: (x * 2, x - x.max(), x.mean(), (-x).argmax(), x[-1]), host)
    assert [type(each) is clcoop.List for each in found] == [True, True, False, False, False]


@variety
def test_lists_of_rows(queue):
    def function(p, shift):
        return p + shift, (p * p).sum(1), p - p.sum(0), p.argmax(1), p[:, 1], p.max()

    like_arrays(queue, function, random_items(303).reshape(-1, 3), np.int32([1, 2, 3]))


@variety
def test_a_list_of_indices_and_a_gather_from_a_list(queue):
    table, indices = random_items(20).reshape(10, 2), np.int32([9, -10, 3])
    like_arrays(queue, lambda i, x: (x[i], x[i, 0][:, None] * x[:, 1]), indices, table)
    like_arrays(queue, lambda x, i: (x[i], x[0]), table, indices)
    with pytest.raises(clcoop.DeviceError, match="out of range"):
        fuse(lambda x, i: x[i])(as_list(queue, table[:9]), indices).get()


def test_lists_in_place_and_as_out(queue):
    @fuse
    def scale(x, factors):
        x *= factors
        return x

    host = random_items(10)
    x, factors = as_list(queue, host), np.arange(12, dtype=np.int32)
    assert scale(x, factors) is x
    same(x, host := host * factors[:10])
    same(fuse(np.add)(x, as_list(queue, host, spare=1), out=x), host := host * 2)
    room = upload(queue, np.full(12, -1, np.int32))
    same(fuse(np.copy)(x, out=room), np.append(host, np.int32([-1, -1])))


@variety
def test_a_total_of_a_list_replaces_all_of_its_out(queue):
    @fuse
    def mirror(p):
        total = p.sum()
        p[...] = p[:, ::-1]  # so all that is written goes by way of scratch
        return total

    host = random_items(30, np.int64).reshape(10, 3)
    points, out = as_list(queue, host), upload(queue, np.int64(-1))
    same(mirror(points, out=out), host.sum())
    same(points, host[:, ::-1])
    failed = clcoop.reduce(clcoop.take(host, upload(queue, np.int32([99]))))
    same(fuse(np.sum)(points, out=failed), host.sum())


@pytest.mark.host
def test_lengths_that_do_not_suit_are_deferred_errors(queue):
    host, add = random_items(10), fuse(np.add)
    x, empty = as_list(queue, host), as_list(queue, host[:1])
    empty.clear()
    long = as_list(queue, random_items(many(queue)))
    overflowed = clcoop.select(host, "true", out=clcoop.List(queue, np.int32, 1))
    for result, error, message in [
        (add(x, as_list(queue, host[:9])), clcoop.DeviceError, "not as long"),
        (add(x, host[:9]), clcoop.DeviceError, "longer than"),
        (fuse(lambda x, a: (x + a)[-1])(long, host), clcoop.DeviceError, "longer than"),
        (add(x, 1, out=clcoop.List(queue, np.int32, 9)), clcoop.CapacityError, "10"),
        (fuse(np.max)(empty), clcoop.DeviceError, "empty"),
        (fuse(np.sum)(overflowed), clcoop.CapacityError, "10"),
    ]:
        with pytest.raises(error, match=message):
            result.get()
    failed = clcoop.take(host, upload(queue, host + 10))
    with pytest.raises(clcoop.DeviceError, match="out of range"):  # its further items stay
        add(as_list(queue, host[:1], spare=20), 1, out=failed).get()
    same(fuse(np.sum)(empty), np.int64(0))
    same(add(empty, 1), host[:0])


@pytest.mark.host
@pytest.mark.parametrize(
    "function", [lambda x: x[1:], lambda x: x / len(x), lambda x: x[None], lambda x: x[:, None] * x]
)
def test_what_needs_the_length_on_the_host(queue, function):
    with pytest.raises(TypeError, match=r"on the device.*array\(\)"):
        fuse(function)(as_list(queue, random_items(3)))
