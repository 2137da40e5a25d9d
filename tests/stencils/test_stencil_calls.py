"""Views, outputs, events, memory, progress and errors."""

import numpy as np
import pyopencl.array as cla
import pytest
from helpers import made_up, release, run_python, to_host, upload
from stencil_oracle import close, heat, noise, stepped

import clcoop

SHAPE = (9, 20)
FIELD = noise(SHAPE)
diffuse = clcoop.stencil(heat)


def after(steps, field=FIELD, k=0.2):
    return stepped(heat, field, k, steps=steps)


VIEWS = {
    "offset": lambda a: a.reshape(-1)[3:183].reshape(SHAPE),
    "strided": lambda a: a[1:19:2, 5:25],
    "reversed": lambda a: a[8::-1, 19::-1],
    "transposed": lambda a: a.reshape(-1)[:180].reshape(20, 9).T,
}


@pytest.mark.variety
@pytest.mark.large
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_as_fields_coefficients_and_outs(queue, view):
    whole = noise((20, 30))
    given, k, target = upload(queue, whole), upload(queue, whole / 4), upload(queue, whole)
    for steps in (0, 2, 4):
        out = view(target)
        assert diffuse(view(given), view(k), steps=steps, depth=2, out=out) is out
        expected = whole.copy()
        view(expected)[...] = after(steps, view(whole), view(whole / 4))
        close(to_host(out), view(expected))
        close(to_host(target), expected)
    np.testing.assert_array_equal(given.get(), whole)


@pytest.mark.host
@pytest.mark.parametrize("steps", range(7))
def test_out_may_lie_over_the_field(queue, steps):
    u = upload(queue, FIELD)
    assert diffuse(u, 0.2, steps=steps, depth=2, out=u) is u
    close(u.get(), after(steps))
    rows = upload(queue, np.vstack([FIELD, FIELD]))
    diffuse(rows[:9], 0.2, steps=steps, depth=2, out=rows[2:11])
    close(to_host(rows[2:11]), after(steps))


@pytest.mark.host
def test_two_fields_may_change_places(queue):
    keep = clcoop.stencil(lambda a, b: (a, b))
    for steps in (0, 1):
        a, b = upload(queue, FIELD), upload(queue, -FIELD)
        keep(a, b, steps=steps, out=(b, a))
        assert np.array_equal([a.get(), b.get()], [-FIELD, FIELD])


def test_no_steps_give_a_copy_and_no_cells_give_nothing(queue):
    u = upload(queue, FIELD)
    result = diffuse(u, 0.2, steps=0)
    assert result.base_data is not u.base_data
    close(result.get(), FIELD)
    assert diffuse(np.zeros((0, 4), np.float32), 0.2, steps=3, queue=queue).get().shape == (0, 4)


@pytest.mark.host
def test_scalars_may_change_and_keep_the_fields_precision(queue):
    u = upload(queue, FIELD)
    plain = diffuse(u, 0.2, steps=4, depth=2).get()
    np.testing.assert_array_equal(diffuse(u, np.float64(0.2), steps=4, depth=2).get(), plain)
    close(diffuse(u, 0.1, steps=4, depth=2).get(), after(4, k=0.1))


@pytest.mark.host
@pytest.mark.variety
def test_methods_and_fused_helpers(queue):
    scaled = clcoop.fuse(lambda x, k: k * x)

    class Plate:
        k = 0.2

        @clcoop.stencil
        def step(self, u):
            return u + scaled(u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u, self.k)

    close(Plate().step(upload(queue, FIELD), steps=2).get(), after(2))


@pytest.mark.host
@pytest.mark.parametrize("steps", [1, 2, 41])
def test_it_takes_two_copies_at_most_and_stays_within_them(queue, guarded, steps):
    result = diffuse(upload(queue, FIELD), 0.2, steps=steps, depth=2, allocator=guarded)
    close(result.get(), after(steps))
    sizes = [buffer.size - 2 * guarded.GUARD for buffer in guarded.whole_buffers]
    assert sizes == [FIELD.nbytes] * (1 if steps <= 2 else 2)


@pytest.mark.large
def test_tiles_stay_within_a_large_grid(queue, guarded):
    for shape, function in [((70, 2500), heat), ((20, 100, 128), lambda u, k: u[1, -1, 1] * k)]:
        u = cla.to_device(queue, noise(shape), allocator=guarded)
        result = clcoop.stencil(function)(u, 0.2, steps=6, allocator=guarded)
        kept = 1 if len(shape) == 2 else [(0, 1), (1, 0), (0, 1)]
        close(result.get(), stepped(function, noise(shape), 0.2, steps=6, kept=kept))


