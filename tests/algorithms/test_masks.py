"""Masks between clcoop and PyOpenCL, and NumPy's masked arrays."""

import operator

import numpy as np
import pyopencl.array as cla
import pytest
from helpers import same, upload

import clcoop

pytestmark = [pytest.mark.host, pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")]
X = np.float32([-1, 0.5, 0, 256])
M, N = X > 0, X < 1
is_positive, is_small = clcoop.fuse(lambda x: x > 0), clcoop.fuse(lambda x: x < 1)


def test_a_fused_comparison_computes_as_in_numpy(queue):
    x = upload(queue, X)
    for function in [
        *(lambda x, m, n: x * m, lambda x, m, n: m * x, lambda x, m, n: x - m),
        *(lambda x, m, n: m & n, lambda x, m, n: m + n, lambda x, m, n: ~m, lambda x, m, n: m == n),
        *(lambda x, m, n: 1 - m, lambda x, m, n: m.astype(np.float32), lambda x, m, n: x > m),
        *(lambda x, m, n: (x * m).astype(bool), lambda x, m, n: m[1:] ^ n[:-1]),
        *(lambda x, m, n: m.any(), lambda x, m, n: m.all(), lambda x, m, n: (m | n).all()),
    ]:
        same(function(x, is_positive(x), is_small(x)), function(X, M, N))
    same(is_positive(x) & (x < 1), M & N.astype(np.int8))
    assert is_positive(x).any().get()
    assert not is_positive(x).all().get()


def test_masks_change_in_place(queue):
    x = upload(queue, X)
    m, y = is_positive(x), clcoop.scan(x)
    view = m[:]
    assert operator.iand(m, is_small(x)) is m
    same(view, M & N)
    y *= m
    same(y, X.cumsum() * (M & N))
    m[2:] = 256
    assert m.get().view(np.uint8).tolist() == [0, 1, 1, 1]


def test_other_results_keep_pyopencls_arithmetic(queue):
    x = upload(queue, X)
    y = clcoop.scan(x)
    same(x - y, X - X.cumsum())
    same(2 - y, 2 - X.cumsum())
    same(x < y, (X.cumsum() > X).astype(np.int8))
    same(cla.if_positive(is_positive(x).view(np.int8), x, y), np.where(M, X, X.cumsum()))


def test_a_mask_passes_on_its_failure(queue, new_list):
    x = upload(queue, X)
    m = is_positive(clcoop.reduce(clcoop.select(x, "true", out=new_list(1, np.float32))))
    with pytest.raises(clcoop.CapacityError):
        (x * ~m).get()


def test_inverting_pyopencls_mask(queue):
    x = upload(queue, X)
    m = x > 0
    for function in [
        lambda x, m: np.where(~m, x, 0) > 0,
        lambda x, m: np.logical_and(~m | (x > 9), x),
        lambda x, m: np.where(~(m * (1 - m)) * (x > 0), x, 0),
        lambda x, m: (~(m & m)).astype(bool),
        lambda x, m: (~(x > 0).astype(np.int32)).astype(bool),
    ]:
        with pytest.raises(TypeError, match="write m == 0"):
            clcoop.fuse(function)(x, m)
    with pytest.raises(TypeError, match="write m == 0"):
        clcoop.select(x, lambda x, m: ~m, args={"m": m})
    with pytest.warns(RuntimeWarning, match="write m == 0"):
        clcoop.fuse(lambda x, m: x * ~m)(x, m)
    same(clcoop.select(x, lambda x, m: ~m & (x < 0), args={"m": m}), X[:1])
    same(clcoop.fuse(lambda m: ~m)(m), ~M.astype(np.int8))


def test_no_call_drops_the_mask_of_a_masked_array(queue, lists, new_list):
    masked, one = np.ma.array(np.int32([1, 2]), mask=[0, 1]), np.ma.array(np.int32(1), mask=True)
    out, loop = new_list(4), clcoop.Loop(queue, [";"])
    scale = clcoop.build(queue, "kernel void f(int n) {}").f
    for call in [
        lambda: out.extend(masked),
        lambda: out.extend(list(masked)),
        lambda: clcoop.Worklist(queue, np.int32, 4).extend(masked),
        lambda: lists.push(queue, 2, None, masked, out),
        lambda: scale(queue, 1, None, one),
        lambda: clcoop.reduce(masked),
        lambda: clcoop.select(X, "x > t", args={"t": one}),
        lambda: is_positive(masked),
        lambda: loop.run(1, max_iterations=1, state={"n": one}),
        lambda: clcoop.Op("a + b", one),
        lambda: clcoop.Probe([masked]),
        lambda: clcoop.stencil(boundary="constant", fill=masked),
    ]:
        with pytest.raises(TypeError, match="not MaskedArray"):
            call()
    assert len(out) == 0
