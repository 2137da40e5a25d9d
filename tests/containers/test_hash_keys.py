"""Keys and values of each kind of dtype, in kernels and in calls on arrays."""

import numpy as np
import pytest
from helpers import GROUP, build_file, random_bits, upload, zeros
from pyopencl import cltypes

import clcoop

PADDED = np.dtype([("tag", "i1"), ("weight", "f4"), ("level", "i2")], align=True)
PACKED = np.dtype([("tag", "u1"), ("weight", "f4"), ("mass", "f8")])
CELL = np.dtype([(name, "i4") for name in "xyz"])
WIDEST = np.dtype([("place", cltypes.float3), ("words", "u8", 6)])
TYPES = {
    "padded": PADDED,
    "packed": PACKED,
    "cell": CELL,
    "widest": WIDEST,
    **{name: np.dtype(getattr(cltypes, name)) for name in ("float", "double", "uchar", "short")},
    **{name: getattr(cltypes, name) for name in ("float3", "char3", "double2", "float16")},
    "long": np.dtype(np.int64),
}


def fields(items):
    """Views of all that is no padding."""
    if not items.dtype.names:
        return [items.real, items.imag] if items.dtype.kind == "c" else [items]
    names = [name for name in items.dtype.names if not name.startswith("padding")]
    return [field for name in names for field in fields(items[name])]


def as_python(items):
    """Each as text that is equal just if the keys are."""
    with np.errstate(invalid="ignore"):
        columns = [(each + 0).reshape(len(items), -1).tolist() for each in fields(items)]
    return [repr(row) for row in zip(*columns, strict=True)]


def awkward_keys(dtype, size):
    """Random bits, with few values in each field: zeros and NaNs of all kinds, and all bits set."""
    keys, random = random_bits(size, dtype), np.random.default_rng(size)
    choices = np.arange(size) % 20
    for field in fields(keys):
        bits = field.view(f"u{field.dtype.itemsize}")
        top = 1 << 8 * field.dtype.itemsize - 1
        kinds = np.array([[0, 0], [2 * top - 1] * 2, [1, 1], [top - 2] * 2], bits.dtype)
        if field.dtype.kind == "f":
            kinds[:2, 1] = top, top - 1
        picks = random.integers(0, 4, (20, *field.shape[1:]))[choices]
        bits[...] = kinds[picks, random.integers(0, 2, field.shape)]
    return keys


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("padded", "long"),
        ("float", "short"),
        *(
            pytest.param(*pair, marks=pytest.mark.variety)
            for pair in [
                ("cell", "float"),
                ("float3", "cell"),
                ("packed", "packed"),
                ("widest", "float16"),
                ("char3", "uchar"),
                ("double2", "float3"),
            ]
        ),
    ],
)
def test_kernels_and_calls_agree_on_which_keys_are_equal(queue, guarded, key, value):
    program = build_file(queue, "hash_types.cl", K=key, V=value)
    keys, values = awkward_keys(TYPES[key], 2 * GROUP), random_bits(2 * GROUP, TYPES[value])
    names, is_new = as_python(keys), zeros(queue, keys.size)
    table = clcoop.HashMap(queue, keys.dtype, values.dtype, len(set(names)), allocator=guarded)
    program.insert(queue, keys.size, GROUP, table, keys, values, is_new)
    winners = {names[place]: place for place in np.flatnonzero(is_new.get())}
    assert is_new.get().sum() == len(winners) == len(set(names))
    expected = as_python(values[[winners[name] for name in names]])
    assert as_python(table.find(keys, 0).get()) == expected

    table.clear()
    table.insert(keys, values)
    expected = as_python(values[[names.index(name) for name in names]])
    program.find(queue, keys.size, GROUP, table, keys, found := upload(queue, values[::-1].copy()))
    assert as_python(found.get()) == expected
    assert dict(zip(*map(as_python, table.get()), strict=True)) == dict(
        zip(names, expected, strict=True)
    )


@pytest.mark.variety
@pytest.mark.parametrize("dtype", [np.float16, np.complex64, np.float64])
def test_a_set_holds_one_zero_and_one_nan(queue, dtype):
    keys = awkward_keys(np.dtype(dtype), 100)
    table = clcoop.HashSet(queue, dtype, len(set(as_python(keys))))
    table.insert(keys)
    assert sorted(as_python(table.get())) == sorted(set(as_python(keys)))
    assert not any(np.signbit(field).any() for field in fields(table.get()))


def test_every_bit_pattern_is_a_key(queue):
    table = clcoop.HashSet(queue, np.uint8, 256)
    table.insert(np.arange(256, dtype=np.uint8))
    assert sorted(table.get()) == list(range(256))


def test_literals_and_fields_set_one_by_one(queue):
    """Their padding is undefined, which a compiler may exploit."""
    source = """#include <clcoop/hash.h>
    typedef struct { char tag; float weight; short level; } padded;
    kernel void f(COOP_SET(padded, a), COOP_SET(float3, b), COOP_SET(char3, c)) {
        padded key;
        key.tag = get_global_id(0) % 3, key.weight = -0.0f, key.level = 5;
        coop_set_insert(a, key);
        coop_set_insert(b, (float3)(key.tag, key.weight, 5));
        coop_set_insert(c, (char3)(key.tag, 0, 5));
        coop_set_insert(c, (char3)(1, 0, 5));
    }"""
    tables = [clcoop.HashSet(queue, TYPES[name], 3) for name in ("padded", "float3", "char3")]
    clcoop.build(queue, source).f(queue, GROUP, GROUP, *tables)
    for table in tables:
        assert table.contains([(tag, 0, 5) for tag in range(4)]).get().tolist() == [1, 1, 1, 0]
