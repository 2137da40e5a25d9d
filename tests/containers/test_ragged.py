"""Rows that grow in one pass."""

import numpy as np
import pyopencl as cl
import pytest
from helpers import GROUP, build_file, many, release, upload
from pyopencl import cltypes

import clcoop
from clcoop.containers.ragged import ragged


@pytest.fixture(scope="session")
def program(queue):
    return build_file(queue, "ragged.cl")


@pytest.fixture
def new_ragged(queue, guarded):
    def make(rows, capacity, dtype=np.int32):
        return clcoop.Ragged(queue, dtype, rows, capacity, allocator=guarded)

    return make


@pytest.fixture(params=["count_up", "count_up_open"])
def count_up(request, queue, program):
    kernel = getattr(program, request.param)

    def push(rows, lengths, first=0):
        lengths = np.asarray(lengths, np.int32)
        kernel(
            queue,
            GROUP * (len(lengths) // (2 * GROUP) + 1),
            GROUP,
            lengths,
            len(lengths),
            first,
            rows,
        )

    return push


def as_lists(rows):
    offsets, values = rows.get()
    return [row.tolist() for row in np.split(values, offsets[1:-1])]


def places(lengths):
    """Each item's place in its row."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


@pytest.mark.parametrize("kind", ["even", "one long", "just past a chunk", "mostly empty"])
def test_any_lengths_fit_a_capacity_of_their_sum(queue, count_up, new_ragged, kind):
    random, count = np.random.default_rng(0), many(queue) // 17
    lengths = {
        "even": random.integers(0, 34, count),
        "one long": np.where(np.arange(count) == 3, many(queue), 0),
        "just past a chunk": np.full(count, 17),
        "mostly empty": (random.random(count) < 0.1) * 5,
    }[kind]
    rows = new_ragged(count, lengths.sum())
    count_up(rows, lengths)
    offsets, values = rows.get()
    np.testing.assert_array_equal(offsets, np.append(0, lengths.cumsum()), strict=True)
    np.testing.assert_array_equal(values, places(lengths).astype(np.int32), strict=True)


def test_pushes_add_up_over_launches_until_a_clear(count_up, new_ragged):
    rows = new_ragged(3, 20)
    count_up(rows, [2, 0, 7])
    earlier = rows.arrays()
    count_up(rows, [3, 1, 2], first=50)
    assert as_lists(rows) == [[0, 1, 50, 51, 52], [50], [*range(7), 50, 51]]
    rows.clear()
    count_up(rows, [0, 1, 0], first=9)
    assert as_lists(rows) == [[], [9], []]
    assert [each.get().tolist() for each in earlier] == [[0, 2, 2, 9], [0, 1, *range(7)]]


@pytest.mark.parametrize("count", [0, 4])
def test_nothing_pushed(new_ragged, count):
    offsets, values = new_ragged(count, 0).get()
    assert (offsets.tolist(), values.shape, values.dtype) == ([0] * (count + 1), (0,), np.int32)


@pytest.mark.parametrize("length", [3, 900])
def test_an_overflow_says_what_was_needed_until_a_clear(count_up, new_ragged, length):
    rows = new_ragged(4, 11)
    count_up(rows, [length] * 4)
    for read in (rows.check, rows.get, rows.arrays):
        with pytest.raises(clcoop.CapacityError, match="Ragged of capacity 11") as caught:
            read()
        assert caught.value.needed == 4 * length
    rows.clear()
    count_up(rows, [0, 11, 0, 0])
    assert as_lists(rows)[1] == list(range(11))


@pytest.mark.parametrize("row", [5, -1, 2**32 - 1, 2**32 + 1])
def test_a_row_that_is_not_there(queue, program, new_ragged, row):
    rows = new_ragged(5, 100)
    program.push_to(queue, 2, None, np.array([1, row]), rows)
    with pytest.raises(clcoop.DeviceError, match=f"row {row} of a Ragged with 5"):
        rows.get()


def test_a_row_has_one_owner_in_each_launch(queue, program, new_ragged, monkeypatch):
    monkeypatch.setattr(ragged, "_LAST_TOKEN", 7)  # so the tokens start over
    rows = new_ragged(3, 100)
    for shift in range(6):
        program.push_to(queue, 3, None, (np.arange(3) + shift) % 3, rows)
    assert as_lists(rows) == [[0, 2, 1] * 2, [1, 0, 2] * 2, [2, 1, 0] * 2]
    with pytest.raises(ValueError, match="7 work-items at most"):
        program.push_to(queue, 8, None, np.arange(8), rows)
    program.push_to(queue, 4, None, np.array([0, 2, 1, 2]), rows)
    with pytest.raises(clcoop.DeviceError, match="two work-items of one launch used row 2"):
        rows.check()


@pytest.mark.parametrize(
    ("how", "message"),
    list(
        enumerate(["row 2 .* left open", "row 2 .* left open", "after coop_row_close", "row 9 of"])
    ),
)
def test_a_misused_open_row(queue, program, new_ragged, how, message):
    rows = new_ragged(5, 100)
    for _ in range(2):
        program.misuse(queue, 1, None, rows, how)
        with pytest.raises(clcoop.DeviceError, match=message):
            rows.get()


@pytest.mark.variety
def test_other_types_side_by_side(queue, program, new_ragged):
    lengths = np.arange(100) % 41
    colours = new_ragged(100, lengths.sum(), [("bytes", np.uint8, 3)])
    vectors = new_ragged(100, 5000, cltypes.float2)
    small = new_ragged(100, lengths.sum(), np.uint8)
    program.other_types(queue, 100, None, colours, vectors, small)
    expected = np.column_stack([np.repeat(np.arange(100), lengths), places(lengths)])
    assert np.array_equal(colours.get()[1]["bytes"], np.insert(expected, 2, 9, axis=1))
    assert np.array_equal(vectors.get()[1].view(np.float32).reshape(-1, 2), expected)
    assert np.array_equal(small.get()[1], places(lengths))


def test_rows_from_a_failed_list_fail_too(queue, program, new_ragged, new_list):
    good, failed = new_list(2), new_list(0)
    good.extend([4, 5])
    program.beside_list(queue, 1, None, good, new_ragged(1, 1), failed)
    one, other, third = (new_ragged(1, 9) for _ in range(3))
    program.from_list(queue, 1, None, good, one, other)
    assert as_lists(one) == [[4, 5]]
    program.from_list(queue, 1, None, failed, one, other)
    program.beside_list(queue, 1, None, failed, third, new_list(1))
    for rows in (one, other, third):
        with pytest.raises(clcoop.CapacityError, match="this Ragged is incomplete"):
            rows.get()


@pytest.mark.parametrize("capacity", [60, 5000])  # with the same chunks, and with longer ones
def test_reserve_keeps_the_rows(count_up, new_ragged, capacity):
    rows = new_ragged(4, 50)
    count_up(rows, [3, 0, 38, 8])
    rows.reserve(capacity)
    rows.reserve(1)
    count_up(rows, [1, 1, capacity - 52, 1], first=100)
    long_row = [*range(38), *range(100, capacity + 48)]
    assert as_lists(rows) == [[0, 1, 2, 100], [100], long_row, [*range(8), 100]]
    assert rows.capacity == capacity


def test_a_failure_survives_reserve(queue, program, count_up, new_ragged):
    full, left_open, bad_row = (new_ragged(4, 11) for _ in range(3))
    count_up(full, [900, 0, 2, 0])
    program.misuse(queue, 1, None, left_open, 0)
    program.misuse(queue, 1, None, bad_row, 3)
    for rows in (full, left_open, bad_row):
        rows.reserve(1000)
    count_up(full, [50, 1, 1, 0])
    with pytest.raises(clcoop.CapacityError, match=r"954 items .* before reserve"):
        full.get()
    with pytest.raises(clcoop.CapacityError, match="capacity of 954"):
        full.lists()[1].get()
    for rows, message in ((left_open, r"row 2 .* left open"), (bad_row, "row 9 of")):
        with pytest.raises(clcoop.DeviceError, match=message):
            rows.get()
    full.clear()
    count_up(full, [1000, 0, 0, 0])
    assert as_lists(full)[0] == list(range(1000))


def test_reserve_without_room_changes_nothing(queue, count_up):
    def allocator(nbytes):  # every driver refuses a size of 0
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, nbytes * (nbytes < 2**16))

    rows = clcoop.Ragged(queue, np.int32, 2, 10, allocator=allocator)
    count_up(rows, [2, 1])
    with pytest.raises(clcoop.DeviceError, match="no room"):
        rows.reserve(10**5)
    assert (as_lists(rows), rows.capacity) == ([[0, 1], [0]], 10)


def test_collect_undoes_a_launch_and_grows_the_rows(queue, program, new_ragged, monkeypatch):
    monkeypatch.setattr(ragged, "_LAST_TOKEN", 2 * GROUP)  # so the tokens start over
    rows, lengths = new_ragged(3, 0), np.array([5, 0, 70], np.int32)
    for first in (0, 100, 200):
        clcoop.collect(program.count_up_open, queue, GROUP, GROUP, lengths, 3, first, rows)
    assert as_lists(rows) == [[f + n for f in (0, 100, 200) for n in range(k)] for k in lengths]


def test_collect_gives_rows_that_fitted_no_duplicates(queue, program, new_ragged, new_list):
    source, rows, other = new_list(2), new_ragged(1, 9), new_ragged(1, 1)
    source.extend([4, 5])
    clcoop.collect(program.from_list, queue, 1, None, source, rows, other)
    clcoop.collect(program.beside_list, queue, 1, None, source, rows, out := new_list(0))
    assert (as_lists(rows), rows.capacity) == ([[4, 5, 2]], 9)
    assert (as_lists(other), out.get().tolist()) == ([[1, 1]], [1])
    with pytest.raises(clcoop.DeviceError, match="left open"):
        clcoop.collect(program.misuse, queue, 1, None, new_ragged(5, 0), 0)


def test_lists_go_on_to_kernels_and_segments(queue, program, count_up, new_ragged, new_list):
    rows, sums = new_ragged(3, 20), new_list(3)
    count_up(rows, [2, 0, 7])
    offsets, values = rows.lists()
    rows.clear()
    assert (offsets.get().tolist(), values.get().tolist()) == ([0, 2, 2, 9], [0, 1, *range(7)])
    program.sum_rows(queue, 3, 1, offsets, values, sums)
    assert sorted(sums.get()) == [0, 1, 21]
    assert clcoop.reduce(values, segments=offsets).get().tolist() == [1, 0, 21]
    assert [each.get().tolist() for each in new_ragged(0, 0).lists()] == [[0], []]


@pytest.mark.parametrize("is_misused", [False, True])
def test_a_failure_passes_through_lists(queue, program, new_ragged, new_list, is_misused):
    rows, sums = new_ragged(3, 2), new_list(3)
    if is_misused:
        program.misuse(queue, 1, None, rows, 0)
    else:
        program.push_to(queue, 3, None, np.arange(3), rows)
    offsets, values = rows.lists()
    program.sum_rows(queue, 3, 1, offsets, values, sums)
    error = clcoop.DeviceError if is_misused else clcoop.CapacityError
    for result in (offsets, values, sums, clcoop.reduce(values, segments=offsets)):
        with pytest.raises(error, match="rows of a Ragged") as caught:
            result.get()
        assert is_misused or caught.value.needed == 3


@pytest.mark.large
def test_an_out_of_order_queue(unordered_queue, program, gate):
    queue, rows = unordered_queue, clcoop.Ragged(unordered_queue, np.int32, 2, 10)
    program.push_to(queue, 2, None, upload(queue, [0, 1]), rows, wait_for=[gate])
    rows.clear()
    for order in ([1, 0], [0, 1]):
        program.push_to(queue, 2, None, np.array(order), rows)
        rows.reserve(2 * rows.capacity)
    _, values = rows.lists()
    release(gate)
    assert (as_lists(rows), values.get().tolist()) == ([[1, 0], [0, 1]], [1, 0, 0, 1])


@pytest.mark.host
def test_wrong_arguments(queue, program, new_ragged):
    for rows, capacity, message in ((-1, 1, "rows must"), (1, 2**32, "capacity must")):
        with pytest.raises(ValueError, match=message):
            new_ragged(rows, capacity)
    with pytest.raises(ValueError, match="use fewer of either"):
        new_ragged(2**31 - 1, 1, [("bytes", np.uint8, 4096)])
    with pytest.raises(TypeError, match="but got a Ragged of float32"):
        program.push_to(queue, 1, None, np.array([0]), new_ragged(1, 1, np.float32))
    with pytest.raises(ValueError, match="capacity must"):
        new_ragged(1, 1).reserve(2**32)
    with pytest.raises(TypeError, match="not a Ragged"):
        program.push_to(queue, rows := new_ragged(1, 1), None, np.array([0]), rows)
