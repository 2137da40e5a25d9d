"""asarray, empty, zeros and full."""

import time

import numpy as np
import pyopencl as cl
import pytest
from helpers import as_list, random_items, release, same, upload

import clcoop

PAIR = np.dtype([("a", np.int16), ("b", np.uint8)])


@pytest.mark.parametrize(
    "view",
    [np.s_[...], np.s_[::-2, 1:], np.s_[:0], np.s_[2, 3, ...]],
    ids=["whole", "strided", "empty", "0D"],
)
@pytest.mark.parametrize("order", "CF")
def test_an_upload_is_a_copy(queue, view, order):
    host = random_items(35).reshape(5, 7, order=order)[view]
    expected, array = host.copy(), clcoop.asarray(host, queue=queue)
    host[...] = -1
    same(array, expected)


def test_the_other_byte_order_is_converted(queue):
    same(clcoop.asarray(np.array([1, 258], ">i4"), queue=queue), np.int32([1, 258]))


def test_what_is_on_the_device_stays(queue):
    x = upload(queue, np.int32([4, 5]))
    assert clcoop.asarray(x) is x
    same(clcoop.asarray(as_list(queue, x)), np.int32([4, 5]))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.complex64, bool, PAIR])
@pytest.mark.parametrize("shape", [7, (3, 4), (), (2, 0), range(2, 4)])
def test_zeros_in_used_memory(queue, shape, dtype):
    expected = np.zeros(shape, dtype)
    clcoop.full(expected.nbytes, 255, np.uint8, queue=queue)
    same(clcoop.zeros(shape, dtype, queue=queue), expected)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(-np.inf, "f4"), (2**64 - 1, "u8"), (np.int8(-3), "i2"), (1 - 2j, "c8"), (True, bool)],
)
def test_full(unordered_queue, value, dtype):
    same(clcoop.full((3, 5), value, dtype, queue=unordered_queue), np.full((3, 5), value, dtype))


def test_memory_is_used_again_without_its_failure(queue):
    own = cl.CommandQueue(queue.context, queue.device)
    failed = clcoop.take(np.int32([1]), clcoop.full(1000, 5, np.int32, queue=own))
    place = failed.base_data.int_ptr
    del failed
    array = clcoop.empty(1000, np.int32, queue=own)
    assert (array.base_data.int_ptr, array.get().shape) == (place, (1000,))


@pytest.mark.large  # a simulator runs a queue when it is flushed, and would wait for the gate
def test_another_queue_waits_for_the_memorys_last_user(queue, gate):
    own, other = (cl.CommandQueue(queue.context, queue.device) for _ in range(2))
    ones = clcoop.full(1000, 1, np.int64, queue=other)
    clcoop.scan(ones).get()
    cl.enqueue_barrier(own, wait_for=[gate])
    clcoop.zeros(1000, np.int64, queue=own)
    out = clcoop.scan(ones, out=clcoop.empty(1000, np.int64, queue=own), queue=other)
    other.flush()
    time.sleep(0.1)  # for a scan that did not wait to run first
    release(gate)
    own.finish()
    same(out, np.arange(1, 1001))


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: clcoop.empty(-1, "f4"), ValueError, "shape"),
        (lambda: clcoop.empty((2, 1.5), "f4"), TypeError, "shape"),
        (lambda: clcoop.zeros(2**50, "f4"), ValueError, "largest buffer"),
        (lambda: clcoop.zeros(3, None), TypeError, "dtype"),
        (lambda: clcoop.full(3, 300, "u1"), ValueError, "value"),
        (lambda: clcoop.full(3, 1.5, "i4"), ValueError, "value"),
        (lambda: clcoop.full(3, "1", "i4"), TypeError, "number"),
        (lambda: clcoop.asarray(["a"]), TypeError, "x"),
        (lambda: clcoop.asarray(np.ma.array([1], mask=[1])), TypeError, "mask"),
    ],
)
def test_refusals(make, error, words):
    with pytest.raises(error, match=words):
        make()
