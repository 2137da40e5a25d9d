"""Loops: both modes, their stops, and their arguments."""

import threading

import numpy as np
import pyopencl as cl
import pytest
from helpers import many, release, upload, zeros
from pyopencl import cltypes

import clcoop
from clcoop import Loop, Phase
from clcoop.algorithms.loop import pace as loop_pace

MODES = ("persistent", "launches", "auto")
each_mode = pytest.mark.parametrize("mode", MODES[:2])

# Conjugate gradients, for the matrix with `diagonal` on its diagonal and `beside` next to it.
GRADIENTS = [
    Phase("p[i] = r[i] + beta * p[i];"),
    Phase(
        "q[i] = diagonal * p[i] + beside * (p[(i + 1) % n] + p[(i + n - 1) % n]);pq = p[i] * q[i];",
        reduce={"pq": "add"},
        then="alpha = rr / pq;",
    ),
    Phase(
        "x[i] += alpha * p[i]; r[i] -= alpha * q[i]; next_rr += r[i] * r[i];",
        reduce={"next_rr": "add"},
        then="beta = next_rr / rr; rr = next_rr;",
    ),
]


def solve(queue, b, diagonal, beside, *, max_groups=None, **options):
    # The condition is true of NaN, which must still not pass for an answer.
    loop = Loop(queue, GRADIENTS, until="!(rr > 1e-6f)")
    loop._grid = clcoop.Grid(queue, max_groups=max_groups)
    args = {name: zeros(queue, b.size, np.float32) for name in "xpq"}
    args |= {"r": upload(queue, b), "n": b.size}
    args |= {"diagonal": np.float32(diagonal), "beside": np.float32(beside)}
    state = dict.fromkeys(("alpha", "beta", "pq", "next_rr"), np.float32(0))
    result = loop.run(
        b.size, max_iterations=100, state={**state, "rr": b @ b}, args=args, **options
    )
    return args["x"].get(), result


def test_every_way_gives_the_same_bits(queue, unordered_queue):
    b = np.random.default_rng(0).random(many(queue) // 5, np.float32)
    x, first = solve(queue, b, 10, -1, mode="launches")
    np.testing.assert_allclose(10 * x - np.roll(x, 1) - np.roll(x, -1), b, atol=1e-3)
    assert (first.reason, first.mode) == ("condition", "launches")
    ways = [(queue, "persistent", None), (queue, "persistent", 1), (queue, "auto", None)]
    ways += [(unordered_queue, mode, None) for mode in MODES[:2]]
    for own_queue, mode, max_groups in ways:
        other_x, result = solve(own_queue, b, 10, -1, mode=mode, max_groups=max_groups)
        np.testing.assert_array_equal(other_x, x)
        assert (result.iterations, result.state) == (first.iterations, first.state)
        assert mode in ("auto", result.mode)


@each_mode
def test_nothing_runs_past_the_stop(queue, monkeypatch, mode):
    start = loop_pace.LoopPace.__init__

    def start_with_16(pace, *args):
        start(pace, *args)
        pace.iterations = 16

    monkeypatch.setattr(loop_pace.LoopPace, "__init__", start_with_16)
    x, result = solve(queue, np.ones(100, np.float32), 2, 0, mode=mode)
    assert (result.iterations, result.reason, set(x)) == (1, "condition", {0.5})


@each_mode
@pytest.mark.parametrize("value", [np.nan, np.inf, 0])
def test_a_state_that_is_not_finite_is_no_answer(queue, mode, value):
    _, result = solve(queue, np.full(100, value, np.float32), 2, 0, mode=mode)
    assert (result.iterations, result.reason) == (1, "not finite")


COUNTING = [Phase("x[i] += step; total = x[i];", reduce={"total": "add"}, then="last = iteration;")]


def count(queue, x, *, stop=-1, **options):
    loop = Loop(queue, COUNTING, until="total == stop")
    args = {"x": x, "step": np.int32(1), "stop": stop}
    return loop.run(x.size, state={"total": 0, "last": -1}, args=args, **options)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("limit", "stop", "iterations", "reason"),
    [
        (0, 0, 0, "limit"),
        (21, -1, 21, "limit"),
        (21, 21, 21, "condition"),
        (99, 12, 12, "condition"),
    ],
)
def test_count_and_reason(queue, mode, limit, stop, iterations, reason):
    whole = zeros(queue, 303)
    result = count(queue, whole[3:], max_iterations=limit, stop=300 * stop, mode=mode)
    assert (result.iterations, result.reason) == (iterations, reason)
    assert result.state == {"total": 300 * iterations, "last": iterations - 1}
    assert whole.get().tolist() == [0] * 3 + [iterations] * 300


