"""Fused calls on views, with broadcasting, into `out` and in place.

A call that repeats takes a shortcut, so most checks here are made several times.
"""

import os
import threading

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from helpers import like_numpy, made_up, many, random_items, release, same, sizes, to_host, upload

import clcoop
from clcoop import fuse

REPEATS = range(4)
update = fuse(lambda coef, row, ratio: coef - row * ratio)
add = fuse(np.add)
dot = fuse(lambda a, b: (a * b).sum())


@fuse
def subtract_in_place(coef, row):
    coef -= row
    return coef


def on_device(queue, host, allocator=None):
    return cla.to_device(queue, host, allocator=allocator)


def test_every_length(queue, guarded):
    for size in sizes(queue):
        coef, row = random_items(size, np.float32), random_items(size + 1, np.float32)[1:]
        arrays = on_device(queue, coef, guarded), on_device(queue, row, guarded)
        same(update(*arrays, 0.1, allocator=guarded), coef - row * 0.1)
        same(dot(*arrays), np.float32((coef * row).sum(dtype=float)))


@pytest.mark.parametrize("code", ["f4", pytest.param("u1", marks=pytest.mark.variety)])
def test_every_pair_of_offsets(queue, guarded, code):
    host = random_items(700, code, high=100)
    x = on_device(queue, host, guarded)
    for start in range(17 if code == "u1" else 5):
        for out_start in (0, 1, 3):
            size = 700 - max(start, out_start)
            whole = on_device(queue, host, guarded)
            add(x[start:][:size], x[start:][:size], out=whole[out_start:][:size])
            expected = host.copy()
            expected[out_start:][:size] = 2 * host[start:][:size]
            same(whole, expected)
        assert dot(x[start:], x[: 700 - start]).get() == (host[start:] * host[: 700 - start]).sum()


def test_memory_order(queue):
    a = np.arange(6, dtype=np.int32).reshape(2, 3)
    c, fortran = upload(queue, a), upload(queue, np.asfortranarray(a))
    same(add(c, fortran), 2 * a)
    same(result := add(fortran, fortran), 2 * a)
    assert result.flags.f_contiguous


@pytest.mark.parametrize("width", [3, 256, 301])
def test_broadcasting(queue, guarded, width):
    table = random_items(5 * width, np.float32).reshape(5, width)
    column, row = table[:, 1:2].copy(), table[2].copy()
    arrays = [on_device(queue, each, guarded) for each in (table, column, row)]
    assert update(*arrays, out=arrays[0]) is arrays[0]
    same(arrays[0], table - column * row)


def random_view(random, shape, dtype):
    """A function that takes a view with `shape`, or one that broadcasts to it, and its base."""
    shape = [1 if random.random() < 0.15 else length for length in shape]
    steps, margins = random.choice([1, 1, 1, 2, -1], len(shape)), random.integers(0, 4, len(shape))
    order = random.permutation(len(shape)) if random.random() < 0.3 else np.arange(len(shape))
    room = np.multiply(shape, abs(steps)) + margins
    index = tuple(slice(margin, None) for margin in margins.tolist())
    strided = tuple(slice(None, None, step) for step in steps.tolist())
    base = random.integers(0, 50, room[order]).astype(dtype)
    return lambda array: array.transpose(np.argsort(order).tolist())[index][strided], base


@pytest.mark.parametrize("seed", range(int(os.environ.get("CLCOOP_TEST_PROGRAMS", 3))))
def test_random_views(queue, guarded, seed):
    random = np.random.default_rng(seed)
    shape = [*random.integers(1, 4, seed % 3), random.choice([5, 64, 150])]
    views = [random_view(random, shape, random.choice(["u1", "i2", "f4", "i8"])) for _ in range(2)]
    views.append(random_view(random, shape, "f8"))
    a, b, out = (view(base) for view, base in views)
    bases = [on_device(queue, base, guarded) for _, base in views]
    given = [view(base) for (view, _), base in zip(views, bases, strict=True)]
    function = fuse(lambda a, b: (a + b, (a * b).sum(dtype="i8")))
    fits = np.broadcast_shapes(a.shape, b.shape, out.shape) == out.shape
    result, total = function(*given[:2], out=(given[2] if fits else None, None))
    assert total.get() == (a * b).sum(dtype="i8")
    expected = np.add(a, b, out=out if fits else None)
    np.testing.assert_array_equal(to_host(result), expected, strict=True)
    same(bases[2], views[2][1])


