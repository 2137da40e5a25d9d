"""Ports of NumPy's slices and SciPy's filters: "interior", weights, integers and wide radii."""

import numpy as np
import pytest
import scipy.ndimage
from helpers import is_simulator, upload
from stencil_oracle import close, grid_shape, noise

import clcoop

variety, large = pytest.mark.variety, pytest.mark.large
MODES = {
    "nearest": "edge",
    "reflect": "symmetric",
    "mirror": "reflect",
    "wrap": "periodic",
    "constant": "constant",
}


def two_halves(a, b):
    b = (a[-1] + a[1]) / 2
    a = (b[-1] + b[1]) / 2
    return a, b


def correlate(u, weights):
    middle = np.array(weights.shape) // 2
    return sum(w * u[tuple(index - middle)] for index, w in np.ndenumerate(weights))


def test_interior_settles_where_slices_do(queue):
    start = upload(queue, np.array([8, 0, 0, 0, 0, 0], np.float32))
    a, _ = clcoop.stencil(two_halves, boundary="interior")(start, start, steps=60, depth=2)
    close(a.get(), np.array([8, 6.4, 4.8, 3.2, 1.6, 0], np.float32))


def test_weights_are_an_argument(queue):
    field, weights = noise(grid_shape(queue, 2, is_aligned=False)), noise((3, 3), np.float64) / 4
    kernel, given = clcoop.stencil(correlate, boundary="edge"), upload(queue, field)
    for each in (weights, weights.T.tolist(), upload(queue, weights)[::-1]):
        on_host = weights[::-1] if hasattr(each, "queue") else each
        close(kernel(given, each).get(), scipy.ndimage.correlate(field, on_host, mode="nearest"))


def life(alive):
    around = sum(alive[y, x] for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y)
    return (around == 3) | ((around == 2) & (alive != 0))


@pytest.mark.parametrize("dtype", [bool, pytest.param(np.uint8, marks=variety)])
def test_a_glider_crosses_the_sides(queue, dtype):
    board = np.zeros((5, 8) if is_simulator(queue.device) else (70, 300), dtype)
    board[[-3, -2, -1, -1, -1], [-2, -1, -3, -2, -1]] = 1
    result = clcoop.stencil(life, boundary="periodic")(upload(queue, board), steps=8).get()
    np.testing.assert_array_equal(result, np.roll(board, (2, 2), (0, 1)), strict=True)


@pytest.mark.host
def test_fixed_keeps_its_meaning_and_warns(queue):
    start = upload(queue, np.array([8, 0, 0, 0, 0, 0], np.float32))
    with pytest.warns(RuntimeWarning, match="more cells of a than NumPy's .* two_halves") as seen:
        a, _ = clcoop.stencil(two_halves)(start, start, steps=60, depth=2)
    assert seen[0].filename == __file__
    close(a.get(), np.array([8, 0, 4, 0, 0, 0], np.float32))


@variety
def test_a_metal_wall_turns_a_pulse_over_with_the_electric_field_first(queue):
    def yee(e, h):
        e = e + (h - h[-1])
        return e, h + (e[1] - e)

    pulse = np.eye(1, 12, 4, np.float32)[0]  # on its way to the right
    kernel = clcoop.stencil(yee, boundary=[("interior", "constant")])
    e, h = pulse.copy(), -pulse
    peaks = []
    for steps in (3, 12, 23):
        result = kernel(upload(queue, e), upload(queue, h), steps=steps, depth=1)[0].get()
        peaks.append((int(abs(result).argmax()), result.sum()))
    assert peaks == [(7, 1), (8, -1), (3, 1)]


def random_stages(random, rank, count):
    """Each is a field, and the weight, field and offset of each of its terms."""
    return [
        (
            field,
            [
                (weight, int(random.integers(count)), tuple(random.integers(-2, 3, rank).tolist()))
                for weight in random.dirichlet(np.ones(3)).tolist()
            ],
        )
        for field in random.permutation(count).tolist()
    ]


