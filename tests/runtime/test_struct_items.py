"""select, scan and reduce on vectors and structs."""

import numpy as np
import pyopencl as cl
import pyopencl.tools
import pytest
from helpers import many, random_items, same, upload
from pyopencl import cltypes

import clcoop

pytestmark = pytest.mark.variety


def lanes(result, scalar, width):
    return np.atleast_1d(result.get()).view(scalar).reshape(-1, width)


def test_vector_lanes_widen_as_scalars_do(queue):
    rows = random_items(4 * many(queue), np.uint8, high=256).reshape(-1, 4)
    x = upload(queue, rows.view(cltypes.uchar4).ravel())
    assert clcoop.scan(x).dtype == cltypes.ulong4
    assert np.array_equal(lanes(clcoop.scan(x), np.uint64, 4), rows.cumsum(axis=0))
    assert np.array_equal(lanes(clcoop.reduce(x, "max"), np.uint8, 4)[0], rows.max(axis=0))
    kept = clcoop.select(x, "x.w > 99")
    assert np.array_equal(lanes(kept, np.uint8, 4), rows[rows[:, 3] > 99])


@pytest.mark.parametrize(("name", "width", "used"), [("float3", 4, 3), ("double16", 16, 16)])
def test_float_vectors(queue, name, width, used):
    scalar = getattr(cltypes, name)[0]
    rows = random_items(width * (many(queue) // 4), scalar, -99, 99).reshape(-1, width)
    rows[200, 1] = np.nan
    x = upload(queue, rows.view(getattr(cltypes, name)).ravel())
    found = lanes(clcoop.scan(x, "min"), scalar, width)
    np.testing.assert_array_equal(found[:, :used], np.minimum.accumulate(rows)[:, :used])


@pytest.mark.parametrize("side", [2, 4, 6, pytest.param(16, marks=pytest.mark.large)])
def test_products_of_matrices(queue, side):
    size = {2: 20_001, 4: 2_001, 6: 1_501, 16: 601}[side] // (1 if many(queue) > 10**4 else 20)
    dtype = np.dtype([("at", np.uint32, (side, side))])
    x = np.zeros(size, dtype)
    random = np.random.default_rng(side)
    # Unit triangular factors have an inverse, so a product forgets nothing.
    upper = np.triu(random.integers(0, 2**32, (size, side, side), np.uint32), 1)
    x["at"] = upper + np.eye(side, dtype=np.uint32)
    x["at"][::2] = x["at"][::2].transpose(0, 2, 1)
    expected = x.copy()
    for place in range(1, size):
        expected["at"][place] = expected["at"][place - 1] @ x["at"][place]
    preamble = f"""T multiply(T a, T b) {{
        T product = {{0}};
        for (int cell = 0; cell < {side * side}; cell++)
            for (int k = 0, row = cell / {side}, column = cell % {side}; k < {side}; k++)
                product.at[row][column] += a.at[row][k] * b.at[k][column];
        return product;
    }}"""
    op = clcoop.Op("multiply(a, b)", (np.eye(side),), preamble=preamble)
    device = upload(queue, x)
    same(clcoop.scan(device, op), expected)
    assert clcoop.reduce(device, op).get() == expected[-1]
    same(clcoop.select(device, "x.at[0][1] & 1"), x[x["at"][:, 0, 1] & 1 == 1])


@pytest.mark.large
def test_scan_of_the_largest_items(queue):
    x = random_items(300 * 512, np.int64, high=2**40).view([("key", "i8"), ("rest", "i8", 511)])
    op = clcoop.Op("b.key > a.key ? b : a", 0)
    best = [x["key"][: place + 1].argmax() for place in range(x.size)]
    same(clcoop.scan(upload(queue, x), op), x[best])


@pytest.mark.large
def test_select_of_the_largest_items(queue):
    x = random_items(300 * 65536, np.uint8, high=256).view([("bytes", np.uint8, 65536)])
    same(clcoop.select(upload(queue, x), "x.bytes[65535] & 1"), x[x["bytes"][:, -1] & 1 == 1])


def test_a_packed_struct(queue):
    inner = [("mass", np.float16), ("is_new", bool)]
    dtype = np.dtype([("starts", np.uint8), ("total", np.int64), ("last", inner)])
    x = np.zeros(many(queue), dtype)
    x["starts"], x["total"] = random_items(x.size, high=3000) == 0, random_items(x.size)
    x["last"]["mass"], x["last"]["is_new"] = random_items(x.size) / 4, True
    segmented = """(T){
        a.starts | b.starts, b.starts ? b.total : a.total + b.total, b.last.is_new ? b.last : a.last
    }"""
    result = clcoop.scan(upload(queue, x), clcoop.Op(segmented, 0)).get()
    segments = np.split(x["total"], np.flatnonzero(x["starts"]))
    assert np.array_equal(result["total"], np.concatenate([each.cumsum() for each in segments]))
    assert np.array_equal(result["last"], x["last"])
    same(clcoop.select(upload(queue, x), "x.last.mass == 0.75f"), x[x["last"]["mass"] == 0.75])


def test_fields_that_a_view_leaves_out_are_left_alone(queue):
    items = random_items(4 * many(queue)).view([(name, np.int32) for name in "pqrs"])
    whole = upload(queue, items)
    some = whole.view(items[["p", "r"]].dtype)
    clcoop.scan(some, clcoop.Op("(T){a.p + b.p, max(a.r, b.r)}", (0, -1)), out=some)
    items["p"], items["r"] = items["p"].cumsum(), np.maximum.accumulate(items["r"])
    same(whole, items)


def test_a_registered_struct_keeps_its_name(queue):
    dtype = np.dtype([("least", np.float64), ("least_at", np.int32)], align=True)
    dtype = cl.tools.get_or_register_dtype("located", dtype)
    x = np.zeros(many(queue), dtype)
    x["least"], x["least_at"] = random_items(x.size, high=1000), np.arange(x.size)
    op = clcoop.Op("b.least < a.least ? b : a", "(located){INFINITY, -1}")
    assert clcoop.reduce(upload(queue, x), op).get()["least_at"] == x["least"].argmin()