@pytest.mark.variety
def test_each_result_has_its_own_shape(queue):
    def function(row, column, s):
        return row + 1, row * column, column.sum(), s * 2, (row + column).max()

    like_numpy(queue, function, np.arange(3), np.arange(4).reshape(4, 1), 1.5)


@pytest.mark.variety
def test_forty_arrays_fit_any_device(queue):
    inputs = np.arange(39 * 3).reshape(39, 3)  # the result is the last
    like_numpy(queue, lambda *arrays: sum(arrays[1:], arrays[0]), *inputs)


def test_a_total_feeds_the_next_call_on_the_device(queue):
    host = random_items(many(queue), np.float32, high=3)
    x = upload(queue, host)
    for _ in REPEATS:
        same(update(x, x, dot(x, x)), host - host * np.float32((host * host).sum()))


def test_outputs_and_totals_in_one_pass(queue):
    @fuse
    def step(x, r, p, alpha):
        new = r - alpha * p
        return x + alpha * p, new, (new * new).sum()

    hosts = list(random_items(3 * many(queue)).reshape(3, -1))
    x, r, p = (upload(queue, np.append(np.int32(0), host))[1:] for host in hosts)
    totals = upload(queue, np.zeros(3, np.int64))
    for alpha in REPEATS:
        step(x, r, p, alpha, out=(x, r, totals[1]))
        *hosts[:2], total = step.__wrapped__(*hosts, alpha)
        same(x, hosts[0])
        same(r, hosts[1])
        same(totals, np.int64([0, total, 0]))


def test_assigning_in_place(queue):
    @fuse
    def function(x, y):
        alias, before = x, x.copy()
        x *= 2
        x[x > 9] = -1
        y[...] = alias + before
        np.negative(y, out=y)

    hosts = np.arange(10, dtype=np.int32), np.zeros(10, np.float32)
    x, y = (upload(queue, host) for host in hosts)
    for _ in REPEATS:
        assert function(x, y) is None
        function.__wrapped__(*hosts)
        same(x, hosts[0])
        same(y, hosts[1])
        assert subtract_in_place(y, y.copy()) is y
        same(y, np.zeros(10, np.float32))


@pytest.mark.variety
def test_fields_of_structs(queue):
    @fuse
    def move(bodies, dt):
        bodies["at"]["x"] += bodies["speed"] * dt
        return bodies["tag"] > 1

    host = np.zeros(70, [("tag", "u1"), ("at", [("x", "f4"), ("y", "f4")]), ("speed", "i2")])
    host["tag"], host["at"]["y"], host["speed"] = np.arange(70) % 3, 7, np.arange(70)
    bodies = upload(queue, host)
    for _ in REPEATS:
        same(move(bodies, 0.5), move.__wrapped__(host, 0.5))
        same(bodies, host)


@pytest.mark.host
def test_overlap_is_refused_and_nothing_is_lost(queue):
    host = np.arange(2048, dtype=np.int32)
    x, other = upload(queue, host), upload(queue, host)
    inner = cla.Array(queue, 1024, np.int32, data=x.data.get_sub_region(1024, 4096))
    for _ in REPEATS:  # these shapes now have their shortcuts
        add(x[:1024], 0, out=other[4:1028])
        subtract_in_place(other[:1024], x[:1024])
    square = x[:16].reshape(4, 4)
    for call in (
        lambda: add(x[:1024], 0, out=x[4:1028]),
        lambda: add(x[:1024], 0, out=inner),
        lambda: subtract_in_place(x[:1024], x[4:1028]),
        lambda: subtract_in_place(x[:1024], x[:1024]),
        lambda: add(square, square[0], out=square),
        lambda: add(square.T, 0, out=square),
        lambda: fuse(divmod)(other, 3, out=(x, x)),
    ):
        with pytest.raises(ValueError, match="overlaps"):
            call()
    same(x, host)


