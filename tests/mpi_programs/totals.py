"""Under mpiexec: totals over a partition are those of the whole array, alike on every rank."""

import sys
import warnings

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from mpi4py import MPI
from pyopencl import cltypes

import clcoop

WORLD = MPI.COMM_WORLD
RANK, RANKS = WORLD.rank, WORLD.size
SHAPE = (RANKS + 1, 7)  # so that some parts have one row
WHOLE = np.random.default_rng(0).integers(1, 9, SHAPE).astype(np.float32)  # its sums are exact
ROWS, BLOCKS = clcoop.Partition(SHAPE), clcoop.Partition(SHAPE, dims=(2, 0))
IS_LAST = RANK == RANKS - 1


def same(result, expected, rtol=0):
    """On all ranks, and to the bit among them."""
    np.testing.assert_allclose(found := result.get(), expected, rtol, strict=True)
    assert len(set(WORLD.allgather(found.tobytes()))) == 1


def equal(result, expected):
    np.testing.assert_array_equal(result.get(), expected, strict=True)


def reductions():
    # The composition of maps t -> x * t + y, which does not commute.
    compose = clcoop.Op("(T)(a.x * b.x, a.y * b.x + b.y)", (1, 0))
    maps = np.random.default_rng(1).integers(0, 99, (*SHAPE, 2), np.uint32) * 2 + 1
    maps = maps.view(cltypes.uint2)[..., 0]
    for parts in (ROWS, BLOCKS):
        x = parts.scatter(WHOLE)
        same(clcoop.reduce(x, partition=parts), WHOLE.sum())
        same(clcoop.reduce(x, keepdims=True, partition=parts), WHOLE.sum(keepdims=True))
        equal(clcoop.reduce(maps[parts.slice], compose, partition=parts), composed(maps))
        rows, columns = parts.slice if parts is BLOCKS else (parts.slice, slice(None))
        equal(clcoop.reduce(x, axis=0, partition=parts), WHOLE.sum(0)[columns])
        equal(clcoop.reduce(x, axis=-1, partition=parts), WHOLE.sum(1)[rows])

    # Only the last rank has items.
    same(clcoop.reduce(WHOLE[0, : 7 * IS_LAST], "min", partition=ROWS), WHOLE[0].min())
    items = clcoop.List(ROWS.queue, np.float32, 8)
    items.extend(WHOLE[0, : 7 * IS_LAST])
    same(clcoop.reduce(items, "min", partition=ROWS), WHOLE[0].min())
    with pytest.raises(ValueError, match="empty"):
        clcoop.reduce(WHOLE[0, :0], "min", partition=ROWS)
    same(
        clcoop.reduce(np.float32([np.nan if IS_LAST else 1]), "min", partition=ROWS),
        np.float32("nan"),
    )
    # Each rank's sum would overflow float16.
    halves = np.float16([60000, 60000, 1]) * np.float16([(-1) ** RANK] * 2 + [1])
    same(clcoop.reduce(halves, partition=ROWS), np.float16(RANKS))


def composed(maps):
    scale, shift = 1, 0
    for x, y in maps.ravel().tolist():
        scale, shift = scale * x % 2**32, (shift * x + y) % 2**32
    return np.array((scale, shift), cltypes.uint2)


def fused_totals():
    @clcoop.fuse
    def measures(a, b):
        return abs(a - b).max(), np.sqrt((a * a).sum()), a.mean(), a.var(), (a > 7).any()

    @clcoop.fuse
    def centre(x, weights, k):
        x -= k * (x * weights).sum(axis=0) + x.size
        return x.max(axis=1, keepdims=True), np.zeros_like(x)

    other, weights = WHOLE[::-1].copy(), WHOLE[0]
    for parts in (ROWS, BLOCKS):
        x = parts.scatter(WHOLE)
        results = measures(x, other[parts.slice], partition=parts)
        for result, expected in zip(results, measures.__wrapped__(WHOLE, other), strict=True):
            same(result, expected, 1e-6)
    rows, columns = BLOCKS.slice
    x = BLOCKS.scatter(changed := WHOLE.copy())
    for k in (2, 3):
        greatest, zeros = centre(x, weights[columns], k=k, partition=BLOCKS)
        equal(greatest, centre.__wrapped__(changed, weights, k)[0][rows])
        equal(x, changed[BLOCKS.slice])
        equal(zeros, np.zeros(BLOCKS.local_shape, np.float32))

    out = ROWS.scatter(WHOLE)[0, 3]
    assert clcoop.fuse(lambda x: x[:, 1:].sum())(WHOLE[ROWS.slice], out=out, partition=ROWS) is out
    same(out, WHOLE[:, 1:].sum())


