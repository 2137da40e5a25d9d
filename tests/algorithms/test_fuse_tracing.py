"""What the tracer follows, when it traces again, and what it refuses."""

import contextlib
import enum
import functools
import gc
import math
import types
import weakref

import numpy as np
import pytest
from helpers import made_up, same, upload

from clcoop import fuse

pytestmark = pytest.mark.host
HOST = np.arange(10, dtype=np.float32)
GAIN = 2.0


@pytest.fixture
def x(queue):
    return upload(queue, HOST)


def test_new_scalars_build_nothing(x, builds):
    @fuse
    def function(x, a, n):
        return x * (1 - a) + n // 3 + x / math.sqrt(a) + np.float32(a) * abs(-n)

    for a, n in ((0.5, 1), (2.0, -7), (1.0, 2**40), (0.1, 0), (0.1, 3), (0.1, 4), (9.0, 4)):
        same(function(x, a, n), function.__wrapped__(HOST, a, n))
    assert len(builds) == 1


def test_python_decides_on_scalars(x):
    @fuse
    def function(x, a, n):
        assert isinstance(n, int)
        return x + (sum(range(n)) / a if a != 0 else 2**n)

    for a, n in ((2.0, 3), (2.0, 3), (2.0, 3), (0.0, 3), (0.0, -1), (4.0, 5), (2.0, 3)):
        same(function(x, a, n), function.__wrapped__(HOST, a, n))


def scaled(x):
    return x * GAIN


def test_changes_outside_the_function_are_seen(x, builds, monkeypatch):
    settings, table, closed = types.SimpleNamespace(gain=2.0), {"gain": 2.0}, 2.0
    counter = iter(range(100))
    functions = [
        fuse(lambda x: x * GAIN),
        fuse(lambda x: scaled(x)),
        fuse(lambda x: fuse(scaled)(x)),
        fuse(lambda x: x * closed),
        fuse(lambda x: x * settings.gain),
        fuse(lambda x: x * table["gain"]),
        fuse(lambda x, given=table: x * given["gain"]),
        fuse(lambda x: [x * closed for _ in "a"][0]),  # noqa: RUF015
        fuse(functools.partial(scaled)),
    ]
    for gain in (2.0, 2.0, 2.0, 3.5, 3.5, -1.25):
        monkeypatch.setitem(globals(), "GAIN", gain)
        settings.gain = table["gain"] = closed = gain
        for function in functions:
            same(function(x), HOST * gain)
    counting = fuse(lambda x: x * float(next(counter)))
    assert [counting(x).get()[1] for _ in range(5)] == [0, 1, 2, 3, 4]
    assert len(builds) <= 1


def test_a_function_that_reads_only_fixed_things_is_traced_once(x):
    inner = fuse(scaled)
    function = fuse(lambda x, a: np.where(x > a, inner(x), math.pi * np.sqrt(abs(x))))
    function(x, 1.0)
    traces = list(function._tracer._traces.values())
    for a in (2.0, 3.0, 4.0):
        function(x, a)
    assert list(function._tracer._traces.values()) == traces


def test_changes_to_functions_themselves_are_seen(x):
    def helper(x, gain=2, *, shift=0):
        return x * gain + shift

    line, gain = np.poly1d([1.0, 2.0]), 2
    disguised = functools.wraps(np.sum)(lambda x: x * gain)
    plain = [lambda x: helper(x), lambda x: x * float(line(2.0)), lambda x: disguised(x)]
    functions = list(map(fuse, plain))

    def check():
        for function in functions * 4:
            same(function(x), function.__wrapped__(HOST))

    check()
    helper.__defaults__, line[0], gain = (3,), 19, 5
    check()
    helper.__kwdefaults__["shift"] = 7
    check()
    helper.__code__ = (lambda x, gain, *, shift: x * gain - shift).__code__
    check()


def test_a_function_may_ask_what_it_was_given(x, builds):
    @fuse
    def function(x, w, flag):
        assert isinstance(x, np.ndarray)
        assert not hasattr(x, "colour")
        return x * w * flag + (flag is True) + 2 * isinstance(w, np.ndarray)

    for flag in (True, True, True, True, False, True):
        same(function(x, x, flag), function.__wrapped__(HOST, HOST, flag))
    assert len(builds) == 1
    same(function(x, 3, True), HOST * 3 + 1)


def test_a_scalars_error_that_the_function_catches(x):
    @fuse
    def function(x, s):
        try:
            return x * (1 / s)
        except:  # noqa: E722 (naming the class would have it traced at every call)
            return x * 0.0

    for s in (0.0, 2.0, 2.0, 2.0, 2.0, 0.0, 4.0):
        same(function(x, s), function.__wrapped__(HOST, s))


