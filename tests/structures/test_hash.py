"""Sets and maps in users' kernels."""

import enum
import secrets

import numpy as np
import pyopencl as cl
import pytest
from helpers import GROUP, as_dict, as_list, build_file, is_simulator, many, ordered, upload, zeros

import clcoop
from clcoop.runtime.launch.layouts import LAYOUT

Call = enum.IntEnum(
    "Call", "INSERT CONTAINS ERASE NUMBER INSERT_NUMBERED FIND ADD CLAIM POINTER", start=0
)


@pytest.fixture(scope="module")
def program(queue):
    return build_file(queue, "hash.cl")


@pytest.fixture(autouse=True)
def seeds(monkeypatch):
    """Tables take theirs from here, so that a failure can be repeated."""
    random = np.random.default_rng(0)
    monkeypatch.setattr(secrets, "randbits", lambda bits: int(random.integers(2**bits)))


@pytest.fixture
def launch(queue, program):
    def launch(table, calls, keys, values=0):
        """The calls' results. Work-items beyond the keys look for the first."""
        count, spare = len(keys), -len(keys) % GROUP
        calls, keys, values = (
            upload(
                queue,
                np.pad(
                    np.broadcast_to(each, count).astype(dtype), (0, spare), constant_values=fill
                ),
            )
            for each, dtype, fill in (
                (calls, "i4", Call.CONTAINS),
                (keys, "u4", 0),
                (values, "i4", 0),
            )
        )
        kernel = program.on_set if isinstance(table, clcoop.HashSet) else program.on_map
        kernel(queue, count + spare, GROUP, table, calls, keys, values)
        return values.get()[:count]

    return launch


