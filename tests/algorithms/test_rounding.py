"""Sums and products of floats: their accuracy at any size, their order, and their zeros."""

import numpy as np
import pyopencl.array as cla
import pytest
from helpers import many, upload

import clcoop

TENTH = float(np.float32(0.1))


def looped(queue, body, op, size, mode="auto", **args):
    loop = clcoop.Loop(queue, [clcoop.Phase(body, reduce={"total": op})])
    state = {"total": np.float32(0)}
    return loop.run(size, max_iterations=1, state=state, args=args, mode=mode).state["total"]


def test_products_multiply_neighbours(queue):
    for big, pairs in [(2.0, 5000), (2.0**100, many(queue))]:
        x = upload(queue, np.tile(np.float32([big, 1 / big]), pairs))
        product, total = clcoop.fuse(lambda x: (x.prod(), x.max()))(x)
        assert (product.get(), total.get()) == (1, big)
        assert clcoop.fuse(lambda x: x.prod())(x[1:]).get() == 1 / big
        assert looped(queue, "total = x[i];", "mul", x.size, x=x) == 1
    assert clcoop.fuse(lambda a, b: (a * b).prod())(np.ones((200, 1), "f4"), x[:2]).get() == 1
    assert clcoop.fuse(lambda x: x.astype(np.complex64).prod())(x).get() == 1


@pytest.mark.parametrize(
    "dtype", ["f4", *(pytest.param(code, marks=pytest.mark.variety) for code in ("f2", "c8"))]
)
def test_a_scan_keeps_the_sign_of_zero(queue, dtype):
    for size in (2, many(queue)):
        x = -np.zeros(size, dtype)
        expected = np.cumulative_sum(x, include_initial=True)
        assert clcoop.scan(x, queue=queue).get().tobytes() == expected[1:].tobytes()
        assert clcoop.scan(x, exclusive=True).get().tobytes() == expected[:-1].tobytes()
    assert clcoop.reduce(x).get().tobytes() == np.zeros(1, dtype).tobytes()


@pytest.mark.variety
def test_a_scans_first_product_is_its_first_item(queue):
    assert clcoop.scan(np.complex64([np.inf]), "mul", queue=queue).get().tolist() == [np.inf]


@pytest.mark.large
@pytest.mark.parametrize(
    "op", ["add", pytest.param(clcoop.Op("a + b", 0), marks=pytest.mark.variety)]
)
def test_a_loops_long_sum_keeps_its_digits(queue, op):
    for size in (1000, 2**20 + 3, 2**28):
        totals = {looped(queue, "total = 0.1f;", op, size, m) for m in ("launches", "persistent")}
        assert len(totals) == 1
        assert totals.pop() == pytest.approx(size * TENTH, rel=4e-6)


@pytest.mark.large
def test_a_long_scan_keeps_its_digits(queue):
    tenth, size = upload(queue, np.float32([0.1])), 2**27
    totals = clcoop.scan(cla.Array(queue, size, np.float32, data=tenth.data, strides=(0,)))
    for count in (2**16, 2**25 + 1, size):
        assert totals[count - 1].get() == pytest.approx(count * TENTH, rel=2e-5)