def step_by_slices(stages, fields):
    for field, terms in stages:
        offsets = np.array([offset for _, _, offset in terms])
        first = np.maximum(-offsets.min(axis=0), 0)
        end = fields[0].shape - np.maximum(offsets.max(axis=0), 0)
        fields[field][*map(slice, first, end)] = sum(
            weight * fields[read][*map(slice, first + offset, end + offset)]
            for weight, read, offset in terms
        )


@variety
@large
@pytest.mark.parametrize("seed", range(6))
def test_random_stages_agree_with_slices(queue, seed):
    random, rank, count = np.random.default_rng(seed), 1 + seed % 3, 2 + seed % 2
    stages = random_stages(random, rank, count)

    def scheme(*fields):
        fields = list(fields)
        for field, terms in stages:
            fields[field] = sum(weight * fields[read][offset] for weight, read, offset in terms)
        return fields

    fields = [noise(grid_shape(queue, rank, seed < 3), seed=each) for each in range(count)]
    kernel = clcoop.stencil(scheme, boundary="interior")
    results = [kernel(*fields, steps=5, depth=depth, queue=queue) for depth in (None, 1)]
    for _ in range(5):
        step_by_slices(stages, fields)
    for field, chosen, single in zip(fields, *results, strict=True):
        close(chosen.get(), field)
        np.testing.assert_array_equal(single.get(), chosen.get())


@variety
@large
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("sides", "shapes"),
    [((33,), [(5_001,), (9,)]), ((4, 5), [(67, 301), (2, 3)]), ((3, 1, 13), [(19, 30, 101)])],
    ids=["1D", "2D", "3D"],
)
def test_every_mode_agrees_with_scipy(queue, mode, sides, shapes):
    weights, fill = noise(sides, np.float64) * 2 / np.prod(sides), 0.5 * (mode == "constant")
    kernel = clcoop.stencil(correlate, boundary=MODES[mode], fill=fill)
    for shape in shapes:
        field = expected = noise(shape)
        for _ in range(2):
            expected = scipy.ndimage.correlate(expected, weights, mode=mode, cval=fill)
        close(kernel(field, weights, steps=2, queue=queue).get(), expected)


@variety
@large
@pytest.mark.parametrize("shape", [(90, 131), (40, 45, 52)])
def test_a_radius_of_16(queue, shape):
    moves = [tuple(each * r) for each in np.eye(len(shape), dtype=int) for r in (-16, -7, 16)]
    field = noise(shape)
    kernel = clcoop.stencil(lambda u: sum(u[each] for each in moves) / len(moves), boundary="edge")
    padded = np.pad(field, 16, "edge")
    ends = np.add(shape, 16)
    expected = sum(padded[*map(slice, np.add(each, 16), ends + each)] for each in moves)
    close(kernel(field, queue=queue).get(), expected / len(moves))


@variety
@large
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.uint64])
def test_integers_wrap_as_in_numpy(queue, dtype):
    limits, shape = np.iinfo(dtype), grid_shape(queue, 2)
    field = np.random.default_rng(0).integers(limits.min, limits.max, shape, dtype)
    source = clcoop.Source((3, 4), np.full(4, limits.max, dtype))
    kernel = clcoop.stencil(
        lambda u: (u[-1, 0] + u[0, 1] * 3) // 2, boundary="constant", fill=limits.max
    )
    results = [kernel(field, steps=4, depth=d, sources=source, queue=queue) for d in (1, 2)]
    for _ in range(4):
        padded = np.pad(field, 1, constant_values=dtype(limits.max))
        field = (padded[:-2, 1:-1] + padded[1:-1, 2:] * 3) // 2
        field[3, 4:5] += dtype(limits.max)
    for result in results:
        np.testing.assert_array_equal(result.get(), field, strict=True)