@each_mode
def test_no_items(queue, mode):
    result = count(queue, zeros(queue, 0), max_iterations=5, stop=0, mode=mode)
    assert (result.iterations, result.reason) == (1, "condition")


@each_mode
def test_a_callback_sees_whole_iterations_and_can_interrupt(queue, mode):
    x, seen = zeros(queue, 10), []

    def callback(report):
        assert (report.reason, set(x.get())) == (None, {report.iterations})
        seen.append(report.iterations)
        if len(seen) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        count(queue, x, max_iterations=10**15, mode=mode, callback=callback)
    assert seen == sorted(set(seen))
    assert count(queue, x, max_iterations=1, mode=mode).state["total"] == 10 * (seen[-1] + 1)


@pytest.mark.large
def test_it_waits_for_its_arrays_and_events(queue, unordered_queue, gate):
    x = zeros(unordered_queue, 10)
    fill = clcoop.build(queue, "kernel void fill(global int *x) { x[get_global_id(0)] = 7; }").fill
    count(unordered_queue, x, max_iterations=0)
    fill(unordered_queue, 10, None, x, wait_for=[gate])
    opener = threading.Timer(0.05, release, [gate])
    opener.start()
    assert count(unordered_queue, x, max_iterations=2, wait_for=[gate]).state["total"] == 90
    opener.join()


@each_mode
def test_sizes_operators_and_types(queue, mode):
    point = np.dtype([("tag", np.uint8), ("weight", np.int32)])
    points = np.array([(i % 3, i) for i in range(700)], point)
    first = Phase(
        "if (points[i].tag) continue; ends = (int2)(-twice(points[i].weight), i); seen = 256;",
        reduce={"ends": "max", "seen": "add"},
    )
    bits = clcoop.Op("either(a, b)", 0, preamble="T either(T a, T b) { return a | b; }")
    second = Phase("mask = 1 << i; low = i * T + shift;", reduce={"mask": bits, "low": "min"})
    preamble = "#define T 2\nint twice(int x) { return 2 * x; }"
    loop = Loop(queue, [first, second, "copy[i] = low;"], preamble=preamble)
    state = {"seen": False, "ends": cltypes.make_int2(0, 0), "mask": np.uint8(0), "low": 9.0}
    args = {"points": points, "shift": 0.5, "copy": zeros(queue, 2, np.float32)}
    result = loop.run([700, 3, 1], max_iterations=1, state=state, args=args, mode=mode)
    assert [value.tolist() for value in result.state.values()] == [True, (0, 699), 7, 0.5]
    assert args["copy"].get().tolist() == [0.5, 0]


@pytest.mark.host
def test_auto_leaves_a_slow_persistent_kernel_and_batches_stay_short():
    pace = loop_pace.LoopPace("launches", 2, 2e-4)
    seconds_each = {"launches": 1e-4, "persistent": 0.01}  # as with more threads than cores
    modes = []
    for _ in range(20):
        modes.append(pace.mode)
        pace.learn(pace.iterations, pace.iterations * seconds_each[pace.mode])
    assert (modes.count("persistent"), modes[-1]) == (3, "launches")

    pace = loop_pace.LoopPace("launches", 2, 2e-4)
    for _ in range(20):
        pace.learn(pace.iterations, pace.iterations * 1e-5)
    assert (pace.mode, pace.iterations) == ("persistent", pytest.approx(5000, abs=1))


