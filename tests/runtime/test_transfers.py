"""Copies in chunks, which any device takes here, with small chunks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest
from helpers import as_list, random_bits, same

import clcoop
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.memory import transfers

pytestmark = pytest.mark.host
CHUNK = 1000


@pytest.fixture
def chunks(monkeypatch):
    """The sizes of the copies that have gone in chunks."""
    sizes, in_chunks = [], transfers._in_chunks

    def noted(queue, nbytes, move):
        sizes.append(nbytes)
        in_chunks(queue, nbytes, move)

    monkeypatch.setattr(transfers, "_has_own_memory", lambda device: True)
    monkeypatch.setattr(transfers, "CHUNK_BYTES", CHUNK)
    monkeypatch.setattr(transfers, "_in_chunks", noted)
    transfers._idle_buffers.cache_clear()
    yield sizes
    transfers._idle_buffers.cache_clear()


@pytest.mark.parametrize("size", [2 * CHUNK, 2 * CHUNK + 1, 20 * CHUNK - 1])
def test_there_and_back(queue, chunks, size):
    host = random_bits(size, np.uint8)
    same(clcoop.asarray(host, queue=queue), host)
    assert chunks == [size, size]


def test_views_arguments_and_lists(unordered_queue, chunks):
    host = random_bits((30, 101), np.int32)
    same(clcoop.asarray(host, queue=unordered_queue)[7:], host[7:])
    same(clcoop.scan(host.T, axis=0, queue=unordered_queue), host.T.cumsum(0))
    before = len(chunks)
    same(as_list(unordered_queue, host), host)
    assert (before >= 3, chunks[-1]) == (True, host.nbytes)


@pytest.mark.parametrize("is_list", [False, True])
def test_a_write_between_two_chunks_is_not_mixed_in(queue, chunks, monkeypatch, is_list):
    x = clcoop.zeros(CHUNK, np.int64, queue=queue)
    x = as_list(queue, x) if is_list else x
    view, copy = clcoop.asarray(x), cl.enqueue_copy

    def cut_in(*args, **options):
        if options.get("src_offset") == 3 * CHUNK:
            clcoop.scan(np.ones(CHUNK, np.int64), out=view)
        return copy(*args, **options)

    monkeypatch.setattr(cl, "enqueue_copy", cut_in)
    same(x, np.arange(1, CHUNK + 1))


def test_no_helper_is_waited_for_under_the_lock(queue, chunks):
    """A finalizer on its thread may need that."""
    host = random_bits(9 * CHUNK, np.uint8)
    with ENQUEUE_LOCK:
        same(clcoop.asarray(host, queue=queue), host)
    assert not chunks


def test_a_failure_is_raised_first(queue, chunks):
    with pytest.raises(clcoop.DeviceError, match="out of range"):
        clcoop.take(np.int32([1]), clcoop.full(CHUNK, 5, np.int32, queue=queue)).get()


@pytest.mark.large
def test_threads_do_not_share_chunks(queue, chunks):
    hosts = [random_bits(30 * CHUNK, np.uint8, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as threads:
        copies = list(threads.map(lambda host: clcoop.asarray(host, queue=queue).get(), hosts))
    np.testing.assert_array_equal(copies, hosts)


def test_an_interrupted_copy_spoils_no_later_one(queue, chunks, monkeypatch):
    host, copy = random_bits(9 * CHUNK, np.uint8), cl.enqueue_copy

    def interrupted(*args, **options):
        event = copy(*args, **options)
        if options.get("dst_offset") == 3 * CHUNK:
            raise InterruptedError
        return event

    with monkeypatch.context() as patch:
        patch.setattr(cl, "enqueue_copy", interrupted)
        with pytest.raises(InterruptedError):
            clcoop.asarray(~host, queue=queue)
    same(clcoop.asarray(host, queue=queue), host)
