"""Traced functions as Python sees them: keywords, pickles, copies and questions about numbers."""

import copy
import math
import operator
import pickle

import numpy as np
import pytest
from helpers import like_numpy, same, upload

import clcoop

pytestmark = pytest.mark.host
X = np.float32([1, -2.5, 4])
UNSET, SPECIAL = 0.125, np.float32(3)


@clcoop.fuse()
def shifted(x, factor=2, *, shift=0):
    return x * factor + shift


@clcoop.stencil(boundary="periodic")
def wave(u, old, speed=1, *, damping=0):
    return speed * u[1] - old - damping, u


def negated(x):
    return -x


class Model:
    rate = 3

    @clcoop.fuse
    def scale(self, x):
        return x * self.rate


squared = clcoop.fuse(lambda x: x * x)


def test_fused_functions_take_keywords(queue):
    x = upload(queue, X)
    same(shifted(x, shift=x), X * 3)
    same(shifted(shift=1, x=x, factor=5), X * 5 + 1)
    same(shifted(factor=1, x=x, shift=5), X + 5)
    same(clcoop.fuse(lambda x: shifted(x, shift=x) + 1)(x), X * 3 + 1)
    with pytest.raises(TypeError, match="unexpected keyword argument 'shfit'"):
        shifted(x, shfit=1)
    with pytest.raises(ValueError, match="argument 'shift' has"):
        shifted(x, shift=x[1:])
    with pytest.warns(RuntimeWarning, match="own `out`"):
        clcoop.fuse(lambda x, out=0: x + out)(x, out=x)
    with pytest.raises(TypeError, match="pass the fields by position"):
        clcoop.stencil(lambda **fields: fields["u"][1])(u=x)
    assert shifted(x, shift=1, out=x) is x
    same(x, X * 2 + 1)


@pytest.mark.variety
@pytest.mark.parametrize("steps", [1, 70])
def test_stencils_take_keywords(queue, steps):
    u, old = np.float32([1, 2, 4, 8]), np.float32([0, 1, 0, 3])
    found = wave(damping=1, old=upload(queue, old), u=upload(queue, u), steps=steps)
    assert wave.depth_for(u, old=old, steps=1) == 1
    for _ in range(steps):
        u, old = np.roll(u, -1) - old - 1, u
    same(found[0], u)
    same(found[1], old)


def test_pickles(queue):
    for function in (shifted, wave, squared, Model.scale):
        assert pickle.loads(pickle.dumps(function)) is function
    (model := Model()).rate = 5
    for function, expected in [(clcoop.fuse(negated), -X), (model.scale, X * 5)]:
        same(pickle.loads(pickle.dumps(function))(upload(queue, X)), expected)
    again = pickle.loads(pickle.dumps(clcoop.stencil(negated, boundary="periodic")))
    assert again._options == {"boundary": "periodic", "fill": 0}


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy, lambda x: copy.deepcopy([x])[0]])
def test_a_copy_is_one(queue, copier):
    def function(x, s):
        v = copier(x)
        v += copier(s)
        return v, x * 1, copier(x.max())

    like_numpy(queue, function, X, 1.5)
    with pytest.raises(TypeError, match="cannot be traced"):
        clcoop.fuse(lambda x: copier(x)["a"])(np.zeros(2, [("a", "i4")]))


def test_assigning_to_an_attribute_is_refused(queue):
    def function(x):
        x.real = 0
        return x

    with pytest.raises(TypeError, match=r"assigning to an array's \.real"):
        clcoop.fuse(function)(X)


def by_match(s):
    match s > 0:
        case True:
            return True
    return False


def by_try(s):
    try:
        s[0]
    except TypeError:
        return True
    except IndexError:
        return False


def is_float(s):
    return type(s) is float


QUESTIONS = [
    *(lambda s: (s > 0) is True, lambda s: operator.is_(s > 0, True), by_match, by_try, is_float),
    *(
        lambda s: s is UNSET,
        lambda s: s is SPECIAL,
        lambda s: s is math.inf,
        lambda s: s in (math.nan,),
    ),
    *(lambda s: type(s * 2) in (int, float), lambda s: type(s).__name__ == "float"),
    *(lambda s: hasattr(s, "__index__"), lambda s: np.dtype(type(s)).kind == "f", np.isscalar),
]


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_function_cannot_tell_its_numbers_from_real_ones(queue, question):
    fused, x = clcoop.fuse(lambda x, s: x * 2 if question(s) else x * 3), upload(queue, X)
    for s in (
        -1.0,
        1.0,
        -1.0,
        UNSET,
        float("0.125"),
        math.inf,
        math.nan,
        2,
        SPECIAL,
        np.float32(3),
    ):
        same(fused(x, s), fused.__wrapped__(X, s))


def test_attributes_of_a_default_are_read_at_each_call(queue):
    def settings():
        pass

    class Number(float):
        pass

    for holder in (settings, Number(), clcoop.fuse(negated), Model()):
        fused = clcoop.fuse(lambda x, holder=holder: x * holder.rate)
        for holder.rate in (2, 3):
            same(fused(upload(queue, X)), X * holder.rate)


@pytest.mark.filterwarnings("ignore:numpy.fix is deprecated")
def test_other_names_of_functions(queue):
    like_numpy(queue, lambda x: (np.fix(x), np.isneginf(x / 0), x.sum(keepdims=False)), X)
