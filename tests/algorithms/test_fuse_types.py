"""Each operation that can be traced, on each type's edge cases, against NumPy."""

import numpy as np
import pytest
from helpers import is_simulator, like_numpy, same, upload

import clcoop

variety = pytest.mark.variety


def cases(*codes):
    """The first runs on every path."""
    return [
        codes[0],
        *(pytest.param(code, marks=[variety, pytest.mark.large]) for code in codes[1:]),
    ]


def edge_values(code):
    dtype = np.dtype(code)
    if dtype.kind == "b":
        return np.array([0, 1, 1], dtype)
    if dtype.kind == "c":
        return np.array([0, 1, -1j, 2 + 3j, -0.5 + 1.25j, 7 - 1e-3j], dtype)
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        sizes = np.array([0, 0.1, 0.5, 1, 1.5, 2.5, 3, 7, limits.tiny, limits.max, np.inf], dtype)
        return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])
    limits = np.iinfo(dtype)
    numbers = [0, 1, 2, 3, 7, limits.bits - 1, limits.bits, 100, limits.max - 1, limits.max]
    negatives = [-1, -2, -3, -7, limits.min, limits.min + 1] * (dtype.kind == "i")
    return np.array(numbers + negatives, dtype)


def pairs(first, second=None):
    grids = np.meshgrid(edge_values(first), edge_values(second or first))
    return [grid.ravel() for grid in grids]


def applying(names):
    ufuncs = tuple(getattr(np, name) for name in names.split())
    return lambda a, b: [ufunc(a, b) if ufunc.nin == 2 else ufunc(a) for ufunc in ufuncs]


ON_ALL = """add multiply minimum maximum fmin fmax absolute square floor ceil less less_equal
    greater greater_equal equal not_equal logical_and logical_or logical_xor logical_not isnan
    isfinite """
ON_NUMBERS = "subtract negative floor_divide remainder fmod sign "
ON_BITS = "bitwise_and bitwise_or bitwise_xor invert left_shift right_shift bitwise_count"
ON_FLOATS = "rint trunc copysign signbit isinf heaviside fabs"


@pytest.mark.parametrize("code", cases("i4", "i1", "u2", "u4", "i8", "u8"))
def test_integers(queue, code):
    like_numpy(queue, applying(ON_ALL + ON_NUMBERS + ON_BITS), *pairs(code))


@variety
def test_bools(queue):
    like_numpy(queue, applying(ON_ALL + ON_BITS), *pairs("?"))
    like_numpy(queue, lambda a: (a**2, a + 1, np.where(a, 1, 0.5), a.sum()), edge_values("?"))
    same(clcoop.fuse(np.invert)(upload(queue, np.uint8([0, 2])).view(bool)), [True, False])


@pytest.mark.parametrize("code", cases("f4", "f2", "f8"))
def test_exact_operations_on_floats(queue, code):
    like_numpy(queue, applying(ON_ALL + ON_NUMBERS + ON_FLOATS), *pairs(code))


@pytest.mark.large
def test_rounding_is_numpys(queue):
    """No multiply is fused with an add, and quotients and roots are the nearest."""
    a, b, c = np.random.default_rng(0).random((3, 10_000), np.float32)
    like_numpy(queue, lambda a, b, c: (a * b - c, a / b, a / 3, np.sqrt(a), a**2, a**-1), a, b, c)


