"""What a heap hands out, and when freed memory comes back."""

import numpy as np
import pyopencl as cl
import pytest
from helpers import GROUP, assert_apart, is_simulator, many, padded_to, upload, zeros

import clcoop
from clcoop.runtime.device import probes
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.structures.heap.layout import CLASS_BYTES, HeapLayout


@pytest.fixture
def reuses(queue):
    """Whether a freed block can be handed out again within its launch."""
    return probes.path_of(queue.device).has_fence


def fill(heaps, heap, sizes):
    refs = heaps.take(heap, sizes)
    with pytest.raises(clcoop.CapacityError):
        heap.check()
    return refs


@pytest.mark.parametrize("group", [1, 33, GROUP])
def test_blocks_of_all_sizes_lie_apart_and_come_back(queue, heaps, new_heap, group):
    random, count = np.random.default_rng(0), 33 * (many(queue) // 330)
    sizes = (2 ** random.uniform(0, 11, count)).astype(np.int64) * (random.random(count) < 0.7)
    sizes[:3] = 40_000, 70_001, 1
    heap = new_heap(2 * int(sizes.sum()) + 2**18)
    refs = heaps.take(heap, sizes, group)
    heap.check()
    assert np.array_equal(refs != 0, sizes != 0)
    assert sizes.sum() <= heap.used < 1.25 * sizes.sum() + 16 * count

    kept = random.random(count) < 0.5
    heaps.give(heap, random.permutation(refs[~kept]))
    refs[~kept] = heaps.take(heap, sizes * ~kept, group)[~kept]
    assert np.array_equal(refs != 0, sizes != 0)
    assert_apart(refs, sizes)
    heaps.give(heap, refs)
    heap.check()
    assert (heap.used, heap.statistics().largest_free) == (0, heap.nbytes)


def test_each_size_gets_the_least_class_that_holds_it(queue, heaps, new_heap):
    heap = new_heap(2**20 if is_simulator(queue.device) else 2**26)
    classes = CLASS_BYTES[heap._layout.page_bytes // 2 >= CLASS_BYTES]
    heaps.take(heap, [1, *classes, *(classes[:-1] + 1)])
    sizes = heap.statistics().sizes
    assert (sizes["size"].tolist(), set(sizes["blocks"])) == (classes.tolist(), {2})


@pytest.mark.parametrize("nbytes", [1024, 5000, 2**16, 1_000_003])
def test_half_the_heap_beside_small_blocks(heaps, new_heap, nbytes):
    heap = new_heap(nbytes)
    assert 0.9 * nbytes < heap.nbytes <= nbytes
    refs = heaps.take(heap, [1, nbytes // 2, 16, 17])
    heap.check()
    heap.view(refs[1], nbytes // 2, np.uint8).set(np.zeros(nbytes // 2, np.uint8))
    heaps.give(heap, refs)
    assert heaps.take(heap, [heap.nbytes]).all()


def test_no_bytes_give_a_block_too(queue, heaps, new_heap):
    heap, refs = new_heap(4096), zeros(queue, 5, np.uint64)
    heaps.program.take_nothing(queue, 5, 1, heap, refs)
    assert (len(set(refs.get()) - {0}), heap.used) == (5, 80)


@pytest.mark.parametrize("size", [16, 64, 512, 1024, 4096])
def test_a_power_of_two_fills_the_whole_heap(heaps, new_heap, size):
    heap = new_heap(2**16)
    refs = fill(heaps, heap, np.full(2**16 // size + 40, size))
    assert np.count_nonzero(refs) * size == heap.used == heap.nbytes


@pytest.mark.large
@pytest.mark.parametrize("sizes", ["small", "large", "powers", 2**12, 2**17, 2**20])
def test_how_much_of_a_gibibyte_is_filled(queue, heaps, sizes):
    random, heap = np.random.default_rng(0), clcoop.Heap(queue, 2**30)
    asked = (
        {
            "small": random.integers(4, 8193, 2**18),
            "large": random.integers(4, 2**20, 2**12),
            "powers": (2 ** random.uniform(4, 20, 2**14)).astype(int),
        }.get(sizes)
        if isinstance(sizes, str)
        else np.full(2**30 // sizes + 256, sizes)
    )
    refs = fill(heaps, heap, asked)
    assert asked[refs != 0].sum() >= 2**30 * (0.75 if isinstance(sizes, str) else 0.99)


def test_pages_of_small_blocks_serve_large_ones_in_the_next_launch(queue, heaps, new_heap):
    heap = new_heap(2**13 if is_simulator(queue.device) else 2**22)
    heaps.give(heap, fill(heaps, heap, np.full(heap.nbytes // 16 + 1, 16)))
    large = heaps.take(heap, np.full(64, heap.nbytes // 64))
    heaps.give(heap, large)
    assert large.all()
    assert heaps.take(heap, np.full(heap.nbytes // 32, 32)).all()
    heap.check()


def test_scattered_holes_are_all_found(queue, heaps, new_heap):
    heap = new_heap(2**13 if is_simulator(queue.device) else 2**23)
    refs = heaps.take(heap, np.full(heap.nbytes // 16, 16))
    holes = np.random.default_rng(0).permutation(refs)[: len(refs) // 7]
    heaps.give(heap, holes)
    again = fill(heaps, heap, np.full(len(holes) + 9, 16))
    assert sorted(again[again != 0]) == sorted(holes)


def test_runs_fit_between_others_or_fail(heaps, new_heap):
    heap = new_heap(2**20)
    page = heap._layout.page_bytes
    refs = np.sort(heaps.take(heap, np.full(heap.nbytes // page, page)))
    heaps.give(heap, refs[np.arange(len(refs)) % 4 != 0])
    assert heap.statistics().largest_free == 3 * page
    assert not fill(heaps, heap, np.full(64, 4 * page)).any()
    assert sorted(heaps.take(heap, np.full(len(refs) // 4, 3 * page))) == sorted(refs[1::4])


@pytest.mark.parametrize("pages", [0.001, 0.05, 0.5, 1, 3])
def test_a_full_heap_hands_a_freed_block_out_again(queue, heaps, new_heap, reuses, pages):
    heap = new_heap(2**13 if is_simulator(queue.device) else 2**24)
    size = int(pages * heap._layout.page_bytes) or 1
    held = fill(heaps, heap, np.full(heap.nbytes // max(size, 16) + 1, size))
    count, refs = np.count_nonzero(held), upload(queue, padded_to(GROUP, held[held != 0]))
    heaps.program.give_and_take(queue, refs.size, GROUP, heap, size, refs)
    if reuses:
        heap.check()
        assert np.count_nonzero(refs.get()) == count
        assert_apart(refs.get(), size)
    else:
        assert not refs.get().any()
        assert heaps.take(heap, np.full(count, size)).all()


@pytest.mark.large
@pytest.mark.parametrize("words", [4, 3000])
def test_a_grid_frees_and_takes_again_in_one_launch(queue, heaps, new_heap, reuses, words):
    heap, grid, count = new_heap(2**22), clcoop.Grid(queue), 2**19 // words
    refs, damaged = zeros(queue, count, np.uint64), zeros(queue, 1, np.uint32)
    rounds = 6 if reuses else 1
    heaps.program.pass_on(queue, None, None, grid, heap, refs, count, words, rounds, damaged)
    grid.check()
    heap.check()
    assert (damaged.get()[0], heap.used) == (0, 0)


def churn(queue, heaps, heap, work_items, steps, launches, most_words):
    """Gives the number of calls, and of failed mallocs."""
    refs, owners = zeros(queue, 4 * work_items, np.uint64), zeros(queue, 4 * work_items, np.uint32)
    counts = zeros(queue, 3, np.uint32)
    for launch in range(launches):
        args = (heap, refs, owners, steps, most_words, launch, 1001 * launch, counts)
        heaps.program.churn(queue, work_items, GROUP, *args)
    calls, damaged, failed = counts.get()
    assert damaged == 0
    assert heap.statistics().sizes["blocks"].sum() == np.count_nonzero(refs.get())
    heaps.give(heap, refs.get())
    assert (heap.used, heap.statistics().free) == (0, heap.nbytes)
    return calls, failed


@pytest.mark.large
def test_churn_finds_no_overlap_and_no_leak(queue, heaps, reuses):
    is_gpu = queue.device.type == cl.device_type.GPU
    work_items, steps = (2**18, 100 if reuses else 10) if is_gpu else (2**13, 32)
    heap = clcoop.Heap(queue, work_items * (1024 if reuses else 4096))
    most_words = heap._layout.page_bytes // 4
    calls, failed = churn(queue, heaps, heap, work_items, steps, 40, most_words)
    heap.check()
    assert (failed, calls >= (10**9 if is_gpu and reuses else 10**7)) == (0, True)


@pytest.mark.parametrize("debug", [False, True])
def test_churn_in_a_heap_that_keeps_running_out(queue, heaps, new_heap, debug):
    work_items = 64 if is_simulator(queue.device) else 2**12
    heap = new_heap(256 * work_items, debug)
    calls, failed = churn(queue, heaps, heap, work_items, 12, 6, heap._layout.page_bytes)
    assert 0 < failed < 0.9 * calls
    with pytest.raises(clcoop.CapacityError):
        heap.check()


@pytest.mark.large
@pytest.mark.parametrize("share", [0.3, 0.95])
def test_the_pages_held_stay_level_under_churn(queue, heaps, share):
    random, heap = np.random.default_rng(0), clcoop.Heap(queue, 2**24)
    sizes = random.choice([16, 48, 256], int(share * 2**24 / 107))
    refs, held = heaps.take(heap, sizes), []
    for _ in range(30):
        chosen = np.flatnonzero(random.random(len(sizes)) < 0.3)
        heaps.give(heap, refs[chosen])
        refs[chosen] = heaps.take(heap, sizes[chosen])
        held.append(heap.nbytes - heap.statistics().free)
    heap.check()
    assert_apart(refs, sizes)
    assert max(held) < 1.25 * heap.used


@pytest.mark.host
def test_floats_divide_a_page_into_its_slots():
    """As coop__whole_quotient does, with the 2.5 ulps that OpenCL allows a division."""
    for shift in range(7, HeapLayout.of(LAYOUT.MOST_BLOCK_BYTES).page_shift + 1):
        sizes = CLASS_BYTES[2**shift // 2 >= CLASS_BYTES]
        for totals in (2**shift, 2**shift // sizes * sizes):
            exact = totals / sizes
            for ulps in (-2.5, 2.5):
                quotient = np.float32(exact + ulps * np.spacing(np.float32(exact)))
                np.testing.assert_array_equal(
                    np.int64(quotient + np.float32(0.09375)), totals // sizes
                )


@pytest.mark.large
def test_sizes_that_come_one_after_another_fill_the_heap(heaps, queue):
    heap, classes = clcoop.Heap(queue, 2**28), CLASS_BYTES[2:20]
    assert heaps.take(heap, np.repeat(classes, int(0.78 * 2**28) // len(classes) // classes)).all()


def test_a_small_block_after_a_large_one_has_made_room(queue, heaps, new_heap, reuses):
    heap, refs = new_heap(2**16), zeros(queue, 2, np.uint64)
    heaps.program.make_room(queue, 1, 1, heap, heap.nbytes, refs)
    assert (refs.get() != 0).tolist() == [False, reuses]


def test_lanes_that_use_two_heaps(queue, heaps, new_heap):
    one, other, refs = new_heap(2**16), new_heap(2**16), zeros(queue, 300, np.uint64)
    heaps.program.from_two(queue, 300, None, one, other, refs)
    assert (one.used, other.used) == (200 * 48, 100 * 48)
    heaps.program.from_two(queue, 300, None, one, one, refs)
    assert one.used == 500 * 48
    assert_apart(refs.get(), 48)


@pytest.mark.large
def test_a_heap_past_4_gibibytes(queue, heaps):
    if queue.device.max_mem_alloc_size < 5 * 2**30:
        pytest.skip("the device has no buffer of that size")
    heap = clcoop.Heap(queue, 4608 * 2**20)
    sizes = [2**31, 2**31 + 1, 100]
    refs = heaps.take(heap, sizes)
    for value, (ref, size) in enumerate(zip(refs, sizes, strict=True), start=1):
        heaps.poke(heap, ref, size - 1, value)
    ends = [
        heap.view(ref, size, np.uint8)[-1:].get() for ref, size in zip(refs, sizes, strict=True)
    ]
    assert (np.ravel(ends).tolist(), heap.used > 2**32) == ([1, 2, 3], True)
    heaps.give(heap, refs)
    heap.check()
    assert heap.used == 0


@pytest.mark.host
def test_every_size_of_heap_has_a_layout_within_its_limits():
    for nbytes in (
        2**power + step for power in range(10, 35) for step in (0, 2**power - 1, 2**power // 8192)
    ):
        layout = HeapLayout.of(nbytes)
        assert 8 <= layout.pages <= LAYOUT.MOST_PAGES
        assert layout.page_bytes // 2 <= CLASS_BYTES[-1]
        assert layout.state_bytes < 0.04 * nbytes + 2**19