@variety
def test_numpys_numbers_widen_an_image(queue):
    image = np.random.default_rng(0).integers(0, 256, (9, 20), np.uint8)
    weights = np.outer([1, 2, 1], [1, 2, 1])
    blur = clcoop.stencil(lambda u, w: correlate(u, w) // w.sum(), boundary="symmetric")
    expected = scipy.ndimage.correlate(image.astype(int), weights) // 16
    result = blur(image, weights, queue=queue).get()
    np.testing.assert_array_equal(result, expected.astype(np.uint8), strict=True)


@variety
def test_weights_widen_a_narrow_coefficient_and_no_field(queue):
    image, weights = np.array([250, 3, 100, 200, 7, 9, 255, 0], np.uint8), np.array([-1, 2, 1])
    kernel = clcoop.stencil(lambda u, m, w: correlate(m, w), boundary="periodic")
    result = kernel(np.zeros(8, np.float32), image, weights, queue=queue).get()
    assert (
        result.tolist() == scipy.ndimage.correlate(image.astype(int), weights, mode="wrap").tolist()
    )
    lose = clcoop.stencil(lambda u, w: (u * w[0] + w[1]) - w[1])
    assert lose(np.ones(8, np.float32), [1, 2.0**30], queue=queue).get().tolist() == [0] * 8


@pytest.mark.host
def test_new_weights_need_no_new_kernel(queue, builds):
    kernel, u = clcoop.stencil(correlate, boundary="periodic"), upload(queue, np.eye(1, 9, 4)[0])
    weights = np.array([1.0, 2, 3])
    kernel(u, weights)
    builds.clear()
    weights[:] = 0, 5, 1
    assert kernel(u, weights).get().tolist() == [0, 0, 0, 1, 5, 0, 0, 0, 0]
    assert not builds


@pytest.mark.host
def test_weights_that_broadcast_are_not_mistaken_in_silence(queue):
    kernel = clcoop.stencil(lambda u, w: w[0] * u[-1] + w[1] * u, boundary="edge")
    u, weights = upload(queue, np.array([1, 0, 0], np.float32)), np.array([1, 2, 4], np.float32)
    with pytest.warns(RuntimeWarning, match="offsets from the cell: .* pass it as a list"):
        kernel(u, weights)
    assert kernel(u, weights.tolist()).get().tolist() == [3, 1, 0]


IMAGE = np.zeros((9, 20), np.uint8)
shift = clcoop.stencil(lambda u: u[1, 0])


@pytest.mark.host
@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: clcoop.stencil(lambda u: u / 2)(IMAGE), TypeError, r"astype\(np.uint8\)"),
        (lambda: shift(IMAGE, sources=clcoop.Source((1, 1), [0.5])), ValueError, "0.5, which"),
        (lambda: shift(IMAGE, sources=clcoop.Source((1, 1), [-1])), ValueError, "cannot hold"),
        (
            lambda: clcoop.stencil(lambda u: u[1, 0], boundary="constant", fill=256)(IMAGE),
            ValueError,
            "fill has 256",
        ),
        (lambda: clcoop.stencil(lambda u: 300)(IMAGE), ValueError, "300 does not fit uint8"),
        (
            lambda: shift(
                IMAGE.astype("u8"), steps=2, sources=clcoop.Source((1, 1), [2**63 + 1, 0])
            ),
            ValueError,
            "pass an array of uint64",
        ),
        (lambda: clcoop.stencil(lambda u, w: u * w)(IMAGE, [1]), TypeError, "w is a list"),
        (
            lambda: clcoop.stencil(correlate)(IMAGE, [[1], []]),
            ValueError,
            "weights must be numbers",
        ),
        (
            lambda: clcoop.stencil(lambda u, k: u[2, 0] * k[1, 0])(IMAGE, IMAGE[1:, :1]),
            ValueError,
            "wider than the 5 cells",
        ),
        (lambda: clcoop.stencil(correlate)(IMAGE, [["a"]]), TypeError, "real numbers"),
        (
            lambda: clcoop.stencil(lambda u, k: u[1, 0] * k[0, 0])(IMAGE, IMAGE[1:]),
            ValueError,
            "does not broadcast .* wider than the 3 cells",
        ),
        (
            lambda: clcoop.stencil(correlate)(np.zeros((20,) * 3), np.ones((15,) * 3)),
            ValueError,
            "reads 3375 cells",
        ),
        (lambda: clcoop.stencil(boundary="nearest"), ValueError, "is 'edge' here"),
    ],
)
def test_wrong_ports(call, error, text):
    with pytest.raises(error, match=text):
        call()
