"""The only use of PyOpenCL's private names. tests/runtime/test_pyopencl_compat.py is the contract.

Each is here because the public way loses information, or costs more than a launch.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.dtypes import DType

Setter = Callable[[tuple[Any, ...]], None]

_NO_MEMORY: Any = object()  # given None, an Array would allocate


def build_program(
    context: cl.Context, device: cl.Device, source: str, options: Sequence[str]
) -> tuple[cl.Program, str, cl.Error | None]:
    """The program, the compiler's log, and the failure if there was one.

    ``Program.build`` would warn of any log, though Intel's and NVIDIA's are never empty, use a
    binary cache that loses the argument information, and add ``PYOPENCL_BUILD_OPTIONS``.
    """
    of_platform = cl._PLAT_BUILD_OPTIONS.get(device.platform.name, [])
    all_options = " ".join([*options, *cl._DEFAULT_INCLUDE_OPTIONS, *of_platform]).encode()
    program, failure = cl._cl._Program(context, source), None
    try:
        program._build(options=all_options, devices=[device])
    except cl.Error as error:
        failure = error
    log = str(program.get_build_info(device, cl.program_build_info.LOG))
    return cl.Program(program), log, failure


class Setters(NamedTuple):
    """Each sets several arguments from one flat tuple. ``set_arg`` takes microseconds to find out
    that it has bytes, and ``set_args`` runs Python that is generated for each signature."""

    objects: Setter  # index, then memory, None, a LocalMemory or a sampler
    packed: Setter  # index, then bytes


def setters_of(kernel: Any) -> Setters:
    return Setters(kernel._set_arg_multi, kernel._set_arg_buf_multi)


@functools.lru_cache(maxsize=256)
def array_attributes(
    context: cl.Context, shape: tuple[int, ...], dtype: DType, strides: tuple[int, ...]
) -> dict[str, Any]:
    """The ``__dict__`` of such an Array, but for its queue, memory and events. Copying that is
    several times quicker than the constructor, whose checks take longer than a launch."""
    model = cla.Array(
        None,
        shape,
        dtype,
        data=_NO_MEMORY,
        strides=strides,
        _fast=True,
        _size=math.prod(shape),
        _context=context,
    )
    return vars(model) | {"_flags": model.flags}


class FillableArray(cla.Array):
    """An Array that learns when `zeros_like` fills it, which does not go through `fill`."""

    def _zero_fill(self, queue: cl.CommandQueue | None = None, wait_for: Any = None) -> None:
        super()._zero_fill(queue, wait_for)
        self._was_replaced()

    def _was_replaced(self) -> None:
        raise NotImplementedError
