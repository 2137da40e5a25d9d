"""select, scan and reduce on any view, and on more items than 32 bits count."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from helpers import is_gpu_shape_on_cpu, many, random_items, same, upload

import clcoop
from clcoop.structures.list.stripes import setup_for

VIEWS = {
    "offset": lambda a: a[3:],
    "stride": lambda a: a[::2],
    "reversed": lambda a: a[::-3],
    "rows": lambda a: a.reshape(-1, 6)[1:],
    "column": lambda a: a.reshape(-1, 6)[:, 4],
    "transposed": lambda a: a.reshape(-1, 6).T,
    "block": lambda a: a.reshape(-1, 4, 3)[::-1, 1:, ::2],
    "one": lambda a: a[5],
    "empty": lambda a: a[5:5],
}


@pytest.fixture(
    params=[
        pytest.param(name, marks=[] if name in ("offset", "block") else [pytest.mark.variety])
        for name in VIEWS
    ]
)
def view(request):
    return VIEWS[request.param]


@pytest.fixture
def items(queue):
    return random_items(many(queue) // 12 * 12, high=100)


def test_reading(queue, items, view):
    x, expected = view(upload(queue, items)), np.ravel(view(items))
    same(clcoop.select(x, "x + i % 2 > 50"), expected[expected + np.arange(x.size) % 2 > 50])
    same(clcoop.reduce(x), expected.sum())


def test_scan_in_place_leaves_the_rest_alone(queue, items, view):
    whole, places = upload(queue, items), np.ravel(view(np.arange(items.size)))
    clcoop.scan(view(whole), out=view(whole))
    items[places] = items[places].cumsum()
    same(whole, items)


@pytest.mark.parametrize("name", ["offset", pytest.param("transposed", marks=pytest.mark.variety)])
def test_a_mask_that_is_a_view(queue, items, name):
    view = VIEWS[name]
    x = np.ascontiguousarray(view(items))
    same(clcoop.select(upload(queue, x), view(upload(queue, items > 50))), x[x > 50])


def test_small_cases(queue):
    a = upload(queue, np.arange(10, dtype=np.int32))
    assert clcoop.scan(a[3:]).get()[:3].tolist() == [3, 7, 12]
    assert clcoop.select(a[::2], "true").get().tolist() == [0, 2, 4, 6, 8]


def test_out_at_each_misalignment(queue, items):
    for start in (1, 4, 31, 33):
        whole = upload(queue, np.full(items.size + 40, -1, np.int32))
        clcoop.scan(upload(queue, items), out=whole[start : start + items.size])
        expected = np.concatenate([[-1] * start, items.cumsum(), [-1] * (40 - start)])
        same(whole, expected.astype(np.int32))


@pytest.mark.variety
def test_items_at_odd_bytes(queue, items):
    raw = upload(queue, np.concatenate([np.zeros(1, np.uint8), items.view(np.uint8)]))
    x = raw[1:].view(np.int32)
    same(clcoop.select(x, "x > 50"), items[items > 50])
    clcoop.scan(x, out=x)
    assert np.array_equal(raw.get()[1:].view(np.int32), items.cumsum())


def test_interleaved_views_do_not_overlap(queue, items):
    whole = upload(queue, items)
    clcoop.scan(whole[::2], out=whole[1::2])
    items[1::2] = items[::2].cumsum()
    same(whole, items)


@pytest.mark.host
def test_other_overlaps_are_refused(queue):
    items = np.arange(2048, dtype=np.int32)
    a = upload(queue, items)
    second_half = cla.Array(queue, (1024,), np.int32, data=a.data.get_sub_region(4096, 4096))
    square = a[:16].reshape(4, 4)
    for x, out in [
        (a[:-1], a[1:]),
        (a[1:], a[:-1]),
        (a, a[::-1]),
        (square, square.T),
        (a[:1024], a.view(np.int64)),
        (a, a.view(np.float32)),
        (a[512:1536], second_half),
    ]:
        with pytest.raises(ValueError, match="out overlaps x"):
            clcoop.scan(x, out=out)
    same(a, items)
    same(clcoop.scan(a[1024:], out=second_half), items[1024:].cumsum(dtype=np.int32))


def repeated(queue, row, rows):
    """`rows` times `row`, in the memory of one."""
    data = upload(queue, row).data
    return cla.Array(queue, (rows, row.size), row.dtype, data=data, strides=(0, row.itemsize))


def test_broadcast_input(queue):
    row = np.arange(7, dtype=np.int32)
    same(clcoop.reduce(repeated(queue, row, 100)), np.int64(2100))


def threes(queue, size):
    """Filled by a kernel, since NVIDIA's fill does not return for 2^31 bytes."""
    source = """kernel void fill(global uchar *x, ulong size) {
        for (ulong i = get_global_id(0) * 256; i < min(size, get_global_id(0) * 256UL + 256); i++)
            x[i] = 3;
    }"""
    x = cla.empty(queue, size, np.uint8)
    clcoop.build(queue, source).fill(queue, (-(-size // 2**16) * 256,), None, x, size)
    return x


@pytest.mark.large
@pytest.mark.variety
def test_indices_and_counts_past_31_bits(queue):
    size = 2**31 + 1
    if queue.device.max_mem_alloc_size < size or is_gpu_shape_on_cpu(queue.device):
        pytest.skip("it would not fit, or take minutes")
    x = threes(queue, size)
    found = clcoop.select(x, "i >= n", args={"n": 2**31 - 1}, indices=True)
    assert found.get().tolist() == [2**31 - 1, 2**31]
    assert clcoop.reduce(x).get() == 3 * size
    clcoop.scan(x, out=x)
    assert x[-3:].get().tolist() == [3 * count % 256 for count in range(size - 2, size + 1)]


@pytest.mark.large
@pytest.mark.parametrize("is_ordered", [True, False])
def test_counts_past_32_bits(queue, is_ordered):
    size = 2**32 + 5
    if queue.device.type & cl.device_type.CPU or queue.device.max_mem_alloc_size < size:
        pytest.skip("it takes a large GPU to do this quickly")
    x = threes(queue, size)
    x[-1:].set(np.array([9], np.uint8))
    short = clcoop.select(x, "i != 7", ordered=is_ordered, out=clcoop.List(queue, np.uint8, 99))
    with pytest.raises(clcoop.CapacityError) as caught:
        short.check()
    assert caught.value.needed == size - 1
    if setup_for(queue, short.dtype).limit >= size:
        kept = clcoop.select(x, "i != 7", ordered=is_ordered)
        assert clcoop.reduce(kept).get() == 3 * (size - 2) + 9
        assert not is_ordered or kept.array()[-2:].get().tolist() == [3, 9]
