"""sort, argsort and sort_by_key of one segment, against NumPy's stable results."""

import numpy as np
import pyopencl as cl
import pytest
from helpers import (
    as_list,
    is_simulator,
    made_up,
    many,
    random_bits,
    random_items,
    same,
    same_bits,
    sizes,
    stable_order,
    to_host,
    upload,
)
from pyopencl import cltypes

import clcoop
from clcoop.dispatch.workspace import workspace_of

PATTERNS = {
    "rising": np.sort,
    "falling": lambda x: np.sort(x)[::-1].copy(),
    "equal": lambda x: x * 0 + 7,
    "one out of place": lambda x: np.roll(np.sort(x), 1),
    "one high bit": lambda x: x & 2**31,
    "few": lambda x: x % 5 * 0x01020304,
    "low entropy": lambda x: x & np.roll(x, 1) & np.roll(x, 2) & np.roll(x, 3),
    "below 2^16": lambda x: x >> 16,
    "three digits": lambda x: x & 0xFF00FFFF,
    "an outlier": lambda x: np.append(x[1:] >> 12, np.uint32(2**32 - 1)),
    "two clusters": lambda x: x & 0x800003FF,
    "all magnitudes": lambda x: x >> x % 32,
}


def test_every_size(queue, guarded):
    for size in sizes(queue):
        x = random_bits(size, np.uint32)
        same(clcoop.sort(upload(queue, x), allocator=guarded), np.sort(x))


def test_nans_and_zeros(queue):
    x = np.array([0.77, 0, np.nan, 0.5, -np.nan, -0.0, np.inf, -np.inf, 0, -1e-45], np.float32)
    for items in (x, np.tile(x, many(queue) // 10)):
        for descending in (False, True):
            result = clcoop.sort(upload(queue, items), descending=descending)
            same_bits(result, items[stable_order(items, descending)])


def test_equal_keys_keep_the_order_of_their_values(queue, guarded):
    for size in (0, 33, many(queue)):
        keys, values = random_items(size, np.uint32), np.arange(size, dtype=np.float32)
        for descending in (False, True):
            found = clcoop.sort_by_key(
                keys, values, descending=descending, queue=queue, allocator=guarded
            )
            order = stable_order(keys, descending)
            same(found[0], keys[order])
            same(found[1], values[order])


@pytest.mark.parametrize("pattern", PATTERNS)
def test_keys_that_need_only_some_passes(queue, pattern):
    if is_simulator(queue.device) and pattern not in ("equal", "three digits"):
        pytest.skip("too many for a simulator")
    x = PATTERNS[pattern](random_bits(many(queue), np.uint32))
    on_device = upload(queue, x)
    same(clcoop.argsort(on_device), stable_order(x))
    same(clcoop.sort(on_device, descending=True), np.sort(x)[::-1])
    same(on_device, x)
    assert clcoop.sort(on_device, out=on_device) is on_device
    same(on_device, np.sort(x))


@pytest.mark.variety
@pytest.mark.large
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "i4", "i8", "f8", "c8", "c16"])
def test_dtypes(queue, dtype):
    x = random_bits(many(queue), dtype)
    x[::3] = x[::-3][: len(x[::3])].copy()
    if x.dtype.kind == "c":
        x.real[::5], x.imag[::7], x.real[::11], x.real[::13] = np.nan, np.nan, 0.0, -0.0
    for items in (x, x[:1000], random_items(len(x), dtype, -3, 300)):
        same(clcoop.argsort(items, queue=queue), stable_order(items))
    same(clcoop.argsort(x, descending=True, queue=queue), stable_order(x, True))


@pytest.mark.variety
@pytest.mark.large
@pytest.mark.parametrize(
    "fields",
    [
        [("cell", "u2"), ("kind", "i1"), ("flag", "u1")],
        [("kind", "i1"), ("depth", "f4"), ("pair", "i8", 2)],
    ],
)
def test_structs_go_by_their_fields(queue, fields):
    x = np.zeros(many(queue), np.dtype(fields, align=True))
    for seed, name in enumerate(x.dtype.names):
        x[name] = np.random.default_rng(seed).integers(-2, 3, x[name].shape)
    columns = [column for name in x.dtype.names for column in x[name].reshape(len(x), -1).T]
    on_device = upload(queue, x)
    same(clcoop.sort(on_device, out=on_device), x[np.lexsort(columns[::-1])])


@pytest.mark.variety
def test_vectors_go_by_their_components_and_not_their_padding(queue):
    numbers = random_items(4000, np.int32, -2, 2).reshape(-1, 4)
    order = np.lexsort(numbers.T[2::-1])
    same(clcoop.argsort(upload(queue, numbers.view(cltypes.int3)[:, 0])), order)


