"""What a stencil means, in NumPy, and stencils for the tests.

Each step pads the arguments, runs the function on whole padded arrays with np.roll for its offsets,
and crops the results. A staged function is given as its stages, one after another.
"""

import itertools

import numpy as np
from helpers import is_simulator, upload

import clcoop

PAD = 4
MODES = {"periodic": "wrap", "fixed": "edge", "interior": "edge"}
KEEPING = ("fixed", "interior")


class Rolling(np.ndarray):
    def __getitem__(self, offsets):
        moves = -np.atleast_1d(offsets)
        return np.roll(np.asarray(self), moves, tuple(range(self.ndim))).view(Rolling)

    def __array_function__(self, *args):
        result = super().__array_function__(*args)
        return result.view(Rolling) if isinstance(result, np.ndarray) else result


def sides_of(boundary, rank):
    axes = [boundary] * rank if isinstance(boundary, str) else boundary
    return [(axis, axis) if isinstance(axis, str) else axis for axis in axes]


def padded(array, sides, fill):
    """A coefficient has no fill, and repeats its edge."""
    for axis, pair in enumerate(sides):
        pieces = []
        for side, rule in enumerate(pair):
            widths = [(PAD, PAD) if n == axis else (0, 0) for n in range(array.ndim)]
            if rule == "constant" and fill is not None:
                whole = np.pad(array, widths, constant_values=fill)
            else:
                whole = np.pad(
                    array, widths, "edge" if rule == "constant" else MODES.get(rule, rule)
                )
            pieces.append(np.take(whole, np.arange(PAD) - PAD * side, axis))
        array = np.concatenate([pieces[0], array, pieces[1]], axis)
    return array.view(Rolling)


def inner(shape, sides, kept):
    """The cells that change, if so many keep their values at each fixed or interior side."""
    margins = np.broadcast_to(kept, (len(shape), 2))
    return tuple(
        slice(low * (pair[0] in KEEPING), max(side - high * (pair[1] in KEEPING), 0))
        for side, pair, (low, high) in zip(shape, sides, margins, strict=True)
    )


def step(stages, fields, others, boundary, kept, fill=0):
    """Each stage returns all fields; `kept` has one entry for each of these."""
    shape, sides = fields[0].shape, sides_of(boundary, fields[0].ndim)
    fills, crop = np.broadcast_to(fill, len(fields)), (slice(PAD, -PAD),) * len(shape)
    others = [
        padded(np.broadcast_to(each, shape), sides, None) if isinstance(each, np.ndarray) else each
        for each in others
    ]
    for stage in stages:
        given = [padded(field, sides, fill) for field, fill in zip(fields, fills, strict=True)]
        with np.errstate(all="ignore"):
            results = stage(*given, *others)
        results = results if isinstance(results, tuple) else (results,)
        fields = [field.copy() for field in fields]
        for field, result, margins in zip(fields, results, kept, strict=True):
            cells = inner(shape, sides, margins)
            field[cells] = np.asarray(result)[crop][cells]
    return fields


def stepped(function, field, *others, steps, boundary="fixed", kept=1, fill=0):
    """For one field."""
    for _ in range(steps):
        (field,) = step([function], [field], others, boundary, [kept], fill)
    return field


def noise(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).random(shape).astype(dtype)


def fill_for(boundary):
    return 0.75 * ("constant" in str(boundary))


def close(result, expected):
    """To rounding, for values of about 1."""
    room = 200 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(result, expected, room, room, strict=True)


def agrees(queue, function, field, *others, steps, depth=None, boundary="fixed", kept=1, fill=0):
    """Asserts NumPy's result, and that the field is left alone."""
    given = upload(queue, field)
    kernel = clcoop.stencil(function, boundary=boundary, fill=fill)
    result = kernel(given, *others, steps=steps, depth=depth).get()
    expected = stepped(
        function, field, *others, steps=steps, boundary=boundary, kept=kept, fill=fill
    )
    close(result, expected)
    np.testing.assert_array_equal(given.get(), field)


def grid_shape(queue, rank, is_aligned=True):
    """Several tiles along each axis, the last of them ragged."""
    if is_simulator(queue.device):
        shape = [(44,), (5, 36), (4, 7, 8)][rank - 1]
    else:
        shape = [(20_012,), (131, 2_124), (37, 141, 300)][rank - 1]
    return (*shape[:-1], shape[-1] - (not is_aligned))


def lopsided(offsets):
    """A mean in which each offset has its own weight, so that no two can be swapped unseen."""
    weights = np.random.default_rng(len(offsets)).dirichlet(np.ones(len(offsets))).tolist()
    terms = tuple(zip(weights, offsets, strict=True))
    return lambda u: sum(w * u[offset] for w, offset in terms)


def corners(rank):
    """Cheaper than a box, and its mirror images are not among its own reads."""
    offsets = [(0, 0, 0), (1, 1, 1), (-1, -1, 0), (0, 1, -1), (-1, 0, 1)]
    return lopsided([offset[-rank:] for offset in offsets] + [(-1,) * rank])


def box(rank, radius):
    return lopsided(list(itertools.product(range(-radius, radius + 1), repeat=rank)))


def star(rank, radius):
    offsets = itertools.product(range(-radius, radius + 1), repeat=rank)
    return lopsided([offset for offset in offsets if np.count_nonzero(offset) <= 1])


def heat(u, k):
    return u[0, 0] + k * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u[0, 0])


def magnetic(ex, ey, ez, hx, hy, hz, c):
    hx = hx - c * ((ez[0, 1, 0] - ez) - (ey[0, 0, 1] - ey))
    hy = hy - c * ((ex[0, 0, 1] - ex) - (ez[1, 0, 0] - ez))
    hz = hz - c * ((ey[1, 0, 0] - ey) - (ex[0, 1, 0] - ex))
    return ex, ey, ez, hx, hy, hz


def electric(ex, ey, ez, hx, hy, hz, c):
    ex = ex + c * ((hz - hz[0, -1, 0]) - (hy - hy[0, 0, -1]))
    ey = ey + c * ((hx - hx[0, 0, -1]) - (hz - hz[-1, 0, 0]))
    ez = ez + c * ((hy - hy[-1, 0, 0]) - (hx - hx[0, -1, 0]))
    return ex, ey, ez, hx, hy, hz


def yee(ex, ey, ez, hx, hy, hz, c):
    return electric(*magnetic(ex, ey, ez, hx, hy, hz, c), c)


YEE_KEPT = [
    [(0, 1), (1, 1), (1, 1)],
    [(1, 1), (0, 1), (1, 1)],
    [(1, 1), (1, 1), (0, 1)],
    [(0, 0), (0, 1), (0, 1)],
    [(0, 1), (0, 0), (0, 1)],
    [(0, 1), (0, 1), (0, 0)],
]
