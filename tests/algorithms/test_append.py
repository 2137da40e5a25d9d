"""Appending to a list without a wait."""

import numpy as np
import pytest
from helpers import as_list, many, random_items, same, upload

import clcoop


def test_arrays_lists_and_numbers_follow_each_other(queue, new_list):
    x = random_items(many(queue))
    out, other = new_list(2 * x.size + 9), new_list(5)
    out.extend([7])
    assert clcoop.append(other, [1, 2]) is other
    for items in (upload(queue, x)[3:], other, [], new_list(0), x[:0], x):
        clcoop.append(out, items)
    same(out, np.concatenate([[7], x[3:], [1, 2], x], dtype=np.int32))


def test_a_list_can_be_appended_to_itself(queue, lists, new_list):
    x, out = random_items(many(queue)), new_list(4 * many(queue) + 1)
    for items in (x, out, out):
        clcoop.append(out, items)
    lists.push(queue, 1, 1, np.ones(1, np.int32), out)
    same(out, np.append(np.tile(x, 4), np.int32(0)))
    clcoop.append(out, out)
    with pytest.raises(clcoop.CapacityError, match="pushed to a list of capacity") as caught:
        out.check()
    assert caught.value.needed == 2 * out.capacity


def test_a_view_of_the_memory_that_is_written(queue, new_list):
    x, out = np.arange(many(queue), dtype=np.int32), new_list(many(queue))
    stale = clcoop.append(out, x).array()
    out.clear()
    same(clcoop.append(out, stale[::-1]), x[::-1])


def test_a_failure_of_the_items_becomes_the_lists(new_list):
    failed = clcoop.append(clcoop.append(new_list(1), [1, 2]), [3])
    total = clcoop.reduce(failed, dtype=np.int32).reshape(1)
    for items in (failed, total):
        out = clcoop.append(clcoop.append(new_list(9), items), [4])
        with pytest.raises(clcoop.CapacityError, match="needed a capacity of 3"):
            out.get()
        out.clear()
        assert clcoop.append(out, [5]).get().tolist() == [5]


@pytest.mark.variety
def test_rows_and_structs(queue, new_list):
    rows = np.arange(12, dtype=np.int16).reshape(4, 3)
    out = as_list(queue, rows, spare=12)
    clcoop.append(clcoop.append(out, out), upload(queue, rows.T.copy()).T)
    same(clcoop.append(out, [[1, 2, 3]]), np.vstack([rows, rows, rows, rows[:1] + 1]))
    with pytest.raises(ValueError, match=r"rows of shape \(3,\)"):
        clcoop.append(out, rows[:, :2])
    structs = rows.view([("a", np.int16), ("b", np.int16, 2)])[:, 0]
    same(clcoop.append(new_list(2, structs.dtype), upload(queue, structs)[1::2]), structs[1::2])


@pytest.mark.host
@pytest.mark.parametrize(
    ("items", "error", "message"),
    [
        (np.ones(2), TypeError, "must be int32, as the list is"),
        (np.ones((1, 1), np.int32), ValueError, "one dimension"),
        (3, ValueError, "one dimension"),
        ([0.5], ValueError, "would change"),
        (np.ma.array([1], dtype=np.int32), TypeError, "mask would be lost"),
    ],
)
def test_wrong_arguments_change_nothing(new_list, items, error, message):
    out = new_list(5)
    with pytest.raises(error, match=message):
        clcoop.append(out, items)
    with pytest.raises(TypeError, match=r"out must be a clcoop\.List"):
        clcoop.append(items, out)
    assert len(out) == 0
