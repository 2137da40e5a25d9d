"""Ctrl-C and forks, each in a process of its own."""

import os
import sys

import pyopencl as cl
import pytest
from helpers import run_python

from clcoop.runtime.device import paths, workarounds

pytestmark = [
    pytest.mark.host,
    pytest.mark.large,
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and setitimer"),
]

INTERRUPTED = """
import random, signal, sys, threading
import numpy as np, pyopencl.array as cla, clcoop

queue, host = clcoop.default_queue(), np.arange(100, dtype=np.float32)
x, double = cla.to_device(queue, host), clcoop.fuse(lambda x: 2 * x)
out, step = clcoop.List(queue, np.float32, 100), clcoop.stencil(lambda u: 2 * u[0])

def all_are_right():
    kept = clcoop.select(x, "x < 9", out=out)
    results = clcoop.scan(x), clcoop.select(x, "x < 5"), clcoop.reduce(kept), double(x), step(x)
    expected = host.cumsum(), host[:5], 36, 2 * host, 2 * host
    return all(np.array_equal(each.get(), right) for each, right in zip(results, expected))

assert all_are_right()
signal.signal(signal.SIGALRM, signal.default_int_handler)
dropped = []  # Python drops an interrupt in a finalizer, and would drop one in a hook's own code
sys.unraisablehook = dropped.append
for _ in range(1500):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 6e-4))
        while KeyboardInterrupt not in [error.exc_type for error in dropped]:
            assert all_are_right()
    except KeyboardInterrupt:
        pass
    dropped.clear()
    answers = []
    other = threading.Thread(target=lambda: answers.append(all_are_right()), daemon=True)
    other.start()
    other.join(30)
    assert answers == [True], answers
"""

FORKED = """
import os, signal, sys, time
import numpy as np, pyopencl as cl, pyopencl.array as cla, clcoop

host = np.arange(10_000, dtype=np.int32)
calls = [lambda: clcoop.reduce(host).get()]
if sys.argv[1] == "clcoop":
    queue = clcoop.default_queue()
    x, total, items = cla.to_device(queue, host), clcoop.reduce(host), clcoop.select(host, "true")
    keep = clcoop.build(queue, "kernel void keep(global int *x) { x[0] = 0; }").keep
    queue.finish()
    calls += [total.get, lambda: items.get().sum()]
    calls += [lambda: (keep(queue, 1, 1, x), x.get().sum())[1]]
elif sys.argv[1] == "pyopencl":
    queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))
    cla.to_device(queue, host)
    calls = [lambda: clcoop.reduce(host, queue=queue).get()]
time.sleep(0.5)  # on Intel's runtime a fork just after the start can hang, as the manual says
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(120)
for call in calls:
    try:
        print("right" if call() == host.sum() else "wrong", flush=True)
    except clcoop.DeviceError as error:
        print("refused" if "spawn" in str(error) else error, flush=True)
os._exit(0)
"""


def test_ctrl_c_at_any_moment_leaves_every_thread_going():
    result = run_python("-c", INTERRUPTED)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("first_user", ["nobody", "clcoop", "pyopencl"])
def test_a_forked_process_works_or_is_refused(queue, first_user):
    is_nvidia = paths.compute_capability(queue.device) is not None
    if first_user == "pyopencl" and (is_nvidia or "PYOPENCL_CTX" not in os.environ):
        pytest.skip("only PoCL shows that it was started, and PyOpenCL must choose this device")
    cannot_survive = is_nvidia or workarounds.has_lasting_threads(queue.device)
    result = run_python("-c", FORKED, first_user)
    assert result.returncode == 0, result.stderr
    expected = "refused" if cannot_survive and first_user != "nobody" else "right"
    assert set(result.stdout.splitlines()) == {expected}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_running_out_of_address_space_is_an_error(queue):
    if queue.device.type != cl.device_type.CPU:
        pytest.skip("the device's memory is not the process's")
    code = """
import resource, numpy as np, clcoop
queue, add = clcoop.default_queue(), clcoop.fuse(np.add)
column, row = np.ones((2**14, 1), np.int32), np.ones(2**14, np.int32)
add(column[:2], row).get()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
for make in (lambda: add(column, row), lambda: clcoop.Arena(queue, 2**30)):
    try:
        make()
    except clcoop.DeviceError as error:
        print(error)
print(add(column[:2], row).get().sum())"""
    result = run_python("-c", code)
    assert result.stdout.count("no room") == 2, result.stderr
    assert result.stdout.split()[-1] == str(2**16)
