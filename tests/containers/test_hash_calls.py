"""The calls of sets and maps on whole arrays."""

import dataclasses
import functools
import itertools

import numpy as np
import pyopencl as cl
import pytest
from helpers import (
    COMPOSE,
    affine_maps,
    as_dict,
    as_list,
    composed,
    is_simulator,
    many,
    ordered,
    random_bits,
    random_items,
    release,
    same,
    upload,
)
from pyopencl import cltypes

import clcoop
from clcoop.containers.hash import table as table_module
from clcoop.dispatch.call import SHARED_PLANS
from clcoop.tuning.policies import HASH_POLICIES

UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


@pytest.fixture
def sorts_early(monkeypatch):
    """A GPU then sorts a few hundred keys by their hashes."""
    monkeypatch.setattr(SHARED_PLANS, "_plans", {})
    for kind, policy in HASH_POLICIES.items():
        monkeypatch.setitem(HASH_POLICIES, kind, dataclasses.replace(policy, fewest_sorted=300))


def test_a_set_follows_pythons(queue, guarded):
    keys = random_items(many(queue), high=many(queue))
    table = clcoop.HashSet(queue, np.int32, np.unique(keys).size, allocator=guarded)
    table.insert(upload(queue, keys))
    table.insert(np.tile(keys, 3))  # keys that are there never overflow
    assert ordered(table) == sorted(set(keys.tolist()))
    assert np.array_equal(table.get(), table.array().get())
    table.erase(keys[::2].copy())
    same(table.contains(keys), ~np.isin(keys, keys[::2]))
    assert len(table) == len(set(keys.tolist()) - set(keys[::2].tolist()))
    assert keys[0] not in table


@pytest.mark.parametrize("key_dtype", [np.int32, pytest.param(np.int64, marks=pytest.mark.variety)])
@pytest.mark.usefixtures("sorts_early")
def test_a_random_history_of_a_map_is_a_dicts(queue, guarded, key_dtype):
    random, expected = np.random.default_rng(5), {}
    table = clcoop.HashMap(queue, key_dtype, np.int32, 0, initial=99, allocator=guarded)
    universe = random_bits(900, key_dtype)
    steps = ["first", "erase", "last", "add"] * (1 if is_simulator(queue.device) else 12)
    for step in steps:
        keys = random.choice(universe, random.choice([0, 1, 200, 700, 700]))
        values = random.integers(-9, 9, keys.size, np.int32)
        if step == "erase":
            table.erase(keys)
        else:
            table.reserve(len({*expected, *keys.tolist()}))
            table.insert(keys, values, "add" if step == "add" else None, replace=step == "last")
        for key, value in zip(keys.tolist(), values.tolist(), strict=True):
            earlier = expected.pop(key, None)
            if step != "erase":
                is_taken = earlier is None or step == "last"
                expected[key] = value if is_taken else earlier + value * (step == "add")
        assert as_dict(table) == expected
        found = table.find(universe, -77).get().tolist()
        assert found == [expected.get(key, -77) for key in universe.tolist()]


@pytest.mark.parametrize("value_dtype", [np.int32, cltypes.int4, None])
@pytest.mark.usefixtures("sorts_early")
def test_many_keys_keep_their_first_values(queue, value_dtype):
    keys = random_items(many(queue), high=many(queue)) << 8
    distinct, firsts = np.unique(keys, return_index=True)
    if value_dtype is None:
        (table := clcoop.HashSet(queue, np.int32, distinct.size, numbered=True)).insert(keys)
        assert np.array_equal(table.get()[table.numbers(keys).get()], keys)
    else:
        values = random_bits(keys.size, value_dtype)
        table = clcoop.HashMap(queue, np.int32, value_dtype, distinct.size)
        table.insert(keys[:50], values[:50])
        table.insert(keys, values)
        same(table.find(distinct, 0), values[firsts])
    assert len(table) == distinct.size


def mixed(bits):
    """As coop__mix."""
    bits = (bits ^ bits >> 16) * np.uint32(0x21F0AAAD)
    bits = (bits ^ bits >> 15) * np.uint32(0xF35A2D97)
    return bits ^ bits >> 15


