"""``asarray``, ``empty``, ``zeros`` and ``full``: device arrays in the memory of clcoop's pools."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, cast

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.operands import check_fits
from clcoop.dispatch.workspace import workspace_of
from clcoop.errors import DeviceError
from clcoop.expr.c_types import check_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.counts import whole_number
from clcoop.runtime.device.devices import default_queue
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import check_queue, cover_unknown_commands
from clcoop.runtime.memory import transfers
from clcoop.runtime.memory.pools import free_held
from clcoop.runtime.memory.results import result_array, result_memory
from clcoop.runtime.memory.strides import Shape, dense_strides
from clcoop.runtime.pyopencl_compat import array_attributes
from clcoop.structures.items import host_items
from clcoop.structures.list.list import List

GivenShape = SupportsIndex | Sequence[SupportsIndex]
_FEW_BYTES = 2**20


def asarray(
    x: npt.ArrayLike | cla.Array | List, *, queue: cl.CommandQueue | None = None
) -> cla.Array:
    """Copy an array from the host to the device (upload it), unless it is there already.

    It is like `pyopencl.array.to_device`, but takes any view, uses clcoop's memory pool, and
    copies large arrays to a GPU on several threads. It waits for the copy, and so for earlier work
    on an in-order queue. You may change `x` as soon as it returns.

    Args:
        x: A NumPy array, or anything that `np.asarray` takes. A device array is returned as it is,
            and a `List` gives its `array()`.
        queue: The result's queue. By default, that of `x`, or else `default_queue()`.

    Returns:
        A `pyopencl.array.Array` with the shape and dtype of `x`. A copy is in C order, and in the
        machine's own byte order.

    Raises:
        TypeError: The array is masked, or the device has no type for its dtype.
        ValueError: It does not fit the device's largest buffer, or is in another context.
        DeviceError: The device has no room for it.

    Example:
        >>> x = clcoop.asarray(np.float32([[1, 2], [3, 4]]).T)
        >>> x.get().tolist()
        [[1.0, 3.0], [2.0, 4.0]]
    """
    if isinstance(x, List):
        return x.array(queue=queue)
    if isinstance(x, cla.Array):
        if queue is not None:
            check_queue(queue, x.context, "x")
        return x if queue is None else x.with_queue(queue)
    dtypes.refuse_masked("x", x)
    host = np.asarray(x)
    dtype = host.dtype if host.dtype.isnative else host.dtype.newbyteorder("=")
    out: Any = _new_array("x", host.shape, dtype, queue)
    if out.size:
        packed = transfers.bytes_of(np.ascontiguousarray(host, dtype))
        _first_use(out, lambda: transfers.write(out.queue, out.base_data, packed))
    return cast(cla.Array, out)


def empty(
    shape: GivenShape, dtype: npt.DTypeLike, *, queue: cl.CommandQueue | None = None
) -> cla.Array:
    """Make a device array whose items are not set, for a kernel to fill.

    Its memory comes from clcoop's pool, so this takes microseconds where `pyopencl.array.empty`
    asks the driver each time.

    Args:
        shape: A length, or a sequence of them.
        dtype: A number type, bool, a vector from `pyopencl.cltypes` or a struct of these.
        queue: The result's queue. By default, `default_queue()`.

    Returns:
        A `pyopencl.array.Array` in C order.

    Raises:
        TypeError: A length is not an integer, or the device has no type for `dtype`.
        ValueError: A length is negative, or the array does not fit the device's largest buffer.
        DeviceError: The device has no room for it.

    Example:
        >>> clcoop.scan(np.int32([1, 2, 3]), out=clcoop.empty(3, np.int32)).get().tolist()
        [1, 3, 6]
    """
    # Earlier work on this queue may still use the memory, so other queues need an event to wait
    # for. A marker is the quickest, but can stall Intel's CPU runtime for milliseconds, and does
    # not find out whether there is room.
    out: Any = _unset_array(shape, dtype, queue)
    if out.nbytes > _FEW_BYTES or workspace_of(out.queue).target.path.name in ("cpu", "portable"):
        return _filled(out, np.uint8(0), min(out.nbytes, 1))
    commands.enqueue(out.queue, [out.events], cl.enqueue_marker)
    return cast(cla.Array, out)


def zeros(
    shape: GivenShape, dtype: npt.DTypeLike, *, queue: cl.CommandQueue | None = None
) -> cla.Array:
    """Make a device array of zeros, in clcoop's memory pool, without waiting.

    Args:
        shape: A length, or a sequence of them.
        dtype: As for `empty`.
        queue: The result's queue. By default, `default_queue()`.

    Returns:
        A `pyopencl.array.Array` in C order.

    Raises:
        TypeError: As for `empty`.
        ValueError: As for `empty`.
        DeviceError: The device has no room for it.

    Example:
        >>> clcoop.zeros((2, 2), np.int32).get().tolist()
        [[0, 0], [0, 0]]
    """
    out = _unset_array(shape, dtype, queue)
    return _filled(out, np.zeros(math.gcd(out.nbytes, 4), np.uint8), out.nbytes)


def full(
    shape: GivenShape, value: complex, dtype: npt.DTypeLike, *, queue: cl.CommandQueue | None = None
) -> cla.Array:
    """Make a device array whose items are all one number, in clcoop's pool, without waiting.

    Args:
        shape: A length, or a sequence of them.
        value: The number. It may be rounded to a floating-point `dtype`, and must fit any other.
        dtype: A number type, or bool.
        queue: The result's queue. By default, `default_queue()`.

    Returns:
        A `pyopencl.array.Array` in C order.

    Raises:
        TypeError: As for `empty`, or `dtype` is a vector or a struct, or `value` is no number.
        ValueError: As for `empty`, or `dtype` cannot hold `value`.
        DeviceError: The device has no room for it.

    Example:
        >>> clcoop.full(2, -np.inf, np.float32).get().tolist()
        [-inf, -inf]
    """
    out = _unset_array(shape, dtype, queue)
    if out.dtype.names:
        raise TypeError(f"dtype must be a number type, not {dtypes.describe(out.dtype)}")
    if not isinstance(value, (int, float, complex, np.number, np.bool_)):
        raise TypeError(f"value must be a number, not {type(value).__name__}")
    number = value.item() if isinstance(value, np.generic) else value
    return _filled(out, host_items([number], out.dtype, "value"), out.nbytes)


def _unset_array(shape: Any, dtype: npt.DTypeLike, queue: cl.CommandQueue | None) -> cla.Array:
    """Its first use must be on its own queue."""
    if dtype is None:
        raise TypeError("dtype must be given, such as np.float32")
    lengths = shape if type(shape) is not int and np.iterable(shape) else (shape,)
    checked = tuple([whole_number("a length in shape", each, 0) for each in lengths])
    return _new_array("the array", checked, np.dtype(dtype), queue)


def _new_array(label: str, shape: Shape, dtype: DType, queue: cl.CommandQueue | None) -> cla.Array:
    workspace = workspace_of(default_queue() if queue is None else queue)
    attributes, nbytes = _layout(label, workspace.target, shape, dtype)
    memory = result_memory(workspace.pool, None, nbytes) if nbytes else None
    workspace.pool.trim()
    return result_array(attributes, workspace.queue, None, memory, [])


@functools.lru_cache(maxsize=256)
def _layout(label: str, target: Target, shape: Shape, dtype: DType) -> tuple[dict[str, Any], int]:
    check_dtype(label, dtype, target.has_double)
    check_fits(label, size := math.prod(shape), dtype, target.device.max_mem_alloc_size)
    steps = dense_strides(shape, dtype.itemsize)
    return array_attributes(target.context, shape, dtype, steps), size * dtype.itemsize


def _filled(out: Any, pattern: Any, nbytes: int) -> cla.Array:
    _first_use(out, lambda: commands.fill(out.queue, out.events, out.base_data, 0, nbytes, pattern))
    return cast(cla.Array, out)


def _first_use(out: Any, command: Callable[[], object]) -> None:
    """A buffer may take its memory only now."""
    try:
        try:
            command()
        except cl.MemoryError:
            free_held()
            command()
    except BaseException as error:
        cover_unknown_commands(out.queue, [out.events], out.base_data)
        if isinstance(error, cl.Error):
            raise DeviceError(f"no room on the device for {out.nbytes} bytes: {error}") from error
        raise