@pytest.mark.parametrize("make", [np.zeros_like, lambda a: a.copy(), lambda a: (a * 2).copy()])
def test_in_place_without_axes(x, make):
    @fuse
    def function(a):
        alias = temporary = make(a)
        temporary += a.astype(np.int32)
        return alias, temporary

    for found, expected in zip(function(x[3]), function.__wrapped__(HOST[3, ...]), strict=True):
        same(found, np.asarray(expected))


def test_methods_and_helpers_of_numbers(x):
    double = fuse(lambda x: x * 2)

    class Amplifier:
        gain = 1

        @fuse
        def apply(self, x, k=2):
            return x * k * self.gain * double(0.5)

    amplifier = Amplifier()
    for amplifier.gain in (1, 1, 1, 1, 5):
        same(amplifier.apply(x, 3), HOST * 3 * amplifier.gain)


def test_a_method_is_traced_once_for_each_instance(x):
    class Amplifier:
        def __init__(self, gain):
            self.settings = types.SimpleNamespace(gain=gain, owner=self)

        def gain(self):
            return self.settings.gain

        @fuse
        def apply(self, x):
            return [x * self.gain() for _ in "a"][0]  # noqa: RUF015

    amplifiers = [Amplifier(2), Amplifier(3)]
    for each in amplifiers:
        each.apply(x)
    traces = [list(each.apply._tracer._traces.values()) for each in amplifiers]
    for each, own in zip(amplifiers, traces, strict=True):
        same(each.apply(x), HOST * each.settings.gain)
        assert len(own) == 1
        assert list(each.apply._tracer._traces.values()) == own
    each.settings = types.SimpleNamespace(gain=7)
    same(each.apply(x), HOST * 7)
    each.gain = lambda: 9
    same(each.apply(x), HOST * 9)
    first = weakref.ref(amplifiers.pop(0))
    gc.collect()
    assert first() is None


def test_methods_see_attributes_that_part_and_run_no_other_property(x):
    class Scale:
        def __init__(self, gain):
            self._gain, self.is_fitted = gain, False

        @property
        def gain(self):
            return self._gain

        @property
        def fitted(self):
            raise RuntimeError

        def apply(self, x):
            return x * (self.fitted if self.is_fitted else self.gain)

    class Pair:
        @fuse
        def apply(self, x):
            return self.first.apply(x) + self.second.apply(x)

    for name in ("first", "second"):
        pair = Pair()
        pair.first = pair.second = Scale(1)
        same(pair.apply(x), HOST * 2)
        setattr(pair, name, Scale(5))
        same(pair.apply(x), HOST * 6)
        getattr(pair, name)._gain = 6
        same(pair.apply(x), HOST * 7)


def test_none_is_an_argument(x):
    function = fuse(lambda x, bias, axis=0: (x if bias is None else x + bias).sum(axis))
    for bias, total in ((None, 45), (x, 90), (2, 65), (None, 45)):
        assert function(x, bias, axis=None).get() == total


def test_new_lengths_build_nothing(queue, builds):
    function = fuse(lambda x: (x[1:] - x.mean()) / len(x))
    for size in (100, 200, 300):
        same(function(upload(queue, np.ones(size, np.float32))), np.zeros(size - 1, np.float32))
        del builds[: len(builds) * (size == 100)]
    assert not builds


def test_numpy_input_and_the_wrapper(x):
    function = fuse(scaled)
    same(function(HOST.astype(">f4")[::-1]), HOST[::-1] * 2)
    assert (function.__wrapped__, function.__name__) == (scaled, "scaled")
    assert fuse(function) is function


def in_place(x, y):
    x += y


def integers(x):
    return x.view(np.int32)


def forgiving(x):
    with contextlib.suppress(Exception):
        return np.sort(x)
    return x


