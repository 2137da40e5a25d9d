"""The ways in which fields lie and move in memory: sheared words, padded rows, moved fields."""

import signal

import numpy as np
import pyopencl.array as cla
import pytest
from helpers import is_simulator, upload
from stencil_oracle import agrees, close, corners, electric, fill_for, magnetic, noise, step, yee

import clcoop
from clcoop.runtime.device import paths
from clcoop.stencils import stepper
from clcoop.stencils.kernels import words
from clcoop.stencils.planning import choice

variety, large = pytest.mark.variety, pytest.mark.large


@pytest.fixture
def word_by_word(monkeypatch):
    """Single steps take the kernel that GPUs choose for large grids."""
    monkeypatch.setattr(choice, "fitting", lambda problem, depth: next(words.tilings_of(problem)))
    choice._quickest_for.cache_clear()
    yield
    choice._quickest_for.cache_clear()


@pytest.fixture
def on_a_gpu(queue):
    if paths.is_cpu(queue.device):
        pytest.skip("only the GPU shape pads rows")


def leapfrog(u, previous, c):
    return 2 * u - previous + c * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u), u


@pytest.mark.parametrize(
    ("shape", "boundary"),
    [
        ((9, 11), "fixed"),
        ((8, 5, 9), ("periodic", ("edge", "fixed"), "constant")),
        pytest.param((40, 1_026), "periodic", marks=[variety, large]),
        pytest.param((21, 35, 143), "reflect", marks=[variety, large]),
        pytest.param((21, 35, 142), "fixed", marks=[variety, large]),
        pytest.param((21, 35, 140), "symmetric", marks=[variety, large]),
    ],
    ids=str,
)
def test_words_on_any_sides(queue, word_by_word, shape, boundary):
    options = {"boundary": boundary, "fill": fill_for(boundary)}
    agrees(queue, corners(len(shape)), noise(shape), steps=2, depth=1, **options)


@pytest.mark.parametrize("steps", [2, 3, 10])
@pytest.mark.parametrize("has_out", [False, True])
def test_a_field_takes_the_memory_of_another(queue, steps, has_out):
    fields = [noise((6, 12), seed=seed) for seed in range(2)]
    given = tuple(upload(queue, field) for field in fields)
    out = given[::-1] if has_out else None
    results = clcoop.stencil(leapfrog)(*given, 0.1, steps=steps, depth=1, out=out)
    if not has_out:
        np.testing.assert_array_equal([each.get() for each in given], fields)
    for _ in range(steps):
        fields = step([leapfrog], fields, [0.1], "fixed", [1, 0])
    close(np.array([each.get() for each in results]), np.array(fields))


@large
@pytest.mark.parametrize("shape", [(70, 2_501), (300, 96)])
def test_a_new_level_may_overwrite_the_oldest(queue, shape):
    fields = [noise(shape, seed=seed) for seed in range(2)]
    kernel = clcoop.stencil(leapfrog)
    results = [kernel(*fields, 0.1, steps=5, depth=depth, queue=queue) for depth in (1, 2)]
    np.testing.assert_array_equal(*([each.get() for each in pair] for pair in results))


@variety
def test_a_level_that_a_later_stage_reads_overwrites_nothing(queue):
    def observed(u, previous, total):
        new = u[1, 0] - previous
        return new, u, total + new[1, 0]

    fields = u, previous, total = [noise((8, 16), seed=seed) for seed in range(3)]
    results = clcoop.stencil(observed, boundary="periodic")(*fields, steps=3, depth=1, queue=queue)
    for _ in range(3):
        u, previous = np.roll(u, -1, 0) - previous, u
        total = total + np.roll(u, -1, 0)
    np.testing.assert_array_equal([each.get() for each in results], [u, previous, total])


@pytest.mark.host
def test_ctrl_c_in_a_pass_leaves_both_levels_of_one_step(queue, monkeypatch):
    launch = stepper.Stepper.launch

    def interrupted(self, done, *args):
        event = launch(self, done, *args)
        if done == 3:
            signal.raise_signal(signal.SIGINT)
        return event

    kernel, fields = clcoop.stencil(leapfrog), [noise((6, 12), seed=seed) for seed in range(2)]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(stepper.Stepper, "launch", interrupted)
    with pytest.raises(clcoop.Interrupted) as caught:
        kernel(*fields, 0.1, steps=50, depth=1, queue=queue)
    signal.signal(signal.SIGINT, handler)
    assert caught.value.steps in (3, 4)
    for _ in range(caught.value.steps):
        fields = step([leapfrog], fields, [0.1], "fixed", [1, 0])
    close(np.array([each.get() for each in caught.value.result]), np.array(fields))


@variety
def test_three_fields_go_round(queue, word_by_word):
    fields = [noise((9, 11), seed=seed) for seed in range(4)]
    turn = clcoop.stencil(lambda a, b, c, d: (b, c, a, d))
    results = turn(*fields, steps=4, depth=1, queue=queue)
    np.testing.assert_array_equal([x.get() for x in results], [fields[n] for n in (1, 2, 0, 3)])


@variety
def test_words_of_any_coefficients(queue, word_by_word):
    def blend(u, dense, mask, row, plane):
        return np.where(mask[0, 1, -1], u[1, 0, 0] * row[0, 0, 1], dense[-1, 1, 0]) * plane[1, 0, 0]

    shape = (8, 5, 9) if is_simulator(queue.device) else (12, 19, 37)
    others = noise(shape, seed=1), noise(shape) > 0.5, noise(shape[2]), noise((shape[0], 1, 1))
    agrees(queue, blend, noise(shape), *others, steps=2, depth=1, boundary="constant")


@variety
@large
def test_words_in_stages_from_unaligned_views(queue, word_by_word):
    shape = (9, 10, 11)
    fields = [noise(shape, seed=seed) for seed in range(6)]
    given = [upload(queue, np.append(np.float32(0), each))[1:].reshape(shape) for each in fields]
    results = clcoop.stencil(yee, boundary="periodic")(*given, 0.4, steps=2, depth=1)
    for _ in range(2):
        fields = step([magnetic, electric], fields, [0.4], "periodic", [0] * 6)
    close(np.array([each.get() for each in results]), np.array(fields))


def drift(u, k):
    return (u[0, 0, -1] + u[0, 1, 0] + u[-1, 0, 1]) / 3 + k[0, 0, 1] * 0.01


@large
@pytest.mark.parametrize("boundary", ["periodic", pytest.param("edge", marks=variety)])
def test_a_long_run_pads_odd_rows(queue, on_a_gpu, guarded, boundary):
    shape = (11, 13, 101)
    u, k = cla.to_device(queue, noise(shape)), upload(queue, noise(shape, seed=1))
    kernel, expected = clcoop.stencil(drift, boundary=boundary), u
    for _ in range(2):
        expected = kernel(expected, k, steps=7, depth=2)
    result = kernel(u, k, steps=14, depth=2, allocator=guarded)
    assert [each.size - 2 * guarded.GUARD for each in guarded.whole_buffers] == [11 * 13 * 416] * 2
    assert result.flags.c_contiguous
    np.testing.assert_array_equal(result.get(), expected.get())

    def stop(done, total):
        if done >= 2:
            raise KeyboardInterrupt

    with pytest.raises(clcoop.Interrupted) as caught:
        kernel(u, k, steps=100, depth=2, progress=stop)
    partly = kernel(u, k, steps=caught.value.steps, depth=2).get()
    np.testing.assert_array_equal(caught.value.result.get(), partly)
    np.testing.assert_array_equal(kernel(u, k, steps=14, depth=2, out=u).get(), expected.get())