@pytest.mark.variety
def test_views(queue):
    same(clcoop.argsort(upload(queue, np.array([1, 0, 2, 3], np.uint32))[::2]), np.array([0, 1]))
    for size in (50, many(queue)):
        x = random_bits(2 * size, np.uint32)
        on_device, out = upload(queue, x), upload(queue, x)
        clcoop.sort(on_device[::-2], out=out[::2])
        clcoop.sort(on_device[1::2], out=on_device[1::2])
        for whole, start in ((out, 0), (on_device, 1)):
            assert (to_host(whole[start::2]) == np.sort(x[1::2])).all()
            assert (to_host(whole[1 - start :: 2]) == x[1 - start :: 2]).all()
    repeated = made_up(on_device, (700,), (0,))
    same(clcoop.argsort(repeated), np.arange(700))


@pytest.mark.variety
def test_a_view_into_a_new_array(queue):
    x = random_bits((many(queue), 3), np.uint32) % 9999
    on_device, order = upload(queue, x), stable_order(x[:, 0])
    same(clcoop.argsort(on_device[:, 0]), order)
    same(clcoop.sort(on_device[::-1, :2], axis=None), np.sort(x[:, :2], axis=None))
    same(clcoop.sort_by_key(x[:, 0], on_device[:, 1])[1], x[order, 1])


@pytest.mark.variety
def test_values_of_any_shape(queue):
    size = many(queue) // 3
    keys = random_items(size, np.uint32, 0, 1000)
    values = [
        random_bits(size, "u1"),
        random_bits((size, 3), "f4"),
        random_bits((size, 2, 3), "i2"),
    ]
    on_device = [upload(queue, each) for each in values]
    on_device[2], values[2] = on_device[2][:, ::-1, :2], values[2][:, ::-1, :2]
    results = clcoop.sort_by_key(keys, *on_device)
    for result, given in zip(results, (keys, *values), strict=True):
        same_bits(result, given[stable_order(keys)])
    same(*clcoop.sort_by_key(keys, queue=queue), np.sort(keys))


@pytest.mark.variety
@pytest.mark.parametrize(("dtype", "size"), [(np.uint8, 256), (np.int32, None)])
def test_narrow_indices(queue, dtype, size):
    x = random_bits(size or many(queue), np.uint32)
    same(clcoop.argsort(x, dtype=dtype, queue=queue), stable_order(x).astype(dtype))


def test_lists(queue):
    for size in (0, 7, many(queue) // 2):
        x = random_items(size, np.uint32, 0, 2**20)
        keys = as_list(queue, x, spare=many(queue) // 2)
        same(clcoop.argsort(keys), stable_order(x))
        sorted_keys, values = clcoop.sort_by_key(keys, as_list(queue, x.astype(np.float32)))
        assert isinstance(values, clcoop.List)
        same(sorted_keys, np.sort(x))
        same(values, np.sort(x).astype(np.float32))
        assert clcoop.sort(keys, out=keys) is keys
        same(keys, np.sort(x))


@pytest.mark.large
def test_a_list_is_sorted_without_a_wait(queue, gate):
    x = random_bits(many(queue), np.uint32)
    items = as_list(queue, x)
    clcoop.sort(items).get()  # builds
    result = clcoop.sort(items, wait_for=[gate])
    gate.set_status(cl.command_execution_status.COMPLETE)
    same(result, np.sort(x))


@pytest.mark.large
def test_on_an_out_of_order_queue(unordered_queue):
    x = random_bits(many(unordered_queue), np.uint32)
    on_device = upload(unordered_queue, x)
    orders = [clcoop.argsort(clcoop.sort(on_device, descending=each)) for each in (False, True)]
    same(orders[0], np.arange(len(x)))
    same(orders[1], stable_order(np.sort(x)[::-1]))


@pytest.mark.large
def test_scratch_is_one_copy(queue):
    x = upload(own := cl.CommandQueue(queue.context, queue.device), random_bits(2**24, np.uint32))
    clcoop.sort(x, out=x).finish()
    assert x.nbytes <= workspace_of(own).pool.blocks.managed_bytes <= 1.05 * x.nbytes


@pytest.mark.large
def test_more_than_2_to_the_32_items(queue):
    if not queue.device.type & cl.device_type.GPU or queue.device.max_mem_alloc_size < 2**34:
        pytest.skip("needs a large GPU")
    row, rows = random_bits(2**16 + 1, np.uint16), 2**16
    x = made_up(upload(queue, row), (rows, row.size), (0, 2))
    ordered = clcoop.sort(x, axis=None)
    values, counts = np.unique(row, return_counts=True)
    same(clcoop.searchsorted(ordered, values, side="right"), counts.cumsum() * rows)
    assert clcoop.fuse(lambda a, b: (a > b).sum())(ordered[:-1], ordered[1:]).get() == 0
    assert clcoop.quantile(ordered, 0.5).get() == np.median(row)
    assert clcoop.top_k(ordered, 1)[1].get()[0] == x.size - counts[-1] * rows
    del ordered
    clcoop.free_held()