@pytest.mark.large  # a simulator runs a queue when it is flushed, and would wait at the gate
def test_calls_enqueue_and_keep_their_order(unordered_queue, gate):
    u, probe = upload(unordered_queue, FIELD), clcoop.Probe((4, 4))
    for call in range(3):
        u = diffuse(u, 0.2, steps=5, depth=2, probes=probe, wait_for=[gate] * (call == 0))
    assert u.events[0].command_execution_status > 0
    release(gate)
    close(u.get(), after(15))
    close(probe.get(), np.array([after(steps)[4, 4] for steps in range(11, 16)]))


@pytest.mark.host
def test_progress_counts_up_to_the_steps(queue, capsys):
    u, seen = upload(queue, FIELD), []
    result = diffuse(u, 0.2, steps=21, depth=2, progress=lambda *counts: seen.append(counts))
    assert seen == sorted(set(seen))
    assert (seen[0], seen[-1]) == ((2, 21), (21, 21))
    close(result.get(), after(21))
    diffuse(u, 0.2, steps=3, depth=2, progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.host
@pytest.mark.parametrize("is_in_place", [False, True])
def test_an_interrupted_run_keeps_its_work(queue, is_in_place):
    def stop(done, total):
        if done >= 4:
            raise KeyboardInterrupt

    u, probe = upload(queue, FIELD), clcoop.Probe((4, 4))
    with pytest.raises(clcoop.Interrupted, match="of 1000 steps") as caught:
        diffuse(
            u, 0.2, steps=1000, depth=2, probes=probe, progress=stop, out=u if is_in_place else None
        )
    done = caught.value.steps
    assert 4 <= done < 1000
    close(caught.value.result.get(), after(done))
    close(u.get(), after(done if is_in_place else 0))
    assert probe.get().shape == (done,)


CTRL_C = """
import os, signal, threading, numpy as np, clcoop
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
count = clcoop.stencil(lambda u: u[1] + 1, boundary="periodic")
count(np.zeros(10**5), steps=1000).finish()
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    count(np.zeros(10**5), steps=2**40)
except clcoop.Interrupted as stopped:
    print(stopped.steps > 0, (stopped.result.get() == stopped.steps).all())
"""


@pytest.mark.large
@pytest.mark.host
def test_ctrl_c_ends_a_run_that_would_take_days():
    result = run_python("-c", CTRL_C)
    assert (result.stdout, result.stderr) == ("True True\n", "")


def test_a_field_from_a_failed_list_is_refused(queue, lists):
    full = clcoop.List(queue, np.int32, 1)
    lists.push(queue, 64, 8, np.ones(64, np.int32), full)
    with pytest.raises(clcoop.CapacityError):
        diffuse(upload(queue, FIELD), clcoop.reduce(full))


def changes_its_coefficient(u, k):
    k *= 2
    return u * k


def assigns_to_a_neighbour(u, k):
    u[1, 0] = 0
    return u


@pytest.mark.host
@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (lambda u, k: u[17, 0], ValueError, "17 away, and the most is 16"),
        (lambda u, k: (u[0, 9] + k)[0, 8], ValueError, "add up"),
        (lambda u, k: u[1], TypeError, "has 2 axes"),
        (lambda u, k: u[1:, 0], TypeError, "whole offsets"),
        (lambda u, k: u[0.5, 0], TypeError, "whole offsets"),
        (lambda u, k: u.sum(), TypeError, "a total cannot be traced"),
        (lambda u, k: None, TypeError, "must return"),
        (lambda u, k: (u, k, u), TypeError, "first 3 arguments must be arrays"),
        (lambda u, k: u * 1j, TypeError, "cannot be complex"),
        (lambda u, k: u if u[0, 1] > 0 else k, TypeError, "np.where"),
        (lambda u, k: diffuse(u, k), TypeError, "__wrapped__"),
        (lambda u, k: u[True, 0], TypeError, "whole offsets"),
        (lambda u, k, depth=2: u * depth, TypeError, "depth= is an option"),
        (changes_its_coefficient, TypeError, "changes k in place"),
        (assigns_to_a_neighbour, TypeError, "not to its neighbours"),
    ],
)
def test_wrong_functions(queue, function, error, text):
    with pytest.raises(error, match=text):
        clcoop.stencil(function)(FIELD, FIELD, queue=queue)


