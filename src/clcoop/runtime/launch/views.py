"""Passes a view of an array to a kernel that takes a bare pointer."""

from typing import cast

import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.launch.signature import Parameter


def view_memory(parameter: Parameter, device: cl.Device, view: cla.Array) -> object:
    """Memory that starts at the view's first item, if the device can address it so."""
    if view.size == 0:
        return None
    if not view.flags.forc:
        raise ValueError(
            f"{parameter.label} is a strided view (shape {view.shape}, strides {view.strides}), but"
            " the kernel sees only a pointer: pass a contiguous array, or the base and its strides"
        )
    base, offset = view.base_data, view.offset
    if isinstance(base, cl.SVMPointer):
        raise ValueError(
            f"{parameter.label} is a view that starts within shared virtual memory: pass a copy,"
            " or the base and an offset"
        )
    assert base is not None
    buffer = cast(cl.Buffer, cl.Buffer.from_int_ptr(base.int_ptr))  # a pooled one lacks methods
    parent = cast("cl.Buffer | None", buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT))
    if parent is not None:  # a sub-buffer cannot have its own
        buffer, offset = parent, offset + cast(int, buffer.get_info(cl.mem_info.OFFSET))
    alignment = device.mem_base_addr_align // 8
    if offset % alignment:
        raise ValueError(
            f"{parameter.label} is a view that starts {offset} bytes into its buffer, but this"
            f" device needs a multiple of {alignment}: pass a copy, or the base and an offset"
        )
    return buffer.get_sub_region(offset, view.nbytes)