@pytest.mark.variety
def test_views_that_interleave_or_coincide(queue):
    host = np.arange(100, dtype=np.int32)
    x = upload(queue, host)
    for _ in REPEATS:
        add(x[::2], x[1::2], out=x[::2])
        np.add(host[::2], host[1::2], out=host[::2])
        same(x, host)


@pytest.mark.host
def test_the_shortcut_repeats_every_check(queue):
    function, host = fuse(np.add), np.arange(8, dtype=np.int32)
    x = upload(queue, host)
    elsewhere = upload(cl.CommandQueue(context := cl.Context([queue.device])), host)
    overflowed = clcoop.select(x, "true", out=clcoop.List(queue, np.int32, 1))
    failed = clcoop.scan(overflowed, out=upload(queue, host))
    for error, y in (
        (ValueError, x[:7]),
        (ValueError, made_up(x, (8,), (4,), 16)),
        (ValueError, elsewhere),
        (clcoop.CapacityError, failed),
        (TypeError, None),
    ):
        for _ in REPEATS:
            same(function(x, x), 2 * host)
        with pytest.raises(error):
            function(x, y).get()
    same(function(x, x[::-1]), host + host[::-1])
    same(function(x, x.view(np.float32)), host + host.view(np.float32))
    assert elsewhere.context == context


@pytest.mark.large  # Oclgrind would wait for the gate at the first flush
def test_dependent_calls_on_an_unordered_queue(unordered_queue, gate):
    x = upload(unordered_queue, np.zeros(100, np.int32))
    x = add(x, 1, wait_for=[gate])
    for _ in range(4):
        x = add(x, 1)
    total = dot(x, x)
    release(gate)
    same(x, np.full(100, 5, np.int32))
    assert total.get() == 2500


@pytest.mark.large
def test_the_shortcut_waits_for_other_queues(queue, gate):
    x, y = (upload(queue, np.zeros(100, np.int32)) for _ in range(2))
    for _ in REPEATS:
        add(x, 1, out=y)
    add(x, 5, out=x, queue=cl.CommandQueue(queue.context), wait_for=[gate])
    add(x, 1, out=y)
    threading.Timer(0.05, release, [gate]).start()
    same(y, np.full(100, 6, np.int32))


@pytest.mark.host
@pytest.mark.large
def test_threads_share_a_function(queue):
    arrays = [upload(queue, np.zeros(50, np.int32)) for _ in range(4)]

    def count(step):
        for _ in range(200):
            add(arrays[step], step, out=arrays[step])

    threads = [threading.Thread(target=count, args=[step]) for step in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [set(array.get()) for array in arrays] == [{0}, {200}, {400}, {600}]


@pytest.mark.host
def test_only_results_are_allocated(queue, guarded):
    x = upload(queue, np.ones(1000, np.float32))
    update(x, x, 0.5, out=x, allocator=guarded)
    assert not guarded.whole_buffers
    update(x, x, 0.5, allocator=guarded)
    assert [each.size - 2 * guarded.GUARD for each in guarded.whole_buffers] == [4000]


@pytest.mark.large
@pytest.mark.variety
def test_more_than_2_to_the_32_items(queue):
    column = upload(queue, np.arange(2**16 + 1, dtype=np.uint32).reshape(-1, 1))
    row = upload(queue, np.arange(2**16, dtype=np.uint32))
    assert fuse(lambda a, b: (a > b).sum())(column, row).get() == 2**15 * (2**16 + 1)
