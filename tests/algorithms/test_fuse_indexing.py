"""Slices, transposes and gathers within fused functions, and assignments to views."""

import numpy as np
import pytest
from helpers import is_simulator, like_numpy, random_items, same, upload
from pyopencl import cltypes

import clcoop
from clcoop import fuse

variety = pytest.mark.variety
TABLE = random_items(42, high=100).reshape(6, 7)


def in_place(queue, function, *hosts):
    """Asserts that both versions change their arguments alike."""
    hosts = [each.copy() for each in hosts]
    arrays = [upload(queue, each) for each in hosts]
    fuse(function)(*arrays)
    function(*hosts)
    for array, host in zip(arrays, hosts, strict=True):
        same(array, host)


def test_views(queue):
    def function(x, k):
        y = (x * 2)[::-2, k:]
        return x[1:] - x[:-1], x[:, 0][:, None] * x[k], y.T, x[-1, 2] * len(x) // x.shape[1]

    like_numpy(queue, function, TABLE, 2)


@pytest.mark.parametrize(
    ("shape", "order", "code"),
    [
        ((37, 70), (1, 0), "f4"),
        *(
            pytest.param(*each, marks=[variety, pytest.mark.large])
            for each in [
                ((256, 320), (1, 0), "f4"),
                ((261, 131), (1, 0), "u1"),
                ((5, 3, 1031), (0, 2, 1), "f8"),
                ((5, 1031, 3), (0, 2, 1), "f4"),
                ((70, 3, 150), (2, 1, 0), "c8"),
            ]
        ),
    ],
)
def test_transposes(queue, guarded, shape, order, code):
    size = np.prod(shape)
    a = random_items(size + 1, code, high=100)[1:].reshape(shape)
    b = random_items(size, code, high=100).reshape(np.take(shape, np.argsort(order)))
    x = upload(queue, np.append(a.flat[0], a))[1:].reshape(shape)
    expected = a + b.transpose(order)
    same(fuse(lambda a, b: a + b.transpose(order))(x, b, allocator=guarded), expected)
    same(fuse(lambda a, b: (a == b.transpose(order)).sum())(x, b), (a == b.transpose(order)).sum())
    fuse(np.add)(x, upload(queue, b).transpose(order), out=x)
    same(x, expected)


@variety
def test_wide_transposed_items_into_narrow_ones(queue):
    def function(a, b, c, z):
        return (a + b + c).T.real > z

    *wide, z = random_items(4 * 101 * 101).reshape(4, 101, 101)
    like_numpy(queue, function, *(each.astype("c16") for each in wide), z.astype("u1") * 3)


@variety
def test_results_that_read_no_argument_keep_its_order(queue):
    assert fuse(np.zeros_like)(upload(queue, TABLE.T)).strides == TABLE.T.strides


@pytest.mark.parametrize("length", [3, *(pytest.param(n, marks=variety) for n in (8, 17, 33))])
def test_short_rows(queue, guarded, length):
    rows = 50 if is_simulator(queue.device) else 1001
    host = random_items(rows * length + 1, np.float32)
    x, table = upload(queue, host)[1:].reshape(rows, length), host[1:].reshape(rows, length)
    function = fuse(lambda x, row, column: x * row + column[:, None])
    others = table[3].copy(), table[:, 1].copy()
    function(x, *others, out=x)
    same(x, function.__wrapped__(table, *others))


def shift(x):
    x[1:] = x[:-1]


def swap_and_mirror(x):
    x[0], x[1] = x[1].copy(), x[0].copy()
    x += x[::-1]


def frame(x):
    inside = x[1:-1, 1:-1]
    inside[...] = x[2:, 1:-1] + x[:-2, 1:-1]
    x[0], x[:, 0] = -1, -2
    inside *= x[:, :2].sum()


def scalars_are_copies(x):
    corner, row = x[0, 0], x[0]
    row += 1
    corner += 10
    x[1, 1] = corner
    alone = corner[None]
    alone += 1
    x[2, 2] = corner


@pytest.mark.parametrize(
    "function",
    [
        shift,
        *(pytest.param(f, marks=variety) for f in (swap_and_mirror, frame, scalars_are_copies)),
    ],
)
def test_assignments_that_overlap_give_numpys_result(queue, function):
    in_place(queue, function, TABLE)


@variety
def test_a_new_array_is_filled_in_parts(queue):
    def padded_differences(x):
        y = np.zeros_like(x)
        y[:, 1:] = np.diff(x)
        return y, np.diff(y, 3, axis=0), *np.swapaxes(x, 0, 1)[:2]

    like_numpy(queue, padded_differences, TABLE)


@variety
def test_many_differences_do_not_pile_up(queue):
    def smooth(x):
        for _ in range(6):
            x = x[1:, 1:] + x[1:, :-1] + x[:-1, 1:]
        return x

    like_numpy(queue, smooth, random_items(900).reshape(30, 30))