def bins():
    keys = WHOLE.astype(np.int32)
    keys[-1, -1] = 20  # which one rank has
    own, weights = keys[BLOCKS.slice].ravel(), WHOLE[BLOCKS.slice].ravel()
    same(clcoop.bincount(own, partition=BLOCKS), np.bincount(keys.ravel()))
    same(
        clcoop.bincount(own, weights, minlength=30, partition=BLOCKS),
        np.bincount(keys.ravel(), WHOLE.ravel(), 30),
    )
    with pytest.raises(clcoop.DeviceError):
        clcoop.bincount(own, size=10, partition=BLOCKS)

    for x, whole, options in (
        (keys[BLOCKS.slice], keys, {}),
        (keys[BLOCKS.slice], keys, {"range": (2, 6)}),
        (keys[-1, : 7 * IS_LAST], keys[-1], {}),
    ):
        results = clcoop.histogram(x, 5, **options, partition=BLOCKS)
        for result, expected in zip(results, np.histogram(whole, 5, **options), strict=True):
            same(result, expected)


def refusals():
    """Every rank raises, and the job goes on."""
    x, flat = WHOLE[ROWS.slice], np.float32([np.nan if IS_LAST else 1])

    def fused(function, *args):
        return lambda **options: clcoop.fuse(function)(*args, **options)

    def no_room(nbytes):
        raise ValueError("no room")

    full = no_room if IS_LAST else None

    def called(function, *args, **given):
        return lambda **options: function(*args, **given, **options)

    for kind, text, call in (
        (ValueError, "segments", called(clcoop.reduce, x, segments=[0, 1])),
        (ValueError, "this rank's part", called(clcoop.reduce, x[1:])),
        (ValueError, "this rank's part", called(clcoop.histogram, x[1:], 2, (0, 1))),
        (ValueError, "agree on op", called(clcoop.reduce, x, "min" if IS_LAST else "add")),
        (TypeError, "NoneType", called(clcoop.reduce, None if IS_LAST else x)),
        (ValueError, "agree on size", called(clcoop.bincount, np.int32([0]), size=10 + IS_LAST)),
        (
            ValueError,
            "weights",
            called(clcoop.histogram, x, weights=np.int64(x) if IS_LAST else None),
        ),
        (ValueError, "no room", called(clcoop.reduce, x, allocator=full)),
        (ValueError, "no room", called(clcoop.bincount, np.int32([0]), allocator=full)),
        (ValueError, "not finite", called(clcoop.histogram, flat)),
        (TypeError, "cannot slice", fused(lambda x: x[1:-1].sum(), x)),
        (TypeError, "cannot slice", fused(lambda x: x - x[0], x)),
        (TypeError, "cannot slice", fused(lambda x: x[::-1] * x, x)),
        (TypeError, "argmax", fused(lambda x: x.argmax(), x)),
        (ValueError, "one that is not", fused(lambda x, w: (x * w).sum(), x, WHOLE)),
        (ValueError, "no argument", fused(lambda x: x.sum(), WHOLE)),
        (ValueError, "agree on argument 2", fused(lambda x, w: (x * w).sum(), x, x[0])),
        (ValueError, "numbers", fused(lambda x, k: (x * k).sum(), x, RANK)),
        (ValueError, "the function", fused(np.sum if IS_LAST else np.max, x)),
        (TypeError, "List", fused(np.sum, clcoop.List(ROWS.queue, np.float32, 8))),
        (
            clcoop.DeviceError,
            "index",
            fused(lambda i, table: table[i].sum(), np.full(x.shape, 7 * IS_LAST), WHOLE[0]),
        ),
    ):
        with pytest.raises(kind, match=text):
            call(partition=ROWS)


def aliases():
    @clcoop.fuse
    def bump(a, b):
        a += 1
        return b.sum()

    x = ROWS.scatter(WHOLE)
    with pytest.raises(ValueError, match="overlaps"):
        bump(x, x, partition=ROWS)
    equal(x, WHOLE[ROWS.slice])
    same(bump(x[:, :3], x[:, 3:], partition=ROWS), WHOLE[:, 3:].sum())


def outs():
    thin = clcoop.Partition((RANKS, 7))
    x, twice = WHOLE[thin.slice], clcoop.fuse(lambda x: x + x)
    with pytest.raises(ValueError, match="part of the result"):
        twice(x, out=cla.zeros(thin.queue, thin.shape, x.dtype), partition=thin)
    equal(twice(x, out=cla.zeros(thin.queue, (2, 1, 7), x.dtype), partition=thin)[1], x + x)
    pairs = WHOLE[ROWS.slice, :6].copy().view(cltypes.float2)
    out = twice(pairs, out=cla.to_device(ROWS.queue, pairs), partition=ROWS)
    equal(out, (2 * pairs.view(np.float32)).view(cltypes.float2))


