"""take."""

import numpy as np
import pytest
from helpers import as_list, many, random_bits, random_items, same, to_host, upload

import clcoop


def test_items(queue, guarded):
    x = random_bits(many(queue), np.uint32)
    indices = random_items(len(x) + 1, np.int64, -len(x), len(x))
    for given in (indices, upload(queue, indices.reshape(2, -1)), 3, []):
        expected = np.asarray(x.take(given.get() if hasattr(given, "get") else given))
        same(clcoop.take(upload(queue, x), given, allocator=guarded), expected)


@pytest.mark.parametrize("index", [5, -6, 2**32, -(2**63)])
def test_an_index_out_of_range_touches_nothing(queue, guarded, index):
    x, indices = upload(queue, np.arange(5, dtype=np.uint32)), upload(queue, [1, 0, index, 2, 2])
    out = clcoop.take(x, [4] * 5)
    for result in (clcoop.take(x, indices, allocator=guarded), clcoop.take(x, indices, out=out)):
        with pytest.raises(clcoop.DeviceError, match="index"):
            result.get()
    assert to_host(out).tolist() == [4] * 5
    with pytest.raises(clcoop.DeviceError, match="index"):
        clcoop.take(x, indices, out=x)
    assert x.get().tolist() == [0, 1, 2, 3, 4]


def test_several_arrays_in_place(queue):
    arrays = random_bits(500, np.uint32), random_bits((500, 3), np.uint32)
    on_device = tuple(upload(queue, each) for each in arrays)
    order = np.random.default_rng(0).permutation(500)
    results = clcoop.take(on_device, order, axis=0, out=on_device)
    for result, given, host in zip(results, on_device, arrays, strict=True):
        assert result is given
        same(result, host[order])


@pytest.mark.variety
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_any_axis_of_a_view(queue, axis):
    x, indices = random_bits((4, 9, 6), np.int16), np.array([[2, 0], [3, 3]], np.uint8)
    same(clcoop.take(upload(queue, x)[:, ::-2], indices, axis=axis), x[:, ::-2].take(indices, axis))


def test_a_list_ends_at_its_length(queue):
    x = np.arange(10, 15, dtype=np.uint32)
    items = as_list(queue, x)
    same(clcoop.take(items, [-1, 0]), x[[-1, 0]])
    with pytest.raises(clcoop.DeviceError, match="index"):
        clcoop.take(items, [5]).get()


def test_a_list_of_indices_gives_a_list_of_rows(queue):
    x = random_bits((9, 3), np.uint32)
    rows = clcoop.take(x, as_list(queue, np.array([8, 1, 1], np.int32)), axis=0)
    assert len(rows) == 3
    same(rows, x[[8, 1, 1]])
    same(rows.array(), x[[8, 1, 1]])
    same(clcoop.take(rows, [1], axis=0), x[[1]])
    for call in (clcoop.sort, clcoop.scan, clcoop.reduce, lambda x: clcoop.select(x, "true")):
        with pytest.raises(TypeError, match="pass its array"):
            call(rows)


def test_a_bad_list_among_arrays_moves_none_of_them(queue):
    x, out = (upload(queue, np.arange(3, dtype=np.uint32)) for _ in range(2))
    longer, full = as_list(queue, np.arange(4, dtype=np.uint32)), clcoop.List(queue, np.uint32, 1)
    clcoop.select(x, "true", out=full)
    for items, error in ((longer, clcoop.DeviceError), (full, clcoop.CapacityError)):
        with pytest.raises(error):
            clcoop.take((items, x), [-1])[1].get()
        with pytest.raises(error):
            clcoop.take((x, items), [2, 1, 0], out=(x, out))
        assert x.get().tolist() == [0, 1, 2]
