"""Lists of scalars, vectors and structs."""

import numpy as np
import pytest
from helpers import build_file, zeros
from pyopencl import cltypes

COLOUR = np.dtype([("red", "u1"), ("green", "u1"), ("blue", "u1")])
RECORD = np.dtype(
    {
        "names": ["tag", "key", "place", "history", "paint"],
        "formats": ["i1", "i8", cltypes.float2, ("i2", (2, 3)), COLOUR],
        "offsets": [0, 8, 16, 24, 36],
        "itemsize": 40,
    }
)


@pytest.fixture(scope="module")
def program(queue):
    return build_file(queue, "item_types.cl")


def sorted_bytes(items):
    """The items without their padding, which kernels need not copy."""
    if items.dtype == RECORD:
        return sorted(b"".join(item[name].tobytes() for name in RECORD.names) for item in items)
    return sorted(item.tobytes() for item in items)


@pytest.mark.parametrize(
    ("c_type", "dtype"),
    [
        ("uchar", np.uint8),
        ("uchar", np.bool_),
        ("short", np.int16),
        ("long", np.int64),
        ("float2", np.complex64),
        ("int4", cltypes.int4),
        ("ulong16", cltypes.ulong16),
        ("colour", COLOUR),
        ("record", RECORD),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_items_arrive_whole(queue, program, new_list, c_type, dtype):
    limit = 2 if dtype is np.bool_ else 127  # no NaNs
    items = np.random.default_rng(0).integers(0, limit, 112 * np.dtype(dtype).itemsize, np.uint8)
    items = items.view(dtype)
    out = new_list(2 * len(items), dtype)
    for _ in range(2):
        getattr(program, f"copy_{c_type}")(queue, items.shape, (14,), items, out)
    assert out.get().dtype == dtype
    assert sorted_bytes(out.get()) == sorted(2 * sorted_bytes(items))


def test_literals_with_commas_and_reading_structs(queue, program, new_list):
    colours, points = new_list(1, COLOUR), new_list(1, cltypes.float3)
    program.literals(queue, 1, None, colours, points)
    assert colours.get().tolist() == [(1, 2, 3)]
    assert points.get()[0].tolist()[:3] == (4, 5, 6)
    result = zeros(queue, 2)
    program.read_colours(queue, 1, None, colours, result)
    assert (result.get().tolist(), len(colours)) == ([2, 3], 0)