def further_axes():
    """Equal items on all ranks must not make a part pass for an array that they share."""
    energy = clcoop.fuse(lambda mass, v: (mass.sum(), (v * v).sum()))
    for parts in (clcoop.Partition((8, 8), dims=(2, 0)), BLOCKS):
        mass = np.ones(parts.local_shape, np.float32)
        for axis in (0, -1):
            _, total = energy(mass, np.stack([mass] * 2, axis), partition=parts)
            same(total, np.float32(2 * np.prod(parts.shape)))


def filled_arrays():
    square, zeros = clcoop.Partition((8, 8)), clcoop.fuse(lambda x, like: np.zeros_like(like))
    x = np.ones(square.local_shape, np.float32)
    equal(zeros(x, x[0], partition=square), np.zeros(8, np.float32))
    vectors = x.view(cltypes.float2)
    equal(zeros(x, vectors, partition=square), np.zeros(vectors.shape, vectors.dtype))
    with pytest.raises(TypeError, match="cut alike"):
        zeros(x, np.ones(square.shape), partition=square)


def one_axis():
    line = clcoop.Partition(4 * RANKS + 1)
    whole = np.arange(*line.shape)
    same(clcoop.reduce(whole[line.slice], partition=line), whole.sum())
    for total in (clcoop.reduce, clcoop.bincount, clcoop.histogram):
        for wrong in (whole[line.slice][1:-1], whole):
            with pytest.raises(ValueError, match="this rank's part"):
                total(wrong, partition=line)


def broadcast_coefficients():
    step = clcoop.stencil(lambda u, mean: u[1, 0] - mean)
    parts = clcoop.Partition((12, 14), dims=(2, 0))
    whole = np.arange(12 * 14, dtype=np.float32).reshape(parts.shape)
    u = whole[parts.slice]
    for axis in (0, 1):
        with pytest.warns(RuntimeWarning, match="agree on coefficient 1") as caught:
            step(u, u.sum(axis, keepdims=True), partition=parts)
        assert caught.pop(RuntimeWarning).filename == __file__
        total = clcoop.reduce(u, axis=axis, keepdims=True, partition=parts)
        expected = step(whole, whole.sum(axis, keepdims=True)).get()
        equal(step(u, total, partition=parts), expected[parts.slice])
    with pytest.raises(ValueError, match="agree on coefficient 1"):
        step(u, u.sum(0), partition=parts)


def kinds_of_devices():
    """Even ranks take the first CPU runtime, and odd ones the last."""

    @clcoop.fuse
    def follow(x, kept):
        kept[...] = np.tan(np.exp(x.mean(0) / 3)) ** 3.3
        return np.sinh(x.mean(0) / 7)

    cpus = [
        each
        for p in cl.get_platforms()
        for each in p.get_devices()
        if each.type & cl.device_type.CPU
    ]
    context = cl.Context([cpus[-(RANK % 2)]]) if cpus else ROWS.queue.context
    queue = cl.CommandQueue(context)
    parts = clcoop.Partition((RANKS, 200), queue=queue)
    whole = np.random.default_rng(0).random(parts.shape, np.float32)
    kept, expected = cla.zeros(parts.queue, 200, np.float32), np.zeros(200, np.float32)
    result = follow(whole[parts.slice], kept, partition=parts)
    same(result, follow.__wrapped__(whole, expected), 1e-4)
    same(kept, expected, 1e-3)


def shared_structs():
    table = np.full(7 * 8, RANK, np.uint8).view(np.dtype([("a", "i1"), ("b", "f4")], align=True))
    table["a"], table["b"] = 1, 2
    x, weighted = WHOLE[ROWS.slice], clcoop.fuse(lambda x, t, v: (x * t["b"] * v.x).sum())
    same(weighted(x, table, np.ones(7, cltypes.float2), partition=ROWS), 2 * WHOLE.sum())


def forgotten_partitions():
    heat = clcoop.stencil(lambda u: (u[-1, 0] + u[1, 0]) / 2)
    parts = clcoop.Partition((10 * RANKS, 9))
    whole = np.ones(parts.shape, np.float32)
    u = parts.scatter(whole)
    for call in (
        lambda: heat(u),
        lambda: heat(u),  # whose plan is kept
        lambda: heat(u=u + 1, steps=40),
        lambda: heat(whole[parts.slice]),  # noqa: F821
    ):
        with pytest.warns(RuntimeWarning, match="partition=False") as caught:
            call()
        assert caught.pop(RuntimeWarning).filename == __file__
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        heat(whole)
        heat(u, partition=False)
        del parts
        heat(u)
        alone = clcoop.Partition(u.shape, comm=MPI.COMM_SELF)
        heat(alone.scatter(u))


for name in sys.argv[1:]:
    globals()[name]()
    if RANK == 0:
        print(name, "agrees", flush=True)
