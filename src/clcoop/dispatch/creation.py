import math
import numpy as np, pyopencl as cl
from clcoop.dispatch.operands import dense_array
from clcoop.dispatch.workspace import workspace_of
from clcoop.runtime.device.devices import default_queue
from clcoop.runtime.memory.results import result_memory
from clcoop.runtime.launch import commands
import functools
from clcoop.runtime.pyopencl_compat import array_attributes
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.results import result_array

@functools.lru_cache
def _attrs(context, shape, dtype):
    return array_attributes(context, shape, dtype, strides.dense_strides(shape, dtype.itemsize))

def empty(shape, dtype, *, queue=None):
    w = workspace_of(queue or default_queue()); dtype = np.dtype(dtype)
    shape = (shape,) if isinstance(shape, int) else shape
    return result_array(_attrs(w.context, shape, dtype), w.queue, None, result_memory(w.pool, None, math.prod(shape) * dtype.itemsize or 4), [])

def zeros(shape, dtype, *, queue=None):
    out = empty(shape, dtype, queue=queue)
    commands.zero(out.queue, out.events, out.base_data, 0, out.nbytes)
    return out

def asarray(x, *, queue=None):
    out = empty(x.shape, x.dtype, queue=queue)
    cl.enqueue_copy(out.queue, out.base_data, x)
    return out

def full(shape, value, dtype, *, queue=None):
    out = empty(shape, dtype, queue=queue)
    if out.nbytes:
        commands.enqueue(out.queue, [out.events], cl.enqueue_fill_buffer, out.base_data, out.dtype.type(value), 0, out.nbytes)
    return out