@variety
def test_signs_of_zeros(queue):
    def signs(a, b):
        zeros = (a % b, a // b, -a, np.rint(a), np.ceil(a))
        return [np.signbit(each) & (each == 0) for each in zeros]

    like_numpy(queue, signs, *pairs("f4"))


@variety
@pytest.mark.large
@pytest.mark.parametrize("code", ["f4", "f8", "i1"])
def test_mathematical_functions(queue, code):
    names = """divide sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh
        arcsin arccos arctan arcsinh arccosh arctanh hypot arctan2 deg2rad degrees logaddexp
        logaddexp2"""
    more = " power reciprocal nextafter float_power" * (code != "i1")
    like_numpy(queue, applying(names + more), *pairs(code), ulps=1 if code == "i1" else 20)


@pytest.mark.host
@pytest.mark.large
@pytest.mark.parametrize(
    "names", ["sin", "cos", "tan", "power", "fmod", "exp log tanh arctan2 hypot cbrt"]
)
def test_neighbours_of_any_size_do_not_spoil_an_item(queue, names):
    random, function = np.random.default_rng(0), applying(names)

    def mixed(code):
        exponents = random.uniform(-1, 1, 2000) * random.choice(
            [8, np.finfo(code).maxexp - 3], 2000
        )
        numbers = np.append(2**exponents * random.choice([-1, 1], 2000), edge_values(code))
        return random.permutation(numbers).astype(code)

    arrays = map(mixed, ("f4", "f4", "f8", "f8"))
    like_numpy(queue, lambda a, b, c, d: function(a, b) + function(c, d), *arrays, ulps=20)


@variety
@pytest.mark.parametrize("code", cases("c8", "c16"))
def test_complex_numbers(queue, code):
    def function(z, w, s):
        basic = applying("add subtract multiply divide negative conjugate absolute equal exp")(z, w)
        parts = [z.real, z.imag * s, np.angle(z), z**3, z.real + 1j, np.where(z != w, z, s)]
        return [*basic, *parts, np.isnan(z / w), z.astype(bool), (z * w.conj()).sum()]

    like_numpy(queue, function, *pairs(code), 2 - 0.5j, ulps=8)


@variety
@pytest.mark.parametrize("code", cases("c8", "c16"))
@pytest.mark.parametrize(
    "names",
    [
        "sqrt log log2 log10",
        "sin cos tan sinh cosh tanh",
        "arcsin arccos arctan arcsinh arccosh arctanh",
    ],
)
def test_complex_functions(queue, code, names):
    """On both sides of each branch cut, near 1, and where a square would overflow."""
    limits = np.finfo(code)
    sizes = [0, 1e-5, 0.6, 0.8, 1, 2.5, 21, 89.1]
    sizes += [limits.max / 2, limits.tiny] * names.startswith("sqrt") + [1e30] * ("arc" in names)
    parts = np.array([sign * each for each in sizes for sign in (1.0, -1.0)], limits.dtype)
    z = np.stack(np.meshgrid(parts, parts), axis=-1).view(code).ravel()
    like_numpy(queue, applying(names), z, z, ulps=32)


@variety
@pytest.mark.parametrize("code", cases("f4", "f2", "f8"))
def test_fractions_and_exponents(queue, code):
    def function(x, n):
        signs = [np.signbit(part) & (x == x) for part in np.modf(x)]
        return *np.frexp(x), *np.modf(x), *signs, np.ldexp(x, n[:, None]), np.ldexp(x, -3)

    x = np.append(edge_values(code), np.finfo(code).smallest_subnormal * 3)
    like_numpy(queue, function, x, np.int64([0, 1, -5, 40, -(2**40), 2**40]))
    like_numpy(queue, np.sinc, np.array([0, 0.1, -0.5, 2.5], code), ulps=8)


@variety
@pytest.mark.parametrize("code", cases("i4", "u1", "i8"))
def test_divisors_and_multiples(queue, code):
    like_numpy(queue, applying("gcd lcm"), *pairs(code))


@variety
@pytest.mark.parametrize("codes", cases("u8 i8", "i4 f4", "u1 i1", "f2 i2"))
def test_two_types(queue, codes):
    names = "add multiply maximum less greater_equal equal logical_and"
    like_numpy(queue, lambda a, b: [*applying(names)(a, b), b > a], *pairs(*codes.split()))


@variety
@pytest.mark.parametrize("code", cases("f4", "f8", "i8"))
def test_casts(queue, code):
    def casts(x, fitting, huge):
        wide = [x.astype(each) for each in ("?", "f2", "f4", "f8")]
        whole = [fitting.astype(each) for each in ("i1", "i2", "u2", "i4", "u4", "i8", "u8")]
        return [*wide, *whole, (-fitting).astype("i4"), huge.astype("u8")]

    x = edge_values(code)
    x[1] = 1 + 2**-11 + 2**-30  # float32 on the way would round this to another float16
    fitting = np.linspace(0, 127.9, x.size).astype(code)
    like_numpy(queue, casts, x, fitting, np.full(x.size, 2**62, code) * 3)


def test_python_scalars_take_the_arrays_width(queue):
    def function(x, small, s, n, wide):
        with_floats = (x * s, x * (s / 3), x + n, x * 0.1, x == 0.1, x * wide, x * np.sqrt(s))
        return (
            *with_floats,
            small + n,
            small * s,
            small // n,
            -7 % small,
            np.where(x > 0, small, n),
        )

    x, small = np.float32([0.1, -2, 1e30]), np.int8([127, -7, 0])
    like_numpy(queue, function, x, small, 0.1, 3, np.float64(0.1))


@variety
@pytest.mark.parametrize("code", cases("u1", "u8", "i8"))
def test_comparing_with_any_python_int(queue, code):
    x = edge_values(code)
    function = clcoop.fuse(lambda x, n: (x < n, n <= x, x == n, x != n, x > -1, x < 300))
    for n in (-(2**70), -1, 0, 3, 255, 256, 2**63, 2**64 - 1, 2**64):
        for result, expected in zip(function(x, n), function.__wrapped__(x, n), strict=True):
            same(result, expected)


@variety
def test_integer_powers(queue):
    x, n = np.meshgrid(edge_values("i4"), np.int32([0, 1, 2, 5, 31, 2**31 - 1]))
    like_numpy(queue, lambda x, n, k: (x**n, x**k, x**0, x**5, 2**n), x, n, 3)
    power = clcoop.fuse(np.power)
    with pytest.raises(ValueError, match="cannot be raised to the power -1"):
        power(x, -1)
    failed = power(x, n - 1)
    for result in (failed, power(failed, n), clcoop.reduce(failed)):
        with pytest.raises(clcoop.DeviceError, match="negative power"):
            result.get()
    same(power(x, n, out=failed), x**n)


@variety
def test_float_powers_by_a_scalar(queue):
    x = edge_values("f4")
    for p in (0.5, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0, 2.5):
        like_numpy(queue, lambda x, p: x**p, x, p, ulps=16)


@variety
def test_functions_that_are_not_ufuncs(queue):
    def function(x, y, n, low):
        clipped = (np.clip(x, -1, y), x.clip(min=low), np.clip(n, low, 300), n.clip(0.5, 9))
        rounded = (np.round(x), np.round(x, 1), n.round(-1), *divmod(n, 3))
        filled = (np.zeros_like(n), np.full_like(x, low), np.nan_to_num(x, nan=3), x.copy())
        return (*clipped, *rounded, *filled, np.isclose(x, y), np.add(n, n, dtype="f4"))

    x, y = pairs("f4")
    like_numpy(queue, function, x, y, np.resize(np.uint8([0, 4, 15, 26, 200]), x.size), -3)


@pytest.mark.parametrize("code", cases("f4", "i1", "u4", "f2", "f8", "?"))
def test_totals(queue, code):
    def totals(x):
        sums = (x.sum(), np.sum(x, dtype="i2"), np.count_nonzero(x), (x != 77).prod())
        return (*sums, x.min(), np.max(x), (x > 1).any(), np.all(x > 0))

    size = 300 if is_simulator(queue.device) or code == "f2" else 100_003
    x = np.random.default_rng(0).integers(1, 6, size).astype(code)
    like_numpy(queue, totals, x)
    like_numpy(queue, totals, -x if code[0] in "fi" else x[::-1].copy())


def test_totals_spread_nan_and_sum_nothing(queue):
    extremes = clcoop.fuse(lambda x: (x.min(), x.max(), x.sum()))
    for place in (0, 500, 998):
        x = np.arange(999, dtype=np.float32)
        x[place] = np.nan
        assert np.isnan([total.get() for total in extremes(x)]).all()
    same(clcoop.fuse(np.sum)(x[:0]), np.float32(0))
    with pytest.raises(ValueError, match="empty, so it has no min"):
        extremes(x[:0])


@pytest.mark.large
def test_a_long_float32_sum_stays_accurate(queue):
    tenths = upload(queue, np.full(2**12, 0.1, np.float32))
    total = clcoop.fuse(lambda a, b: (a * b).sum())(tenths.reshape(-1, 1), tenths[:].reshape(1, -1))
    assert total.get() == pytest.approx(2**24 * 0.01, rel=1e-5)