def test_exactly_one_caller_is_told_that_a_key_is_new(queue, launch, guarded):
    keys = np.random.default_rng(1).integers(0, many(queue) // 3, many(queue)) * 2**12 % 2**32
    distinct = np.unique(keys)
    table = clcoop.HashSet(queue, np.uint32, distinct.size, allocator=guarded)
    assert sorted(keys[launch(table, Call.INSERT, keys) == 1]) == distinct.tolist()
    assert ordered(table) == distinct.tolist()
    assert not launch(table, Call.INSERT, keys).any()
    assert launch(table, Call.CONTAINS, keys).all()
    assert not launch(table, Call.CONTAINS, keys + 1).any()
    assert sorted(keys[launch(table, Call.ERASE, keys) == 1]) == distinct.tolist()
    assert len(table) == 0


@pytest.mark.parametrize("capacity", [1, 40, 700])
def test_a_random_history_of_a_map_is_a_dicts(queue, launch, guarded, capacity):
    random, expected = np.random.default_rng(capacity), {}
    table = clcoop.HashMap(queue, np.uint32, np.int32, capacity, initial=5, allocator=guarded)
    universe = np.append(random.integers(0, 2**32, 3 * capacity), [0, 2**32 - 1])
    for _ in range(15 if is_simulator(queue.device) else 150):
        keys, call = random.choice(universe, capacity + 3), random.choice([*Call][5:] + [*Call][:3])
        if call in (Call.INSERT, Call.ADD, Call.CLAIM):
            fitting = [*expected, *(set(keys.tolist()) - set(expected))][:capacity]
            keys = np.append(keys[np.isin(keys, fitting)], fitting[0])
        values = random.integers(0, 10, keys.size)
        results, wanted = launch(table, call, keys, values), set(keys.tolist())
        pairs = list(zip(keys.tolist(), values.tolist(), results.tolist(), strict=True))
        if call in (Call.INSERT, Call.CLAIM, Call.ERASE):
            changed = wanted & set(expected) if call == Call.ERASE else wanted - set(expected)
            assert sorted(keys[results == 1]) == sorted(changed)
        for key, value, result in pairs:
            if call in (Call.CONTAINS, Call.POINTER):
                assert result == (key in expected)
            elif call == Call.FIND:
                assert result == expected.get(key, -1)
            elif call == Call.ERASE:
                expected.pop(key, None)
            elif call != Call.INSERT:
                earlier = expected.get(key, 5)
                expected[key] = earlier + value if call == Call.ADD else min(earlier, value)
            elif result:
                expected[key] = value
        assert as_dict(table) == expected


def test_inserts_and_erasures_of_the_same_keys_may_share_a_launch(queue, launch):
    random, size = np.random.default_rng(2), many(queue)
    table, held = clcoop.HashSet(queue, np.uint32, size), np.zeros(size // 40, int)
    for _ in range(3):
        keys, calls = random.integers(0, held.size, size), random.integers(0, 3, size)
        signs = np.select([calls == Call.INSERT, calls == Call.ERASE], [1, -1])
        np.add.at(held, keys, signs * launch(table, calls, keys))
        assert set(held) <= {0, 1}
        assert ordered(table) == np.flatnonzero(held).tolist()


def test_numbers_are_dense_and_last(queue, launch, guarded):
    keys = np.random.default_rng(3).integers(0, 500, 1500)
    table = clcoop.HashSet(
        queue, np.uint32, np.unique(keys[:300]).size, numbered=True, allocator=guarded
    )
    told = launch(table, Call.INSERT_NUMBERED, keys[:300])
    assert sorted(told[told >= 0]) == list(range(table.capacity))
    table.reserve(600)
    launch(table, Call.INSERT, keys[:900])
    table.insert(keys.astype(np.uint32))
    numbers = launch(table, Call.NUMBER, keys)
    assert np.array_equal(table.get()[numbers], keys)
    assert np.array_equal(numbers[:300][told >= 0], told[told >= 0])
    assert np.array_equal(table.numbers(keys.astype(np.uint32)).get(), numbers)
    assert launch(table, Call.NUMBER, [500]) == table.numbers([500]).get() == -1


def test_keys_that_look_like_a_slots_marks(queue, launch):
    """Each slot bars two keys. In tables this small, many meet theirs, also in purges."""
    salts = np.arange(95, dtype=np.uint32) * np.uint32(0x9E3779B1) + np.uint32(0x7F4A7C15)
    barred, random, met = np.append(salts, salts ^ 1), np.random.default_rng(4), 0
    for _ in range(3 if is_simulator(queue.device) else 100):
        table, keys = clcoop.HashSet(queue, np.uint32, 16), random.permutation(barred)[:16]
        assert table._own.layout.slots == salts.size
        assert launch(table, Call.INSERT, keys).all()
        words = np.empty(salts.size, np.uint32)
        cl.enqueue_copy(queue, words, table._own.slots)
        met += (words == LAYOUT.TOMBSTONE).any()
        launch(table, Call.ERASE, keys[:8])
        assert np.array_equal(launch(table, Call.CONTAINS, barred), np.isin(barred, keys[8:]))
        assert ordered(table) == sorted(keys[8:])
    assert met or is_simulator(queue.device)


def test_erasures_leave_no_more_tombstones_than_a_quarter_of_the_capacity(queue, launch):
    capacity = many(queue) // 10
    table = clcoop.HashMap(queue, np.uint32, np.int32, capacity, initial=7)
    step, words = capacity // 7, np.empty((table._own.layout.slots, 2), np.uint32)
    launch(table, Call.ADD, np.arange(capacity), 1)
    for first in range(0, 20 * step, step):
        assert launch(table, Call.ERASE, np.arange(first, first + step)).all()
        launch(table, Call.ADD, np.arange(first, first + step) + capacity, 1)
        cl.enqueue_copy(queue, words, table._own.slots)
        assert (words[:, 0] == LAYOUT.TOMBSTONE).sum() <= capacity // 4 + 2
    assert as_dict(table) == dict.fromkeys(range(20 * step, 20 * step + capacity), 8)
    assert (launch(table, Call.FIND, np.arange(capacity) + 20 * step) == 8).all()


@pytest.mark.large
def test_one_key_that_comes_and_goes_makes_no_search_long(queue):
    table = clcoop.HashSet(queue, np.uint32, 10**5)
    words = np.empty(table._own.layout.slots, np.uint32)
    for _ in range(700):
        table.insert([7])
        table.erase([7])
    cl.enqueue_copy(queue, words, table._own.slots)
    assert np.count_nonzero(words) <= LAYOUT.HASH_LONG_SEARCH + 1
    source = """#include <clcoop/hash.h>
    kernel void f(COOP_SET(uint, set)) {
        for (int turn = 0; turn < 50000; turn++)
            coop_set_insert(set, 7), coop_set_erase(set, 7);
    }"""
    clcoop.build(queue, source).f(queue, 1, None, table)
    with pytest.raises(clcoop.DeviceError, match="added them again over and over"):
        table.check()


@pytest.mark.large
@pytest.mark.parametrize("distinct", [3, 1000, 2**20])
def test_very_many_calls_on_few_keys(queue, program, distinct):
    """There are 10^9 on a GPU, and 10^7 on a CPU."""
    size, rounds = (2**20, 500) if queue.device.type & cl.device_type.GPU else (2**18, 20)
    counts = clcoop.HashMap(queue, np.uint32, np.uint32, distinct)
    wide, told_new = clcoop.HashSet(queue, cl.cltypes.uint4, distinct), zeros(queue, distinct, "u4")
    program.crowd(queue, size, GROUP, counts, wide, rounds, distinct, told_new)
    firsts = np.bincount(np.arange(size) * 7 % distinct, minlength=distinct)
    expected = sum(np.roll(firsts, turn) for turn in range(rounds))
    assert np.array_equal(counts.find(np.arange(distinct, dtype=np.uint32), 0).get(), expected)
    assert np.array_equal(told_new.get(), 2 * (expected > 0))
    assert len(counts) == len(wide) == np.count_nonzero(expected)


# ---- Failures


@pytest.mark.parametrize(("capacity", "count"), [(0, 1), (1, 2), (500, 501), (3, 300)])
def test_too_many_keys_name_a_capacity_that_is_enough(queue, launch, guarded, capacity, count):
    table, keys = clcoop.HashMap(queue, "u4", "i4", capacity, allocator=guarded), np.arange(count)
    launch(table, Call.ADD, keys, 1)
    launch(table, Call.FIND, keys + count)  # which ends, though no slot may be empty
    for read in (len, clcoop.HashMap.get, lambda table: table.contains([0]).get()):
        with pytest.raises(clcoop.CapacityError) as error:
            read(table)
        assert error.value.needed == count
    table.reserve(count)
    with pytest.raises(clcoop.CapacityError, match="before reserve"):
        table.check()
    table.clear()
    launch(table, Call.ADD, keys, 1)
    assert as_dict(table) == dict.fromkeys(range(count), 1)


def test_a_launch_that_erases_and_overflows_is_short_of_room(queue, launch):
    (table := clcoop.HashSet(queue, np.uint32, 100)).insert([0])
    launch(table, np.minimum(np.arange(1000), 1).choose([Call.ERASE, Call.INSERT]), np.arange(1000))
    with pytest.raises(clcoop.CapacityError, match="One of 1000 is enough"):
        table.check()


def test_a_full_table_says_at_once_what_it_lacks(queue, launch):
    table = clcoop.HashSet(queue, np.uint32, 1)
    assert launch(table, Call.INSERT, [9]) == 1
    assert launch(table, Call.CONTAINS, [8, 9]).tolist() == [0, 1]
    launch(table, [Call.ERASE, Call.INSERT], [9, 8])  # the room is free only afterwards
    with pytest.raises(clcoop.CapacityError, match="One of 2 is enough"):
        table.check()


def test_a_set_that_overflows_gives_no_number_beyond_its_capacity(queue, launch):
    table = clcoop.HashSet(queue, np.uint32, 10, numbered=True)
    for call in (Call.INSERT_NUMBERED, Call.NUMBER):
        assert sorted(launch(table, call, np.arange(200))) == [-1] * 190 + list(range(10))


@pytest.mark.parametrize(
    ("options", "calls", "message"),
    [
        *((None, [Call.INSERT, call], "coop_map_insert and also") for call in [*Call][5:]),
        ({"numbered": True}, [Call.INSERT, Call.NUMBER], "both inserted"),
        ({"numbered": True}, [Call.ERASE] * 2, "erased from a numbered"),
        ({}, [Call.NUMBER] * 2, "numbered=True"),
        ({}, [Call.INSERT_NUMBERED] * 2, "numbered=True"),
    ],
)
def test_a_launch_that_breaks_a_rule_is_reported(queue, launch, options, calls, message):
    is_map = options is None
    table = (
        clcoop.HashMap(queue, "u4", "i4", 9)
        if is_map
        else clcoop.HashSet(queue, "u4", 9, **options)
    )
    launch(table, calls, [1, 2])
    table.reserve(20)
    with pytest.raises(clcoop.DeviceError, match=message):
        table.check()
    with pytest.raises(clcoop.DeviceError, match="table or grid that had failed"):
        table.contains([1]).get()
    table.clear()
    assert len(table) == 0


def test_a_failure_passes_between_a_table_and_the_other_structures(queue, program):
    keys = upload(queue, np.arange(GROUP, dtype=np.uint32))
    small, copy = (clcoop.HashSet(queue, np.uint32, capacity) for capacity in (GROUP - 1, GROUP))
    new_keys, known = (clcoop.List(queue, np.uint32, GROUP) for _ in range(2))
    program.push_new(queue, GROUP, GROUP, keys, new_keys, small)
    program.push_known(queue, GROUP, GROUP, keys, small, known)
    program.copy_new(queue, GROUP, GROUP, keys, copy, small)
    from_list = clcoop.HashSet(queue, np.uint32, GROUP)
    program.insert_list(queue, GROUP, GROUP, new_keys, from_list)
    for failed in (new_keys, known, copy, from_list):
        with pytest.raises(clcoop.CapacityError, match="table that had overflowed") as error:
            failed.check()
        assert error.value.needed == GROUP
    with pytest.raises(ValueError, match="got one HashSet twice"):
        program.copy_new(queue, GROUP, GROUP, keys, copy, copy)


def test_a_list_fills_a_set(queue, program):
    table = clcoop.HashSet(queue, np.uint32, 3)
    program.insert_list(queue, GROUP, GROUP, as_list(queue, np.uint32([4, 1, 4, 9])), table)
    assert ordered(table) == [1, 4, 9]


# ---- Growing


def test_collect_grows_a_table_and_undoes_its_updates(queue, program, guarded):
    size = many(queue) // GROUP * GROUP
    keys = np.arange(size, dtype=np.uint32) // 2
    table = clcoop.HashMap(queue, np.uint32, np.int32, 2, allocator=guarded)
    table.insert([0, size], [10, 20])
    calls, ones = (upload(queue, np.full(size, each, np.int32)) for each in (Call.ADD, 1))
    clcoop.collect(program.on_map, queue, size, GROUP, table, calls, keys, ones)
    assert as_dict(table) == {**dict.fromkeys(range(size // 2), 2), 0: 12, size: 20}


def test_collect_grows_tables_and_lists_together(queue, program):
    keys = np.arange(10 * GROUP, dtype=np.uint32) % 300
    tables, items = [clcoop.HashSet(queue, "u4", 0) for _ in range(3)], clcoop.List(queue, "u4", 1)
    clcoop.collect(program.push_new, queue, keys.size, GROUP, keys, items, tables[0])
    clcoop.collect(program.copy_new, queue, keys.size, GROUP, keys, *tables[1:])
    for each in (items, *tables):
        assert ordered(each) == list(range(300))


SEARCH = """
#include <clcoop/hash.h>
#include <clcoop/worklist.h>
kernel void search(COOP_WORKLIST(uint, work), COOP_MAP(uint, long, levels), uint end) {
    if (!coop_grid_join(work)) return;
    COOP_DRAIN_NESTED(work, uint item, next, item + 1, min(2 * item + 2, end))
        if (coop_map_insert(levels, next, coop_worklist_round(work) + 1))
            coop_worklist_push(work, next);
}
kernel void circle(COOP_WORKLIST(uint, work), COOP_SET(uint, seen), uint end) {
    if (!coop_grid_join(work)) return;
    COOP_DRAIN(work, uint item) {
        uint next = item + 1 < end ? item + 1 : end - 10;
        if (!coop_set_contains(seen, next) && coop_worklist_round(work) < 2 * end) {
            coop_set_insert(seen, next);
            coop_worklist_push(work, next);
        }
    }
}"""


@pytest.mark.large
def test_a_search_fails_with_its_table_and_collect_repeats_it(queue):
    search, work = clcoop.build(queue, SEARCH).search, clcoop.Worklist(queue, np.uint32, 300)
    levels = clcoop.HashMap(queue, np.uint32, np.int64, 5)
    work.extend([0])
    search(queue, None, None, work, levels, 300)
    with pytest.raises(clcoop.CapacityError, match="used a table that failed"):
        work.check()
    work.clear()
    levels.clear()
    work.extend([0])
    clcoop.collect(search, queue, None, None, work, levels, 300)
    assert as_dict(levels) == {key: key.bit_length() for key in range(1, 300)}
    assert len(work) == 0

    levels.erase(range(100, 300))
    (work := clcoop.Worklist(queue, np.uint32, 5)).extend([99])
    with pytest.raises(clcoop.CapacityError, match="That one needed a capacity of 100"):
        clcoop.collect(search, queue, None, None, work, levels, 300)
    assert (len(levels), work.get().tolist()) == (99, [99])


@pytest.mark.large
def test_a_search_that_asks_first_ends_on_a_full_table(queue):
    work, seen = clcoop.Worklist(queue, np.uint32, 1), clcoop.HashSet(queue, np.uint32, 10)
    work.extend([0])
    clcoop.build(queue, SEARCH).circle(queue, None, None, work, seen, 1000)
    with pytest.raises(clcoop.CapacityError) as error:
        seen.check()
    assert error.value.needed < 1000  # so it has not gone round in a circle


# ---- Builds and arguments


@pytest.mark.host
@pytest.mark.parametrize(
    ("parameter", "body", "message"),
    [
        ("COOP_SET(const int, s)", "coop_set_insert(s, 1);", "const keys cannot be added"),
        ("COOP_MAP(const int, int, s)", "coop_map_at(s, 1) = 2;", "const keys cannot be added"),
        (
            "COOP_MAP(int, int, s)",
            "coop_set_insert(s, 1);",
            r"needs a parameter COOP_SET\(key_type, s",
        ),
        ("COOP_MAP(int2, int, s)", "coop_map_insert(s, (int2){1, 2}, 3);", "in parentheses"),
        ("COOP_SET(long16, s)", "coop_set_insert(s, 1);", "at most 64 bytes"),
    ],
)
def test_mistakes_in_a_kernel_are_named(queue, parameter, body, message):
    with pytest.raises(clcoop.BuildError, match=message):
        clcoop.build(queue, f"#include <clcoop/hash.h>\nkernel void f({parameter}) {{\n{body}\n}}")


@pytest.mark.host
def test_tables_of_other_types_are_refused(queue):
    source = """#include <clcoop/hash.h>
    typedef float3 point;
    kernel void f(COOP_MAP(float4, const int, a), COOP_SET(point, b)) {}"""
    kernel, three, four = clcoop.build(queue, source).f, cl.cltypes.float3, cl.cltypes.float4
    good = clcoop.HashMap(queue, four, "i4", 1), clcoop.HashSet(queue, three, 1)
    kernel(queue, 1, None, *good)
    for place, bad, message in [
        (0, good[1], r"`COOP_MAP\(float4, const int, a\)`, but got HashSet"),
        (0, clcoop.HashMap(queue, four, "f4", 1), "values of float32: it needs int32"),
        (0, clcoop.HashMap(queue, three, "i4", 1), "three lanes"),
        (1, clcoop.HashSet(queue, four, 1), "three lanes"),
    ]:
        with pytest.raises(TypeError, match=message):
            kernel(queue, 1, None, *good[:place], bad, *good[place + 1 :])