def run_with(queue, phases=("x[i] = 1;",), until=None, size=4, **options):
    defaults = {"max_iterations": 1, "args": {"x": zeros(queue, 4)}}
    return Loop(queue, phases, until=until).run(size, **defaults | options)


@pytest.mark.host
@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"phases": []}, ValueError, "1 to 64 phases"),
        ({"phases": "x[i] = 1;"}, TypeError, "list of"),
        ({"phases": [3]}, TypeError, "str of OpenCL C"),
        ({"phases": ["barrier(CLK_LOCAL_MEM_FENCE);"]}, ValueError, "cannot hold a barrier"),
        ({"phases": [Phase("t = 1;", reduce={"t": "add"})]}, ValueError, "not in state"),
        ({"phases": ["t = 1;"], "state": {"t": 0}}, clcoop.BuildError, "is state"),
        ({"phases": ["int t = 1;"], "state": {"t": 0}}, clcoop.BuildError, "declared again"),
        ({"phases": ["x[get_global_id(0)] = 1;"]}, ValueError, "the index `i`"),
        ({"phases": ["return;"]}, clcoop.BuildError, "cannot return"),
        ({"phases": [Phase(";", then="x[0] = 1;")]}, clcoop.BuildError, "is an array"),
        ({"args": {"x": np.zeros(4, np.int32)}}, clcoop.BuildError, "read-only"),
        ({"until": "0 < t < 1", "state": {"t": 0}}, ValueError, "chains comparisons"),
        ({"size": 5}, ValueError, r"has 4 items, but phases\[0\]"),
        ({"size": -1}, ValueError, "at least 0"),
        ({"size": (4,)}, TypeError, r"x\.size"),
        ({"size": [4, 4]}, ValueError, "has 1 phases"),
        ({"max_iterations": 1.5}, TypeError, "max_iterations must be an integer"),
        ({"mode": "fast"}, ValueError, "mode must be"),
        ({"callback": 1}, TypeError, "callable"),
        ({"state": {"x": 0}}, ValueError, "both state and args"),
        ({"state": {"i": 0}}, ValueError, "C name other than"),
        ({"state": {"t; evil()": 0}}, ValueError, "C name other than"),
        ({"state": {"t": np.zeros(2)}}, TypeError, "arrays go in args"),
        ({"state": {"t": 2**64}}, ValueError, "too large"),
        ({"state": {"t": np.float16(0)}}, TypeError, "float16"),
        ({"state": [1]}, TypeError, "dict"),
    ],
)
def test_bad_loops(queue, options, error, text):
    with pytest.raises(error, match=text):
        run_with(queue, **options)


@pytest.mark.host
def test_a_fraction_for_an_integer_is_not_silent(queue):
    phase = Phase("total = x[i] + 0.5f;", reduce={"total": "add"})
    with pytest.warns(cl.CompilerWarning, match="floating-point number into integer"):
        run_with(queue, [phase], state={"total": 0})


@pytest.mark.host
def test_reading_a_reduced_name_is_not_silent():
    with pytest.warns(cl.CompilerWarning, match="gives the operator's identity"):
        Phase("x[i] -= mean; mean = x[i];", reduce={"mean": "add"})
    for body in ("a.mean == 1; mean = 1;", "mean += x[i];", "++mean;", "mean.x = 1;", "f(&mean);"):
        Phase(body, reduce={"mean": "add"})


@pytest.mark.host
def test_a_strided_view_is_refused(queue):
    with pytest.raises(ValueError, match="not contiguous"):
        run_with(queue, args={"x": zeros(queue, 8)[::2]})
