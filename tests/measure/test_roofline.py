"""What roofline counts and says. Nothing here depends on how long anything takes."""

import sys

import numpy as np
import pyopencl as cl
import pytest
from helpers import zeros

import clcoop
from clcoop import Roofline, roofline
from clcoop.dispatch.workspace import workspace_of
from clcoop.measure.limits import Copier

pytestmark = pytest.mark.host
SOURCE = """
#include <clcoop/list.h>
kernel void twice(global const int *x, global int *y) { y[get_global_id(0)] = 2 * x[0]; }
kernel void push(COOP_LIST(int, out)) { coop_push(out, 1); }"""


@pytest.mark.parametrize(
    ("seconds", "nbytes", "share", "bound", "words"),
    [
        (1.05e-3, 10**9, 1 / 1.05, "memory", "bound by memory, with little left"),
        (5e-4, 10**9, 2, "memory", "beats a copy"),
        (1e-2, 10**9, 0.1, "memory", "falls short"),
        (1e-5, 1000, 0.5, "launch", "bound by launches"),
        (1e-3, 0, 0.005, "launch", "does not explain"),
    ],
)
def test_verdicts(seconds, nbytes, share, bound, words):
    found = Roofline(seconds, nbytes, copy_bandwidth=1e12, launch_seconds=5e-6)
    assert (found.share, found.bound) == (pytest.approx(share), bound)
    assert words in str(found)
    assert "copies at 1,000 GB/s, and a launch costs 5 us" in str(found)
    assert f"reaches {share:.0%} of the limit" in str(found)


@pytest.mark.large
def test_what_is_counted(queue):
    program, x, y = clcoop.build(queue, SOURCE), zeros(queue, 100), zeros(queue, 100)

    def in_place(x, y, one):
        x += y + one

    found = roofline(program.twice, queue, x.shape, None, x, y)
    assert (found.nbytes, found.bound, "counted once" in str(found)) == (800, "launch", True)
    assert found.bandwidth == 800 / found.seconds
    assert roofline(clcoop.fuse(in_place), x, y, y[0]).nbytes == 1204
    assert roofline(clcoop.reduce, x).nbytes == 408
    assert "counted once" not in str(roofline(lambda: x.copy(), nbytes=800))
    assert roofline(clcoop.fuse(np.add), x, y, out=x).nbytes == 1200
    with pytest.raises(clcoop.CapacityError, match="clears it"):
        roofline(program.push, queue, 1, None, clcoop.List(queue, np.int32, 1), nbytes=4)
    with pytest.raises(ValueError, match="another queue"):
        roofline(program.twice, queue, 1, None, x, y, queue=cl.CommandQueue(queue.context))


@pytest.mark.large
def test_it_waits_for_the_queue_that_has_the_work(queue, monkeypatch):
    waited, other, x = [], cl.CommandQueue(queue.context), zeros(queue, 100)
    module = sys.modules[roofline.__module__]
    monkeypatch.setattr(module, "seconds_per_call", lambda _, *queues: waited.append(queues) or 1)
    negative = clcoop.fuse(np.negative)
    roofline(negative, x.with_queue(None), queue=other)
    roofline(lambda x: negative(x, out=x, queue=other), x)
    roofline(lambda x: negative(x, queue=other), x, queue=queue)
    assert [other in queues for queues in waited] == [True] * 3


def test_each_way_of_copying_copies(queue):
    copier = Copier(workspace_of(queue).target, queue, 2**16)
    source, copy = np.zeros((2, 2**14), np.uint32)
    cl.enqueue_copy(queue, source, copier.source)
    for way in copier.ways.values():
        cl.enqueue_copy(queue, copier.copy, np.zeros_like(source))
        way()
        cl.enqueue_copy(queue, copy, copier.copy)
        assert source.all()
        assert (copy == source).all()


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("takes a kernel or a function", lambda queue: roofline(queue)),
        ("must be an integer", lambda queue: roofline(print, nbytes=1e9)),
        ("nbytes must be at least 0", lambda queue: roofline(print, nbytes=-1)),
        ("upload would be timed", lambda queue: roofline(print, np.ones(3))),
        ("pass queue=", lambda queue: roofline(lambda: None, nbytes=1)),
        ("pass nbytes=", lambda queue: roofline(lambda: None, queue=queue)),
    ],
)
def test_refusals(queue, message, call):
    with pytest.raises((TypeError, ValueError), match=message):
        call(queue)
