"""CUB's sorts, as peers of sorting.py."""

import pyopencl as cl
from peers import Peer, cub_call, on_cupy

from clcoop.measure.contest import Items


def cub_sort(
    device: cl.Device,
    keys: Items,
    values: Items | None = None,
    offsets: Items | None = None,
    is_radix: bool = False,
) -> Peer:
    """All memory is allocated ahead. It finds the sorted values, if there are any."""
    import cupy

    result = cupy.empty(keys.shape, keys.dtype)
    shared = cupy.asarray(keys), result, keys.size
    more: tuple[object, ...]
    if values is not None:
        result = cupy.empty(values.shape, values.dtype)
        name, more = "sort_pairs", (cupy.asarray(values), result)
    elif offsets is not None:  # as uint32, whose order is also that of positive float32
        name, more = "sort_segments", (len(offsets) - 1, cupy.asarray(offsets), is_radix)
    else:
        name, more = "sort_keys", (ord(keys.dtype.char),)
    call = cub_call(device, "sort_peer.cu", name, result, *shared, *more)
    return on_cupy("CUB, radix" if is_radix else "CUB", call)
