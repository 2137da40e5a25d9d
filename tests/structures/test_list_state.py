"""Lists that last: they grow, their items change in place, and kernels are launched over them."""

import numpy as np
import pyopencl as cl
import pytest
from helpers import GROUP, build_file, many, ordered, release, zeros

import clcoop
from clcoop.runtime.launch import commands


@pytest.fixture(scope="session")
def program(queue):
    return build_file(queue, "in_place.cl")


@pytest.fixture
def counting(new_list):
    def make(length, capacity):
        items = new_list(capacity)
        items.extend(np.arange(length, dtype=np.int32))
        return items

    return make


def test_a_launch_over_a_list_changes_each_item_once(queue, program, counting, new_list):
    size = many(queue)
    items, odd = counting(size, size + 100), new_list(2 * size)
    program.advance(queue, items, GROUP, items, odd)
    program.advance(queue, (3, 2), (1, 1), items, odd)  # the loop suits any launch
    np.testing.assert_array_equal(items.get(), np.arange(size) + 20)
    assert len(odd) == size - 1


def test_reserve_keeps_the_items(queue, lists, counting):
    items = counting(3, 3)
    items.reserve(70)
    items.reserve(0)
    lists.push(queue, 1, 1, np.array([67], np.int32), items)
    assert (items.get().tolist(), items.capacity) == ([0, 1, 2] + [0] * 67, 70)


def test_collect_changes_items_once(queue, program, counting, new_list):
    items, odd = counting(100, 100), new_list(0)
    clcoop.collect(program.advance, queue, items, GROUP, items, odd)
    assert (items.get().tolist(), ordered(odd)) == ([*range(10, 110)], [*range(1, 100, 2)])
    clcoop.collect(program.advance, queue, items, GROUP, items, items)  # whose capacity grows
    assert ordered(items) == sorted([*range(20, 120), *range(11, 110, 2)])


@pytest.mark.variety
def test_collect_finds_a_change_behind_a_macro(queue, counting):
    source = """#include <clcoop/list.h>
        kernel void twice(COOP_LIST(int, items)) { AT(items, 0) += 5; coop_push(items, 1); }"""
    kernel = clcoop.build(queue, source, options=["-DAT=coop_list_at"]).twice
    clcoop.collect(kernel, queue, 1, 1, items := counting(1, 1))
    assert items.get().tolist() == [5, 1]


def test_the_size_of_a_launch_is_the_capacity_rounded_up(queue, program, counting):
    sizes, items = zeros(queue, 1, np.uint64), counting(1, GROUP + 1)
    program.put(queue, items, [GROUP], items, 0, sizes)
    assert (sizes.get()[0], items.get().tolist()) == (2 * GROUP, [-1])
    program.put(queue, items, None, items, 0, sizes)
    assert GROUP < sizes.get()[0] <= 256


@pytest.mark.parametrize("index", [-1, 2, 2**40])
def test_a_change_outside_the_list(queue, program, counting, index):
    program.put(queue, 1, 1, items := counting(2, 5), index, zeros(queue, 1, np.uint64))
    with pytest.raises(clcoop.DeviceError, match="index outside"):
        items.check()


def test_a_launch_over_a_failed_list_without_room_passes_that_on(queue, program, lists, new_list):
    failed, out = new_list(0), new_list(5)
    lists.push(queue, 1, 1, np.array([3], np.int32), failed)
    program.advance(queue, failed, GROUP, failed, out)
    with pytest.raises(clcoop.CapacityError, match="needed a capacity of 3"):
        out.check()


def test_an_overflow_survives_reserve(queue, lists, new_list):
    items = new_list(2)
    lists.push(queue, 1, 1, np.array([9], np.int32), items)
    for capacity, message in ((5, "list of capacity 5"), (9, "before reserve made room")):
        items.reserve(capacity)
        with pytest.raises(clcoop.CapacityError, match=f"9 items .*{message}"):
            items.check()
    items.clear()
    lists.push(queue, 1, 1, np.array([9], np.int32), items)
    assert len(items) == 9


@pytest.mark.parametrize("step", ["new_items", "copy"])
def test_a_reserve_that_is_cut_short_changes_nothing(counting, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    items = counting(3, 3)
    with monkeypatch.context() as patch:
        patch.setattr(commands if step == "copy" else items._storage, step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            items.reserve(100)
    assert (items.get().tolist(), items.capacity) == ([0, 1, 2], 3)


@pytest.mark.large
def test_nothing_waits_on_an_out_of_order_queue(unordered_queue, program, gate):
    queue = unordered_queue
    items, odd = clcoop.List(queue, np.int32, 4), clcoop.List(queue, np.int32, 9)
    clcoop.append(items, [0, 1, 2, 3], wait_for=[gate])
    for _ in range(2):
        program.advance(queue, items, GROUP, items, odd)
        items.reserve(2 * items.capacity)
        clcoop.append(items, items)
    clcoop.select((items,), "x != 21", out=(items,))
    program.advance(queue, items, GROUP, items, odd)
    release(gate)
    assert items.get().tolist() == [30, 32, 33] * 4


@pytest.mark.host
@pytest.mark.filterwarnings("ignore:Non-empty compiler output")
def test_reserve_is_refused_within_bind(queue, counting):
    source = "#include <clcoop/list.h>\nkernel void none(COOP_LIST(int, items)) {}"
    plain = cl.Program(queue.context, source).build(["-I", clcoop.get_include()], cache_dir=False)
    items = counting(1, 1)
    with clcoop.bind(plain.none, queue, items), pytest.raises(clcoop.DeviceError, match="bind"):
        items.reserve(2)
    assert (len(items), items.capacity) == (1, 1)


@pytest.mark.host
def test_wrong_arguments(queue, program, new_list):
    items, other = new_list(1), new_list(1)
    for capacity, error in ((-1, ValueError), (2**62, ValueError), (2.0, TypeError)):
        with pytest.raises(error, match="capacity must"):
            items.reserve(capacity)
    with pytest.raises(ValueError, match="not among the kernel's arguments"):
        program.advance(queue, other, None, items, items)
    with pytest.raises(ValueError, match="has one dimension"):
        program.advance(queue, items, (2, 2), items, items)


@pytest.mark.host
@pytest.mark.parametrize(
    ("item", "body", "message"),
    [
        ("const int", "coop_list_at(items, 0) = 1;", "can only be read"),
        ("int", "coop_list_get(items, 0) = 1;", "through coop_list_at"),
        ("int", "COOP_FOR_LIST(items, int i) {}", "index's name alone"),
        ("int", "COOP_FOR_LIST(items, i) COOP_FOR_LIST(items, j) {}", "write a plain `for`"),
    ],
)
def test_build_errors_name_the_cure(queue, item, body, message):
    source = f"#include <clcoop/list.h>\nkernel void k(COOP_LIST({item}, items)) {{\n{body}\n}}"
    with pytest.raises(clcoop.BuildError, match=message):
        clcoop.build(queue, source)


def test_reads_do_not_pile_up_the_events_that_they_waited_for(queue):
    numbers = clcoop.append(clcoop.List(queue, np.int32, capacity=2), [7])
    for _ in range(5):
        assert numbers.get(wait_for=[cl.enqueue_marker(queue)]).tolist() == [7]
    assert len(numbers._events) == 1
