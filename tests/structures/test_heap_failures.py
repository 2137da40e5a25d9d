"""A heap that is full or misused, its statistics, views and debug mode."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
from helpers import release, zeros

import clcoop
from clcoop.structures.storage import FinishKernel

SIZES = [24, 3000]  # a slot and a run, in a heap of 2^16 bytes


def test_running_out_leaves_live_blocks_whole_and_is_reported_once(heaps, new_heap):
    heap, numbers = new_heap(2**16), np.arange(500, dtype=np.int32)
    (kept,) = heaps.take(heap, [2000])
    heap.view(kept, 500, np.int32).set(numbers)
    sizes = np.tile([100, 700, 3000], 100)
    heaps.give(heap, heaps.take(heap, sizes))  # a later launch does not hide the failure
    with pytest.raises(clcoop.CapacityError, match="heap of 65536 bytes ran out") as caught:
        heap.check()
    assert np.array_equal(heap.view(kept, 500, np.int32).get(), numbers)
    assert heap.used == 2048
    assert heaps.take(new_heap(caught.value.needed), [2000, *sizes]).all()


@pytest.mark.parametrize("size", [2**16 + 1, 2**32 + 16, 2**63, 2**64 - 1])
@pytest.mark.parametrize("debug", [False, True])
def test_a_request_larger_than_the_heap_fails_alone(heaps, new_heap, size, debug):
    heap = new_heap(2**16, debug)
    assert (heaps.take(heap, [16, size, 5000]) != 0).tolist() == [True, False, True]
    with pytest.raises(clcoop.CapacityError):
        heap.check()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("launches", [1, 2])
def test_a_double_free_is_reported_and_changes_nothing(heaps, new_heap, size, launches):
    heap = new_heap(2**16)
    refs = heaps.take(heap, [size] * 3)
    for _ in range(launches):
        heaps.give(heap, [refs[1]] * (1 if launches == 2 else 70))
    with pytest.raises(clcoop.DeviceError, match=f"{refs[1]:#x}, which is not a live block"):
        heap.check()
    more = heaps.take(heap, [size] * 4)
    assert len({refs[0], refs[2], *more} - {0}) == heap.statistics().sizes["blocks"].sum() == 6


def test_a_double_free_after_the_page_has_another_size(heaps, new_heap):
    heap = new_heap(2**16)
    refs = np.sort(heaps.take(heap, [16] * 8))
    heaps.give(heap, refs)
    heaps.give(heap, refs[refs != heaps.take(heap, [48])])
    with pytest.raises(clcoop.DeviceError, match="not a live block"):
        heap.check()
    assert heap.used == 48


def test_references_that_were_never_given(heaps, new_heap):
    heap, other = new_heap(2**16), new_heap(2**16)
    slot, run = map(int, heaps.take(heap, SIZES))
    foreign = [1, 16, 2**64 - 1, run - 16, run + heap.nbytes, *heaps.take(other, SIZES)]
    inside = [slot + 1, slot + 16, slot ^ 32, run + 16, run + 1024, run + 4096]
    for refs, message in ((foreign, "not one of this heap's"), (inside, "not a live block")):
        for ref in refs:
            heaps.give(heap, [ref])
            with pytest.raises(clcoop.DeviceError, match=message):
                heap.check()
    assert heap.used == 32 + 3072
    heaps.give(heap, [0, slot, run])
    heap.check()
    assert heap.used == 0


def test_a_write_through_a_foreign_reference_harms_no_block(heaps, new_heap):
    heap = new_heap(1024)
    view = heap.view(heaps.take(heap, [1024])[0], 1024, np.uint8)
    view.set(np.zeros(1024, np.uint8))
    heaps.poke(heap, 12345, 100)
    heaps.take(heap, [1])
    with pytest.raises(clcoop.DeviceError, match=r"0x3039 as a reference.*Also.*ran out"):
        heap.check()
    assert not view.get().any()


def test_overwritten_bookkeeping_gives_no_block_twice(queue, heaps, new_heap):
    heap = new_heap(1024)
    for page in range(heap._layout.pages):
        ones = (np.uint32(2**32 - 1), heap._layout.live_word_offset(page, 0), 4)
        cl.enqueue_fill_buffer(queue, heap._state, *ones)
    assert not heaps.take(heap, [16]).any()
    for _ in range(2):
        with pytest.raises(clcoop.DeviceError, match="overwritten the heap's bookkeeping"):
            heap.check()


@pytest.mark.host
@pytest.mark.large
def test_a_failure_during_a_check_is_left_for_the_next(queue, heaps, new_heap, gate):
    heap = new_heap(1024)
    heaps.take(heap, [2000])
    with ThreadPoolExecutor() as threads:
        first = threads.submit(heap.check, wait_for=[gate])
        while not (heap._unseen or first.done()):
            time.sleep(0.001)
        heaps.program.poke(queue, 1, None, heap, 12345, 0, 0)
        release(gate)
        assert isinstance(first.exception(), clcoop.CapacityError)
    with pytest.raises(clcoop.DeviceError, match="0x3039"):
        heap.check()


def test_a_failed_list_is_passed_on(queue, heaps, new_heap, new_list):
    one, other, failed = new_heap(1024), new_heap(1024), new_list(0, np.uint64)
    heaps.program.overflow(queue, 1, 1, failed)
    heaps.program.give_listed(queue, 1, 1, failed, one, other)
    for heap in (one, other):
        with pytest.raises(clcoop.CapacityError, match="this heap is incomplete"):
            heap.check()
        heap.check()


def test_a_failed_grid_is_passed_on(queue, heaps, new_heap):
    heap = new_heap(1024)
    heaps.program.forget_to_join(queue, None, None, clcoop.Grid(queue), heap, heaps.take(heap, [1]))
    with pytest.raises(clcoop.DeviceError, match="this heap may be wrong"):
        heap.check()


def test_debug_mode_keeps_alignment_and_survives_a_lost_label(heaps, new_heap):
    heap = new_heap(2**17, debug=True)
    refs = heaps.take(heap, np.repeat([32, 64, 96, 128, 192, 384], 5))  # it checks the alignment
    heaps.poke(heap, refs[0], 55)  # past the guard, in the label
    with pytest.raises(clcoop.DeviceError, match=f"outside the block {refs[0]:#x}"):
        heap.check()
    assert (refs[0], -1, -1, "?") in heap.leaks().tolist()


def test_reset_forgets_blocks_and_failures(heaps, new_heap):
    heap = new_heap(2**14)
    refs = heaps.take(heap, [100] * 200)
    heap.reset()
    heap.check()
    assert heap.used == 0
    heaps.give(heap, refs[refs != 0][:1])
    with pytest.raises(clcoop.DeviceError, match="not a live block"):
        heap.check()
    assert heaps.take(heap, [2**14]).all()


def test_statistics(heaps, new_heap):
    heap = new_heap(2**16)  # 64 pages of 1,024 bytes
    refs = np.sort(heaps.take(heap, [60] * 32))
    heaps.give(heap, refs[np.arange(32) % 4 != 0])
    heaps.take(heap, [2000, 2048])
    found = heap.statistics()
    assert found.sizes.tolist() == [(64, 8, 512, 2048, 0.75), (2048, 2, 4096, 4096, 0)]
    assert (found.used, found.free) == (4608, 58 * 1024)
    assert 40 * 1024 < found.largest_free <= found.free
    assert str(found).splitlines()[2].split() == ["64", "8", "512", "2,048", "75.0%"]


@pytest.mark.parametrize("size", [1, 16, 33, 3000])
def test_debug_mode_catches_a_write_past_the_end(heaps, new_heap, size):
    heap = new_heap(2**16, debug=True)
    refs = heaps.take(heap, [size] * 3)
    heaps.poke(heap, refs[1], size - 1)
    heap.check()
    heaps.poke(heap, refs[1], size)
    overrun = f"wrote outside the block {refs[1]:#x}"
    with pytest.raises(clcoop.DeviceError, match=overrun):
        heap.check()
    heaps.give(heap, refs)
    with pytest.raises(clcoop.DeviceError, match=overrun):  # this time, the free has found it
        heap.check()
    assert heap.used == 0


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("launches", [1, 2])
def test_debug_mode_catches_a_use_after_a_free(queue, heaps, new_heap, size, launches):
    heap = new_heap(2**16, debug=True)
    kept, freed = map(int, heaps.take(heap, [size] * 2))
    heaps.poke(heap, kept + size - 16, 0)  # a reference into a block is not mistaken for one
    heap.check()
    if launches == 2:
        heaps.give(heap, [freed])
    heaps.program.give_and_poke(queue, 1, 1, heap, freed if launches == 1 else 0, freed)
    with pytest.raises(clcoop.DeviceError, match=f"coop_deref was given {freed:#x}.*been freed"):
        heap.check()
    assert heap.leaks()["ref"].tolist() == [kept]


def test_debug_mode_lists_leaks(queue, heaps, new_heap):
    heap, sizes = new_heap(2**18, debug=True), np.array([5, 0, 5000, *[70] * 1100])
    refs, empty = heaps.take(heap, sizes), zeros(queue, 1, np.uint64)
    heaps.program.take_nothing(queue, 1, 1, heap, empty)
    heaps.give(heap, refs[3:5])
    expected = [(refs[i], sizes[i], i, "take") for i in (0, 2, *range(5, len(sizes)))]
    assert heap.leaks().tolist() == sorted([*expected, (empty.get()[0], 0, 0, "take_nothing")])
    heaps.give(heap, heap.leaks()["ref"])
    heap.check()
    assert len(heap.leaks()) == 0
    with pytest.raises(ValueError, match="debug=True"):
        new_heap(1024).leaks()


@pytest.mark.parametrize(("debug", "rooms"), [(False, [32, 3072]), (True, SIZES)])
def test_a_view_stays_within_a_live_block(heaps, new_heap, debug, rooms):
    heap = new_heap(2**16, debug)
    for ref, room in zip(map(int, heaps.take(heap, SIZES)), rooms, strict=True):
        heaps.poke(heap, ref, 5, 77)
        assert heap.view(ref, (2, room // 2), np.uint8).get()[0, 5] == 77
        with pytest.raises(ValueError, match=f"reaches past the block, which has {room}"):
            heap.view(ref, room + 1, np.uint8)
        heaps.give(heap, [ref])
        for wrong in (ref, 0, ref + 16, 2**70):
            with pytest.raises(ValueError, match="not a live block"):
                heap.view(wrong, 1, np.uint8)


@pytest.mark.large
def test_launches_keep_their_order_on_an_out_of_order_queue(heaps, unordered_queue, gate):
    queue, heap = unordered_queue, clcoop.Heap(unordered_queue, 2**16)
    refs, more = zeros(queue, 100, np.uint64), zeros(queue, 7, np.uint64)
    heaps.program.take_nothing(queue, 100, 1, heap, refs, wait_for=[gate])
    heap.reset()
    heaps.program.take_nothing(queue, 7, 1, heap, more)
    release(gate)
    assert heap.used == 7 * 16


@pytest.mark.host
def test_an_interrupted_launch_is_reported_until_a_reset(heaps, new_heap, monkeypatch):
    heap = new_heap(4096)
    with monkeypatch.context() as patch:
        patch.setattr(FinishKernel, "follow", lambda *args: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            heaps.take(heap, [16])
    for call in (heap.check, lambda: heaps.take(heap, [16])):
        with pytest.raises(clcoop.DeviceError, match="interrupted"):
            call()
    heap.reset()
    assert heaps.take(heap, [16]).all()


@pytest.mark.host
def test_wrong_arguments(queue, heaps):
    for kind, nbytes in ((clcoop.Heap, 1023), (clcoop.Heap, 2**35), (clcoop.Arena, -1)):
        with pytest.raises(ValueError, match="nbytes must be from"):
            kind(queue, nbytes)
    with pytest.raises(TypeError, match="nbytes must be an integer"):
        clcoop.Heap(queue, 1e6)
    with pytest.raises(TypeError, match=r"COOP_HEAP\(heap\)`, but got Arena: pass a clcoop.Heap"):
        heaps.give(clcoop.Arena(queue, 64), [0])
    with pytest.raises(TypeError, match="collect cannot undo"):
        clcoop.collect(heaps.program.give, queue, 1, None, clcoop.Heap(queue, 1024), None)


@pytest.mark.host
@pytest.mark.parametrize(
    ("header", "parameter", "body", "message"),
    [
        ("heap", "COOP_HEAP(h)", "global int *p = coop_malloc(h, 4);", "is not a pointer"),
        ("heap", "COOP_HEAP(h)", "coop_free(h, coop_deref(h, 0));", "is not a pointer"),
        ("heap", "int h", "coop_free(h, 0);", r"needs a parameter COOP_HEAP\(h\)"),
        ("arena", "int h", "coop_deref(h, 0);", "no arena or heap here"),
        ("arena", "COOP_HEAP(h)", "", "add #include <clcoop/heap.h>"),
        ("ragged", "int h", "coop_ragged_push(h, 0, 1);", r"COOP_RAGGED\(type, h\)"),
    ],
)
def test_build_errors_name_the_cure(queue, header, parameter, body, message):
    with pytest.raises(clcoop.BuildError, match=message):
        clcoop.build(queue, f"#include <clcoop/{header}.h>\nkernel void k({parameter}) {{{body}}}")