def test_gathers(queue):
    def function(x, i, j):
        return x[i] + 1, (x * 2)[i[:, None], j], x[:, i].sum(1), x[x[:, 0].argmax()], x[0, j][j[:1]]

    like_numpy(queue, function, TABLE, np.int8([-6, 5, -1, 0]), np.uint64([2, 6, 0]))


@variety
def test_indices_that_the_function_makes(queue):
    def function(x, labels):
        rows = np.arange(len(x))
        return x[rows, labels], x[:, [5, 1]], x[rows[:, None], [-1, -2]], x[rows, rows], x[[3]]

    like_numpy(queue, function, TABLE, np.int32([6, 0, -1, 2, 2, 5]))
    with pytest.raises(IndexError):
        fuse(lambda x: x[np.arange(7)])(TABLE)


@variety
def test_a_mask_along_some_axes(queue):
    def function(x):
        x[x[:, 0] > 50] = -1
        x[:, x[1] % 2 == 0] = x.max()

    in_place(queue, function, TABLE[:, :6])
    with pytest.raises(IndexError, match="does not fit"):
        fuse(lambda x: x.__setitem__(x[0] > 0, 1))(upload(queue, TABLE))


@variety
def test_gathers_of_gathers_do_not_pile_up(queue):
    def jump(parents):
        for _ in range(10):
            parents = parents[parents]
        return parents

    like_numpy(queue, jump, np.random.default_rng(0).permutation(99))


@variety
def test_indices_that_are_apart_come_first(queue):
    def function(x, i):
        return x[i, :, i], x[0, :, i], x[:, i, 1], x[None, i, ..., i], np.take(x, i, axis=-1)

    like_numpy(queue, function, random_items(60).reshape(3, 4, 5), np.int32([[0, 2], [-1, 1]]))


@pytest.mark.parametrize("index", [np.int32(6), np.int32(-7), np.uint64(2**64 - 1)])
def test_an_index_out_of_range_is_a_deferred_error(queue, guarded, index):
    gather = fuse(lambda x, i: x[i][:1] * 2)  # NumPy would raise for an index that is not used, too
    indices = upload(queue, np.array([0, 1, index], index.dtype))
    failed = gather(TABLE, indices, allocator=guarded)
    for result in (failed, clcoop.reduce(failed)):
        with pytest.raises(clcoop.DeviceError, match="index out of range"):
            result.get()
    same(gather(TABLE, indices[:2], out=failed), TABLE[:1] * 2)


@pytest.mark.host
def test_errors_of_indices_that_the_host_knows(queue):
    nothing = np.zeros(0, np.int32)
    for function in (lambda x: x[6], lambda x: x[0, 0, 0], lambda x: x[:0][x], lambda x: x[x / 2]):
        with pytest.raises(IndexError):
            fuse(function)(TABLE)
    like_numpy(queue, lambda x, i: (x[i], x[:0][i].sum(0)), TABLE, nothing)
    x = upload(queue, TABLE[0] % 7)
    same(fuse(lambda x, i: x[i])(x, x, out=x), (TABLE[0] % 7)[TABLE[0] % 7])


@variety
def test_vectors(queue):
    def step(position, velocity, mass):
        position += velocity * 2 / mass
        position.s3 = velocity.x * velocity["s1"]
        return np.maximum(position[1:], 3), velocity.sum(), position.y

    hosts = random_items(80, np.float32).reshape(2, 10, 4)
    position, velocity = (upload(queue, each.view(cltypes.float4).ravel()) for each in hosts)
    found = fuse(step)(position, velocity, np.full(10, 4, np.float32))
    moved = hosts[0] + hosts[1] / 2
    moved[:, 3] = hosts[1, :, 0] * hosts[1, :, 1]
    for result, expected in zip(
        (position, *found), (moved, np.maximum(moved[1:], 3)), strict=False
    ):
        same(result, expected.view(cltypes.float4).ravel())
    same(found[1], hosts[1].sum(0).view(cltypes.float4).reshape(()))
    same(found[2], moved[:, 1])
    with pytest.raises(TypeError, match="no vectors of bool"):
        fuse(lambda v: v > 0)(velocity)
    threes = np.int32([3, 3, 3, 0]).view(cltypes.int3)
    assert fuse(lambda v: (v - 1) ** (v - 1))(threes).get()["z"] == 4  # the padding is no exponent


@variety
def test_views_of_structs(queue):
    def function(p, i):
        first, taken = p[0]["a"], p[i]
        p[1:]["a"] += p[:-1]["b"]
        p[0]["a"] = 9
        p["b"] = taken["a"].sum() + first + len(p)

    in_place(queue, function, random_items(20).view([("a", "i4"), ("b", "i4")]), np.int32([3, -1]))