@pytest.mark.host
@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda u: diffuse(1.0, u), TypeError, "first argument must be an array"),
        (lambda u: diffuse(FIELD.astype("f2"), 0.1), TypeError, "float32 or float64, not float16"),
        (lambda u: diffuse(FIELD.astype(int), 0.1), TypeError, "its new values are float64"),
        (lambda u: diffuse(u.reshape(1, 1, 9, 20), 0.1), ValueError, "1, 2 or 3 axes"),
        (lambda u: diffuse(u, FIELD[:8]), ValueError, "k has shape"),
        (lambda u: diffuse(u, FIELD[None]), ValueError, "does not broadcast"),
        (lambda u: diffuse(u, FIELD * 1j), TypeError, "real numbers"),
        (lambda u: diffuse(u, "fast"), TypeError, "k must be an array"),
        (lambda u: diffuse(made_up(u, (10, 20), (80, 4)), 0.1), ValueError, "outside its buffer"),
        (lambda u: diffuse(u, 0.1, steps=-1), ValueError, "steps must be from 0"),
        (lambda u: diffuse(u, 0.1, steps=2.0), TypeError, "steps must be an integer"),
        (lambda u: diffuse(u, 0.1, depth=0), ValueError, "depth must be from 1"),
        (lambda u: diffuse(u, 0.1, progress="yes"), TypeError, "progress"),
        (lambda u: diffuse(u, 0.1, out=FIELD), TypeError, "out must be"),
        (lambda u: diffuse(u, 0.1, out=u[1:]), ValueError, "out has shape"),
        (lambda u: diffuse(u, 0.1, out=(u, u)), ValueError, "1 fields, and out has 2"),
        (lambda u: diffuse(u, 0.1, out=made_up(u, SHAPE, (0, 4))), ValueError, "one another"),
        (lambda u: diffuse(FIELD, u, out=u), ValueError, "out overlaps k"),
        (lambda u: clcoop.stencil(lambda a, b: (b, a))(u, u, out=(u, u)), ValueError, "overlap"),
        (
            lambda u: clcoop.stencil(lambda a, b: (b, a))(u, FIELD.astype(float)),
            TypeError,
            "b holds",
        ),
        (lambda u: clcoop.stencil(lambda u, k: u * k[0, 1])(u, 2), TypeError, "cannot be indexed"),
        (lambda u: clcoop.stencil("periodic"), TypeError, "boundary="),
        (
            lambda u: clcoop.stencil(boundary="wrap"),
            ValueError,
            "one of interior, .* is 'periodic' here",
        ),
        (lambda u: clcoop.stencil(boundary=[("periodic", "fixed")]), ValueError, "both sides"),
        (lambda u: clcoop.stencil(fill=3), ValueError, 'boundary="constant"'),
        (lambda u: clcoop.stencil(heat, boundary=["fixed"])(u, 0.1), ValueError, "names 1 axes"),
        (
            lambda u: clcoop.stencil(heat, boundary="constant", fill=(1, 2))(u, 0.1),
            ValueError,
            "2 numbers",
        ),
        (
            lambda u: clcoop.stencil(heat, boundary=[("reflect", "fixed")] * 2)(u[:1], 0.1),
            ValueError,
            "longer",
        ),
        (
            lambda u: clcoop.stencil(lambda u: u[4, 4, 4])(np.zeros((99,) * 3), depth=32),
            ValueError,
            "does not fit",
        ),
        (
            lambda u: diffuse(u, 0.1, probes=clcoop.Probe((9, 0))),
            ValueError,
            r"\(9, 0\) is outside",
        ),
        (lambda u: diffuse(u, 0.1, probes=clcoop.Probe((1, 2, 3))), ValueError, "needs 2 indices"),
        (
            lambda u: diffuse(u, 0.1, probes=clcoop.Probe((1, 2), field="k")),
            ValueError,
            "fields: u",
        ),
        (lambda u: diffuse(u, 0.1, probes=[(1, 2)]), TypeError, "clcoop.Probe"),
        (
            lambda u: diffuse(u, 0.1, steps=2**40, probes=clcoop.Probe((1, 2))),
            ValueError,
            "largest buffer",
        ),
        (
            lambda u: diffuse(u, 0.1, steps=3, sources=clcoop.Source((1, 2), [1, 2])),
            ValueError,
            r"shape \(3,\)",
        ),
        (lambda u: clcoop.Probe(np.nonzero(np.eye(2))), TypeError, "np.argwhere"),
        (lambda u: clcoop.Source((0, 1), np.ma.array([5], mask=[1])), TypeError, "MaskedArray"),
        (lambda u: clcoop.Probe((0.5, 1)), TypeError, "indices"),
        (lambda u: clcoop.Source((0, 1), [1j]), TypeError, "real numbers"),
        (lambda u: clcoop.Probe((0, 1)).get(), ValueError, "recorded nothing"),
    ],
)
def test_wrong_calls(queue, call, error, text):
    u = upload(queue, FIELD)
    with pytest.raises(error, match=text):
        call(u)
    np.testing.assert_array_equal(u.get(), FIELD)