CANNOT_BE_TRACED = {
    "The function caught this error": forgiving,
    r"type\(x\) cannot be traced": lambda x: x * (type(x) is np.ndarray),
    "up to 308 decimals": lambda x: np.round(x, 400),
    r"write np\.where\(x > 0, a, b\)": lambda x: x if x > 0 else -x,
    r"np\.maximum": lambda x: max(x, 0),
    r"\(a < x\) & \(x < b\)": lambda x: 0 < x < 1,
    r"write np\.sqrt\(x\) for math\.sqrt": lambda x: math.sqrt(x),
    r"x\.astype\(np\.float32\) for": lambda x: np.float32(x),
    r"x\[mask\] cannot be traced": lambda x: x[x > 0],
    r"use clcoop\.scan": lambda x: x.cumsum(),
    "with where=": lambda x: np.add(x, 1, where=x > 0),
    r"np\.add\.accumulate": lambda x: np.add.accumulate(x),
    "pass it as an argument": lambda x: x + HOST,
    "np.spacing of float32 cannot": lambda x: np.spacing(x),
    r"np\.i0 .* with operators and ufuncs": lambda x: np.i0(x),
    r"np\.sort .* use clcoop\.sort": lambda x: np.sort(x),
    r"np\.median .* use clcoop\.quantile": lambda x: np.median(x),
    r"np\.add\.at .* use clcoop\.scatter_reduce": lambda x: np.add.at(x, 0, 1),
    r"assigned .* use clcoop\.scatter_reduce": lambda x: x.__setitem__(x.astype("i4"), 1),
    "one of two arrays is a vector": lambda x: x[:, None] @ x[None],
    "must be evenly spaced": lambda x: x[[1, 2, 4]],
    "an index of float": lambda x: x[1.0],
    "with an out of float64": lambda x: np.sum(x, out=np.zeros_like(x[0], "f8")),
    "unexpected keyword argument 'initial'": lambda x: x.max(initial=0),
    "not with 'a'": lambda x: x + "a",
    "neither returns anything": lambda x: None,
    "cannot go in place into an array of int32": lambda x: in_place(x.astype("i4"), 0.5),
    "boolean subtract": lambda x: (x > 0) - (x > 1),
}
OTHER_TYPE_ERRORS = {
    "a loop over an array": lambda x: fuse(sum)(np.zeros(17)),
    "argument 2 must be an array, or a number": lambda x: fuse(np.add)(x, "1; }"),
    "not MaskedArray": lambda x: fuse(np.add)(x, np.ma.array(HOST)),
    "out must be a pyopencl": lambda x: fuse(np.add)(x, 1, out=HOST),
    "out has dtype int32, and the result": lambda x: fuse(np.add)(x, 1, out=integers(x)),
    "the result for it has float32": lambda x: fuse(np.sum)(x, out=integers(x)[0]),
    "changes argument 1 in place": lambda x: fuse(in_place)(HOST, x),
    "missing 1 required": lambda x: fuse(in_place)(x),
    "take a field": lambda x: fuse(np.copy)(x.view([("a", "f4")])),
    "cannot be traced on an array of structs": lambda x: fuse(lambda p: p["a"] * (p == p))(
        x.view([("a", "f4")])
    ),
    r"write x\['a'\] = y": lambda x: fuse(lambda p: setattr(p, "a", 0))(x.view([("a", "f4")])),
    "not matrix": lambda x: fuse(np.multiply)(x, HOST[None].view(np.matrix)),
    "pass its value": lambda x: fuse(np.add)(x, enum.IntEnum("Mode", "A").A),
    "fuse takes a function": lambda x: fuse("x + 1"),
}
VALUE_ERRORS = {
    r"argument 1 has \(10,\), argument 2 has \(9,\)": lambda x: fuse(np.add)(x, x[1:]),
    r"out has shape \(9,\)": lambda x: fuse(np.add)(HOST, 1, out=x[1:]),
    r"assigned to has shape \(1,\)": lambda x: fuse(in_place)(x[:1], HOST),
    "has 2 results, and out has 1": lambda x: fuse(divmod)(HOST, 2, out=x),
    "300 does not fit uint8": lambda x: fuse(np.add)(x.view(np.uint8), 300),
    "-1 does not fit uint8": lambda x: fuse(lambda x: np.where(x > 0, x, -1))(x.view(np.uint8)),
    "overlap one another": lambda x: fuse(np.add)(HOST, 1, out=made_up(x, (10,), (0,))),
    "outside its buffer": lambda x: fuse(np.add)(made_up(x, (10,), (4,), 4), 1),
    "largest buffer": lambda x: fuse(np.add)(made_up(x, (2**39,), (0,)), 1),
    r"the most is 2\^40": lambda x: fuse(np.sum)(made_up(x, (2**20, 2**20), (0, 0))),
    "split it in two": lambda x: fuse(lambda *arrays: sum(arrays))(*[x] * 1500),
}


@pytest.mark.parametrize("advice", CANNOT_BE_TRACED)
def test_what_cannot_be_traced(x, advice):
    with pytest.raises(TypeError, match=advice):
        fuse(CANNOT_BE_TRACED[advice])(x)


@pytest.mark.parametrize("message", OTHER_TYPE_ERRORS | VALUE_ERRORS)
def test_wrong_arguments(x, message):
    with pytest.raises(ValueError if message in VALUE_ERRORS else TypeError, match=message):
        (OTHER_TYPE_ERRORS | VALUE_ERRORS)[message](x)
    same(x, HOST)


def test_a_later_scalar_that_does_not_fit(x):
    function, items = fuse(np.add), x.view(np.uint8)
    for _ in range(4):
        function(items, 255)
    with pytest.raises(OverflowError, match="256 does not fit uint8"):
        function(items, 256)
    with pytest.warns(RuntimeWarning, match="overflow"):
        same(function(x, 1e300), HOST + np.inf)


def test_a_stand_in_that_outlives_its_call(x):
    kept = []
    function = fuse(lambda x: kept.append(x) or x + kept[0])
    function(x)
    with pytest.raises(TypeError, match="earlier call"):
        function(x)
