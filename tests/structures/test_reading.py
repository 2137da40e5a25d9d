"""Reading and popping in a later kernel, and failures that must not get lost on the way."""

import numpy as np
import pytest
from helpers import ordered, zeros

import clcoop
from clcoop.structures.list.storage import ListStorage


@pytest.fixture
def counting(queue, lists, new_list):
    """Makes a list to which 0 to length - 1 have been pushed."""

    def make(length, capacity=None):
        items = new_list(length if capacity is None else capacity)
        lists.push(queue, length, 1, np.ones(length, np.int32), items)
        return items

    return make


def test_lengths_stay_on_the_device(queue, lists, new_list, counting, monkeypatch):
    current, following = counting(90), new_list(90)
    with monkeypatch.context() as patch:
        patch.setattr(ListStorage, "read_status", None)
        for _ in range(5):
            following.clear()
            lists.add_one(queue, 16, 4, current, following)
            current, following = following, current
    assert ordered(current) == list(range(5, 95))


def test_a_launch_does_not_see_its_own_pushes(queue, lists, counting):
    items = counting(30, capacity=60)
    lists.add_one(queue, 16, 4, items, items)
    assert ordered(items) == sorted([*range(30), *range(1, 31)])


@pytest.mark.parametrize(("most", "taken"), [(0, 0), (2, 32), (100, 50)])
def test_pops_take_each_item_once_from_the_end(queue, lists, new_list, counting, most, taken):
    source, target = counting(50), new_list(50)
    before = source.get()
    lists.move(queue, 16, 4, source, most, target)
    assert source.get().tolist() == before[: 50 - taken].tolist()
    assert ordered(target) == sorted(before[50 - taken :])
    lists.push(queue, 1, 1, np.array([taken], np.int32), source)  # the room is free again
    assert len(source) == 50


def test_popping_an_empty_list(queue, lists, new_list):
    source, target = new_list(0), new_list(0)
    lists.move(queue, 16, 4, source, 5, target)
    assert (len(source), len(target)) == (0, 0)


def test_pushing_and_popping_one_list_is_reported(queue, lists, counting):
    items = counting(10, capacity=100)
    lists.move(queue, 4, 4, items, 1, items)
    with pytest.raises(clcoop.DeviceError, match="two lists"):
        len(items)


def test_get(queue, lists, counting):
    items, result = counting(5), zeros(queue, 1)
    lists.get(queue, 1, 1, items, 4, result)
    assert result.get()[0] == items.get()[4]


@pytest.mark.parametrize("index", [5, 8, 2**40, 2**64 - 1])
def test_reading_outside_the_list_is_reported(queue, lists, counting, index):
    items = counting(5, capacity=8)
    assert len(items) == 5
    lists.get(queue, 1, 1, items, index, zeros(queue, 1))
    with pytest.raises(clcoop.DeviceError, match="index outside"):
        len(items)


@pytest.mark.parametrize("place", [1, 3, -1])
def test_writing_outside_reserved_slots_is_reported(queue, lists, counting, place):
    items = counting(5, capacity=8)
    lists.set(queue, 1, 1, place, items)
    with pytest.raises(clcoop.DeviceError, match="index outside"):
        len(items)


def test_an_overflow_reaches_every_list_made_from_it(queue, lists, new_list, counting):
    first, second, third = counting(100, capacity=8), new_list(200), new_list(200)
    lists.add_one(queue, 16, 4, first, second)
    first.clear()
    lists.move(queue, 16, 4, second, 100, third)
    for items in (second, third):
        with pytest.raises(
            clcoop.CapacityError, match="used a list, worklist or table that had overflowed"
        ) as caught:
            len(items)
        assert caught.value.needed == 100
    lists.add_one(queue, 16, 4, counting(3), first)
    assert ordered(first) == [1, 2, 3]


def test_a_misuse_reaches_a_list_made_from_it(queue, lists, new_list, counting):
    source, target = counting(5, capacity=8), new_list(10)
    lists.set(queue, 1, 1, 5, source)
    lists.add_one(queue, 4, 4, source, target)
    with pytest.raises(clcoop.DeviceError, match="used a list, table or grid that had failed"):
        len(target)


def test_comparing_a_list_with_a_number_is_refused(queue):
    items = clcoop.select(np.int32([0, 5]), "true", queue=queue)
    for compare in (lambda: items == 0, lambda: items != 0.5, lambda: items == np.int32(5)):
        with pytest.raises(TypeError, match="no operators"):
            compare()
    assert ([None, items].index(items), {items: 1}[items]) == (1, 1)


def test_a_subscript_on_a_list_gets_advice(queue):
    source = """#include <clcoop/list.h>
    kernel void first(COOP_LIST(const int, pages), global int *out) { *out = pages[0]; }"""
    with pytest.raises(clcoop.BuildError, match=r"coop_list_get\(pages, index\)"):
        clcoop.build(queue, source)
