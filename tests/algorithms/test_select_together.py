"""Select of rows, and of several arrays and lists by one condition."""

import numpy as np
import pyopencl as cl
import pytest
from helpers import many, random_bits, random_items, same, same_bits, sizes, upload

import clcoop

COLOUR = np.dtype([("bytes", np.uint8, 3)])


@pytest.fixture
def filled(new_list):
    def make(items, capacity=9):
        out = new_list(capacity)
        out.extend(items)
        return out

    return make


def test_a_tuple_with_rows(queue):
    for size in sizes(queue):
        shapes = {np.int64: size, np.float32: (size, 3), COLOUR: size, np.uint16: (size, 2, 4)}
        arrays = [random_items(size), *(random_bits(s, dtype) for dtype, s in shapes.items())]
        for limit in (0, 5, 10) if size == many(queue) else (5,):
            results = clcoop.select((*arrays,), "x < t", args={"t": limit}, axis=0)
            for result, x in zip(results, arrays, strict=True):
                same_bits(result, x[arrays[0] < limit])


def test_lists_in_place(queue, filled):
    x = random_items(many(queue))
    y = np.arange(x.size, dtype=np.int32)
    lists = filled(x, x.size + 7), filled(y, x.size)
    for limit in (7, 3):
        assert clcoop.select(lists, "x < t", args={"t": limit}, out=lists) == lists
    same(lists[0], x[x < 3])
    same(lists[1], y[x < 3])
    clcoop.select(lists, "x < t", args={"t": 1}, out=lists[::-1])
    same(lists[0], y[x < 1])


def test_unordered_items_agree_in_order(queue):
    x = random_items(many(queue))
    places, kept = clcoop.select((np.arange(x.size), x), x < 5, ordered=False)
    same(kept, x[places.get()])
    np.testing.assert_array_equal(np.sort(places.get()), np.flatnonzero(x < 5))


def test_failures_reach_every_result(filled, new_list):
    def check(error, message, x, out=None):
        for result in clcoop.select(x, "x < t", args={"t": 9}, out=out):
            with pytest.raises(error, match=message):
                result.get()

    three = filled([1, 2, 3])
    check(clcoop.DeviceError, "not as long as", (three, filled([1, 2], 2)))
    check(clcoop.DeviceError, "not as long as", (filled([1, 2]), three))
    check(clcoop.DeviceError, "longer than", (three, np.zeros(2, np.int32)))
    check(clcoop.CapacityError, "capacity of 3", (three, three), (new_list(5), new_list(2)))
    failed = clcoop.append(new_list(1), [1, 2, 3, 4])
    check(clcoop.CapacityError, "capacity of 4", (three, failed))
    _, longer = clcoop.select((three, np.arange(5, dtype=np.int32)), "x < t", args={"t": 9})
    assert longer.get().tolist() == [0, 1, 2]


def test_in_place_without_room_loses_nothing(queue, filled):
    def allocator(nbytes):
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, nbytes * scales.pop())

    scales = [0, 0, 1]  # every driver refuses a size of 0
    lists = (
        filled([1, 2]),
        clcoop.append(clcoop.List(queue, np.int32, 9, allocator=allocator), [3, 4]),
    )
    with pytest.raises(clcoop.DeviceError, match="no room"):
        clcoop.select(lists, "x < t", args={"t": 2}, out=lists)
    assert [each.get().tolist() for each in lists] == [[1, 2], [3, 4]]


@pytest.mark.variety
def test_an_expression_reads_rows_and_any_member(queue):
    table = random_items(3 * many(queue)).reshape(-1, 3)
    rows = clcoop.select(table, "x[2] > 4", axis=-2)
    same(rows, kept := table[table[:, 2] > 4])
    column = upload(queue, table)[:, 1]  # which is strided, and longer than the list
    _, second = clcoop.select((rows, column), "x0[0] < x1", axis=0)
    same(second, (beside := table[: len(kept), 1])[kept[:, 0] < beside])
    with pytest.raises(clcoop.DeviceError, match="index outside"):
        clcoop.select(table[:, :2].copy(), "x[2] > 4", axis=0).get()


@pytest.mark.variety
def test_a_function_takes_an_item_of_each(queue):
    rows, x = random_bits((999, 2), np.int8), random_items(999)
    y, args = x[::-1].copy(), {"t": 1}
    found = clcoop.select(
        (rows, x, y), lambda _, x, y, t: x > y + t, args=args, axis=0, indices=True
    )
    same(found, np.flatnonzero(x > y + 1))
    with pytest.raises(TypeError, match=r"cannot read the rows of x\[0\]"):
        clcoop.select((rows, x), lambda rows, x: rows > x, axis=0)


@pytest.mark.variety
@pytest.mark.parametrize(
    ("shape", "view"),
    [
        ((900, 6), lambda x: x[::-2, 1:5]),
        ((6, 900), lambda x: x.T),  # this and the next are gathered by index
        ((9, 5000), lambda x: x),
    ],
)
def test_views_and_wide_rows(queue, shape, view):
    host = random_bits(shape, np.int32)
    x, expected = view(upload(queue, host)), view(host)
    mask = random_items(len(expected)) < 5
    rows = clcoop.select(x, mask, axis=0)
    same(rows, expected[mask])
    flags = clcoop.append(clcoop.List(queue, bool, 900), again := mask[: mask.sum()])
    same(clcoop.select(rows, flags, axis=0, out=rows), expected[mask][again])
    with pytest.raises(clcoop.DeviceError, match="not as long as"):
        clcoop.select(x, flags, axis=0).get()


@pytest.mark.variety
def test_without_an_axis_items_come_in_c_order(queue):
    host = random_items(60).reshape(6, 10)
    other = upload(queue, np.asfortranarray(host + 1))
    same(clcoop.select((host, other), host < 5)[1], host[host < 5] + 1)


@pytest.mark.host
def test_wrong_arguments(new_list):
    x, out = np.zeros(3, np.int32), new_list(3)
    for error, message, given, options in [
        (ValueError, "empty tuple", (), {}),
        (TypeError, r"x\[1\] must be", (x, 3), {}),
        (ValueError, "must be equal", (x, x[:2]), {}),
        (ValueError, "needs one dimension", (out, x[:, None]), {}),
        (ValueError, "axis must be 0 or None", x[None], {"axis": 1}),
        (ValueError, "no List holds", np.zeros((3, 0)), {"axis": 0}),
        (np.exceptions.AxisError, "out of bounds", x, {"axis": 1}),
        (TypeError, "tuple of as many", (x, x), {"out": out}),
        (TypeError, r"must be a clcoop\.List", (x, x), {"out": (out, x)}),
        (ValueError, "one List twice", (x, x), {"out": (out, out)}),
        (TypeError, r"out\[0\] must be a List of bool", (x > 0,), {"out": (out,)}),
        (ValueError, "other than x, i, x0, x1", (x, x), {"args": {"x1": 1}}),
    ]:
        with pytest.raises(error, match=message):
            clcoop.select(given, "true", **options)