@pytest.mark.variety
@pytest.mark.usefixtures("sorts_early")
def test_different_keys_with_one_hash(queue):
    table = clcoop.HashMap(queue, np.int64, np.int32, 350)
    lows = np.arange(5000, dtype=np.uint32)
    lows = lows[mixed(lows ^ table._seed) >> 24 == 0][:5]  # alike in all the bits that are sorted
    distinct = np.stack([lows, mixed(lows ^ table._seed)], 1).view(np.int64)[:, 0]
    keys, values = distinct[random_items(700, high=5)], np.arange(700, dtype=np.int32)
    table.insert(keys, values)
    assert as_dict(table) == dict(zip(keys[::-1].tolist(), values[::-1].tolist(), strict=True))
    table.insert(keys, values, replace=True)
    assert as_dict(table) == dict(zip(keys.tolist(), values.tolist(), strict=True))


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("add", np.int32),
        ("min", np.float32),
        ("add", np.float32),
        *(
            pytest.param(*case, marks=[pytest.mark.variety, pytest.mark.large])
            for case in [
                ("max", np.int64),
                ("mul", np.int8),
                ("add", np.bool_),
                ("mul", np.float64),
                ("add", np.complex64),
                ("max", np.float16),
            ]
        ),
    ],
)
def test_an_op_combines_the_values_of_equal_keys(queue, op, dtype):
    size = many(queue)
    for distinct in (1, 30, size // 2):
        keys, values = (
            random_items(size, high=distinct) * 1024,
            random_items(size + 1, low=-1, high=2),
        )
        values = (values[1:] | (op == "mul")).astype(dtype)
        if op == "min":
            values[7] = np.nan
        table = clcoop.HashMap(queue, np.int32, dtype, distinct, initial=1)
        table.insert(keys, values, op)
        table.insert(keys[::-1].copy(), values[::-1].copy(), op)
        order = np.argsort(keys, kind="stable")
        names, starts = np.unique(keys[order], return_index=True)
        once = UFUNCS[op].reduceat(values[order], starts, dtype=dtype)
        with np.errstate(invalid="ignore"):
            same(table.find(names, 0), UFUNCS[op](once, once))
        assert len(table) == names.size


def test_an_op_that_does_not_commute_gets_values_in_order(queue):
    keys, maps = random_items(1000, high=7), affine_maps(1000)
    table = clcoop.HashMap(queue, np.int32, maps.dtype, 7)
    table.insert(keys[:500], maps[:500], COMPOSE)
    table.insert(keys[500:], maps[500:], COMPOSE)
    expected = [composed(maps[keys == key])[-1] for key in range(7)]
    same(table.find(range(7), 0), np.array(expected, maps.dtype))


@pytest.mark.large
def test_a_long_sum_of_floats_does_not_stall(queue):
    table = clcoop.HashMap(queue, np.uint8, np.float32, 1)
    table.insert(np.zeros(2**25, np.uint8), 1.0, "add")
    assert as_dict(table) == {0: 2**25}


def test_views_lists_and_python_numbers(queue):
    keys, values = np.arange(60, dtype=np.int32), np.arange(60, dtype=np.int32) * 10
    table = clcoop.HashMap(queue, np.int32, np.int32, 60)
    table.insert(upload(queue, keys)[3::2], upload(queue, values)[:2:-2])
    expected = dict(zip(keys[3::2].tolist(), values[:2:-2].tolist(), strict=True))
    table.insert(as_list(queue, keys[:3]), as_list(queue, values[:3], spare=9))
    table.insert(as_list(queue, keys[4:5]), values[::-1].astype(">i4"))
    table.insert([[6, 8]], 1)
    table.erase(as_list(queue, keys[59:]))
    expected |= {0: 0, 1: 10, 2: 20, 4: 590, 6: 1, 8: 1}
    del expected[59]
    assert as_dict(table) == expected
    wanted = np.int32([expected.get(key, -1) for key in range(60)])
    same(table.find(upload(queue, keys).reshape(6, 10).T, -1), wanted.reshape(6, 10).T)
    found = table.find(as_list(queue, keys), -1)
    assert isinstance(found, clcoop.List)
    same(found, wanted)
    same(table.contains(6), np.array(True))
    same(table.contains([]), np.zeros(0, bool))


def test_copies_are_in_no_order_of_the_hashes(queue):
    """So a program that erases their first keys leaves the others spread out."""
    table = clcoop.HashSet(queue, np.int32, 1500)
    table.insert(range(1500))
    table.erase(table.get()[:750])
    words = np.empty(table._own.layout.slots, np.uint32)
    cl.enqueue_copy(queue, words, table._own.slots)
    assert 300 < (words[: words.size // 2] > 1).sum() < 450


# ---- Failures


@pytest.mark.parametrize("op", [None, "add"])
@pytest.mark.parametrize("capacity", [0, 400, 699])
@pytest.mark.usefixtures("sorts_early")
def test_too_many_keys_name_a_capacity_that_is_enough(queue, guarded, op, capacity):
    table = clcoop.HashMap(queue, np.int32, np.float32, capacity, allocator=guarded)
    table.insert(range(700), 1, op)
    with pytest.raises(clcoop.CapacityError) as error:
        table.arrays()
    assert error.value.needed == 700
    with pytest.raises(clcoop.CapacityError, match="table that had overflowed"):
        clcoop.reduce(table.find(as_list(queue, np.int32([1])), 0)).get()


def test_failed_inputs_fail_the_table_and_results(queue):
    good = np.int32([1, 2])
    bad = clcoop.take(good, upload(queue, np.int32([0, 2])))
    table = clcoop.HashMap(queue, np.int32, np.int32, 9)
    with pytest.raises(clcoop.DeviceError, match="index out of range"):
        table.contains(bad).get()
    table.check()
    for change, message in [
        (functools.partial(table.insert, bad, good), "index out of range"),
        (functools.partial(table.insert, good, bad, "add"), "index out of range"),
        (functools.partial(table.erase, bad), "index out of range"),
        (functools.partial(table.insert, good, as_list(queue, good[:1])), "not as long as"),
    ]:
        change()
        table.reserve(table.capacity + 1)
        for read in (table.check, table.contains(good).get):
            with pytest.raises(clcoop.DeviceError, match=message):
                read()
        table.clear()


@pytest.mark.host
def test_bad_arguments_leave_the_table_as_it_was(queue):
    table, numbered = (
        clcoop.HashMap(queue, "i4", "f4", 9),
        clcoop.HashSet(queue, "i4", 9, numbered=True),
    )
    table.insert([1], [2.5])
    cells = clcoop.HashSet(queue, cltypes.int2, 9)
    for error, message, function, *args in [
        (TypeError, "keys must be int32, as the table's are, not int64", table.erase, np.arange(2)),
        (TypeError, "values must be float32", table.insert, [1], np.ones(1)),
        (ValueError, "keys would change as int32", table.contains, [1.5]),
        (ValueError, "would not fit int32", table.insert, [2**31], 0),
        (ValueError, r"must have shape \(2,\)", table.insert, [1, 2], [1.0]),
        (ValueError, "op must be", table.insert, [1], 1, "sum"),
        (ValueError, "either an op", functools.partial(table.insert, replace=True), [1], 1, "add"),
        (TypeError, "default must hold numbers", table.find, [1], None),
        (ValueError, "default must be one float32", table.find, [1], [0, 0]),
        (TypeError, "keys must hold numbers", table.insert, {1, 2}, 0),
        (TypeError, "MaskedArray", table.erase, np.ma.array([1], "i4")),
        (TypeError, "tuple of its fields", cells.insert, [[1, 2], [3, 4]]),
        (TypeError, "tuple of its fields", cells.insert, ((1, 2), (3, 4))),
        (TypeError, "tuple of its fields", cells.contains, 1),
        (TypeError, "cannot erase", numbered.erase, [1]),
        (TypeError, "numbered=True", clcoop.HashSet(queue, "i4", 1).numbers, [1]),
        (ValueError, "capacity must be", table.reserve, 2**31 + 1),
        (ValueError, "capacity must be", clcoop.HashSet, queue, "i4", -1),
        (ValueError, "at most 64 bytes", clcoop.HashSet, queue, cltypes.long16, 1),
        (TypeError, "cannot hold", clcoop.HashSet, queue, "U3", 1),
        (TypeError, "arguments in order", clcoop.HashMap, queue, "i4", 9, "i4"),
    ]:
        with pytest.raises(error, match=message):
            function(*args)
    assert as_dict(table) == {1: 2.5}


@pytest.mark.host
def test_an_interrupted_call_is_whole_or_absent(queue, monkeypatch):
    table, real = clcoop.HashMap(queue, np.int32, np.int32, 100), table_module.call

    def interrupted(is_late, *args):
        if is_late:
            real(*args)
        raise KeyboardInterrupt

    for is_late, change in itertools.product(
        (False, True),
        (
            lambda: table.insert(range(99), 1, "add"),
            lambda: table.erase(range(90)),
            lambda: table.reserve(200),
        ),
    ):
        monkeypatch.setattr(table_module, "call", functools.partial(interrupted, is_late))
        with pytest.raises(KeyboardInterrupt):
            change()
    monkeypatch.undo()
    assert (as_dict(table), table.capacity) == (dict.fromkeys(range(90, 99), 1), 100)


@pytest.mark.host
def test_calls_keep_their_order_and_do_not_wait(queue, unordered_queue):
    table, keys = clcoop.HashMap(unordered_queue, "i4", "i4", 9), np.int32([1, 2, 1])

    def history(**options):
        table.clear(**options)
        for _ in range(5):
            table.insert(keys, 1, "add")
        table.erase(keys[1:2], queue=queue)
        table.reserve(table.capacity + 1)
        return table.find(keys, -1)

    history()  # so that no build waits
    found = history(wait_for=[gate := cl.UserEvent(queue.context)])
    release(gate)
    assert found.get().tolist() == [10, -1, 10]


@pytest.mark.host
def test_a_pair_takes_at_most_16_bytes(queue):
    assert clcoop.HashMap(queue, np.int32, np.int32, 10**5).nbytes <= 16 * 10**5
