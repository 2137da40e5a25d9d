"""Bad input to the sorts and their relatives is refused, and the arguments stay as they were."""

import numpy as np
import pytest
from helpers import as_list, made_up, same, upload

import clcoop
from clcoop.runtime.memory.pools import Pool

ITEMS = np.array([5, 1, 4, 2, 3], np.uint32)
BAD_OFFSETS = [[0, 3, 2, 5], [0, 2, 6], [0, 2, 4], [1, 5], [0, -1, 5]]


@pytest.mark.host
@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: clcoop.sort([3, 1]), TypeError, "not list"),
        (lambda x: clcoop.sort(np.array(["b", "a"])), TypeError, "dtype"),
        (lambda x: clcoop.sort(np.ma.array(ITEMS)), TypeError, "mask"),
        (lambda x: clcoop.sort(x, axis=1), ValueError, "axis 1"),
        (lambda x: clcoop.sort(x, axis=0.0), TypeError, "axis"),
        (lambda x: clcoop.sort(x, out=x[::-1]), ValueError, "overlaps"),
        (lambda x: clcoop.sort(x, out=x[1:]), ValueError, "shape"),
        (lambda x: clcoop.sort(x, out=x.view(np.int32)), TypeError, "dtype"),
        (lambda x: clcoop.sort(x, out=ITEMS), TypeError, "out must be"),
        (lambda x: clcoop.sort(x, segments=[0.0, 5.0]), TypeError, "integers"),
        (lambda x: clcoop.sort(x, segments=[]), ValueError, "offsets"),
        (lambda x: clcoop.sort(x.reshape(1, 5), segments=[0, 5]), ValueError, "one dimension"),
        (lambda x: clcoop.sort(made_up(x, (2**40,), (0,))), ValueError, r"2\^40"),
        (lambda x: clcoop.sort(made_up(x, (2**39,), (0,))), ValueError, "largest buffer"),
        (lambda x: clcoop.argsort(x, dtype=float), TypeError, "integer type"),
        (lambda x: clcoop.argsort(np.zeros(129, "u1"), dtype="i1"), ValueError, "cannot hold"),
        (lambda x: clcoop.sort_by_key(x, x[1:]), ValueError, "4 rows, and there are 5 keys"),
        (lambda x: clcoop.sort_by_key(x.reshape(5, 1), x), ValueError, "one dimension"),
        (lambda x: clcoop.sort_by_key(x, None), TypeError, r"values\[0\]"),
        (lambda x: clcoop.top_k(x, 6), ValueError, "k"),
        (lambda x: clcoop.top_k(x, -1), ValueError, "k"),
        (lambda x: clcoop.top_k(x, 1.0), TypeError, "k"),
        (lambda x: clcoop.quantile(x, 1.5), ValueError, "from 0 to 1"),
        (lambda x: clcoop.quantile(x, [0.5, np.nan]), ValueError, "from 0 to 1"),
        (lambda x: clcoop.quantile(x, x), TypeError, "on the host"),
        (lambda x: clcoop.quantile(np.zeros(0, "f4"), 0.5), ValueError, "no items"),
        (lambda x: clcoop.quantile(np.zeros(3, "c8"), 0.5), TypeError, "integers or floats"),
        (
            lambda x: clcoop.quantile(clcoop.List(x.queue, "f4", 3), 0.5, axis=()),
            ValueError,
            "axis",
        ),
        (lambda x: clcoop.sort(x, segments=(x, x)), TypeError, "offsets alone"),
        (lambda x: clcoop.searchsorted(np.zeros(2, "i4, i4"), (1, 2.5)), TypeError, "the same"),
        (lambda x: clcoop.searchsorted(x, 1, side="up"), ValueError, "side"),
        (lambda x: clcoop.searchsorted(x.reshape(5, 1), 1), ValueError, "one dimension"),
        (lambda x: clcoop.take(x, [5]), IndexError, "index 5"),
        (lambda x: clcoop.take(x, [-6]), IndexError, "index -6"),
        (lambda x: clcoop.take(x, [True]), TypeError, "integers"),
        (lambda x: clcoop.take((x, x[1:]), [0]), ValueError, "equally long"),
        (lambda x: clcoop.unique(x, axis=2), ValueError, "axis 2"),
    ],
)
def test_bad_arguments(queue, call, error, words):
    x = upload(queue, ITEMS)
    with pytest.raises(error, match=words):
        call(x)
    same(x, ITEMS)


@pytest.mark.parametrize("offsets", BAD_OFFSETS, ids=str)
def test_bad_segments(queue, offsets):
    x, on_device = upload(queue, ITEMS), upload(queue, offsets)
    with pytest.raises(ValueError, match="segments must be offsets"):
        clcoop.sort(x, segments=offsets, out=x)
    result = clcoop.sort(clcoop.sort(x, segments=on_device))
    with pytest.raises(clcoop.DeviceError, match="segments"):
        result.get()
    for items in (x, as_list(queue, ITEMS)):
        with pytest.raises(clcoop.DeviceError, match="segments"):
            clcoop.sort(items, segments=on_device, out=items)
        same(items, ITEMS)


@pytest.mark.large
def test_too_little_memory_for_scratch(queue, monkeypatch):
    def refuse(pool, nbytes):
        raise clcoop.DeviceError("no room on the device")

    items = np.arange(10**5, 0, -1, dtype=np.uint32)
    x = upload(queue, items)
    with monkeypatch.context() as patches:
        patches.setattr(Pool, "take", refuse)
        with pytest.raises(clcoop.DeviceError, match="no room"):
            clcoop.sort(x, out=x)
    same(x, items)


def test_lists_of_unequal_lengths(queue):
    longer, shorter = as_list(queue, ITEMS), as_list(queue, ITEMS[:4])
    for keys, values in (
        (longer, shorter),
        (shorter, longer),
        (ITEMS, shorter),
        (longer, ITEMS[1:]),
    ):
        for result in clcoop.sort_by_key(keys, values):
            with pytest.raises(clcoop.DeviceError, match=r"(?i)list"):
                result.get()
    same(longer, ITEMS)


@pytest.mark.variety
def test_a_list_that_is_too_short(queue):
    for result in clcoop.top_k(as_list(queue, ITEMS), 6):
        with pytest.raises(clcoop.DeviceError, match=r"(?i)list"):
            result.get()
    with pytest.raises(clcoop.DeviceError, match=r"(?i)list"):
        clcoop.quantile(as_list(queue, np.zeros(0, np.float32)), 0.5).get()


@pytest.mark.variety
def test_a_full_list_fails_all_that_comes_of_it(queue):
    full = clcoop.select(upload(queue, ITEMS), "x > 0", out=clcoop.List(queue, np.uint32, 3))
    results = [
        *(clcoop.sort(full), clcoop.argsort(full), clcoop.take(ITEMS, full)),
        *(clcoop.searchsorted(full, 2), clcoop.searchsorted(ITEMS, full), clcoop.take(full, [0])),
        *clcoop.top_k(full, 1),
        *clcoop.unique(full, return_inverse=True),
    ]
    for result in results:
        with pytest.raises(clcoop.CapacityError):
            result.get()
