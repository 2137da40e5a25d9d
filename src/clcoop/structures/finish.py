"""Builds the kernels that ship with the headers, to follow a user's launch."""

import functools
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clcoop.runtime.build.compiler import Recipe, compile_recipe
from clcoop.runtime.device.paths import DevicePath
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.structure import Launch


class FinishKernel:
    """``coop__<kind>_finish``, from its header. Use it under ENQUEUE_LOCK."""

    def __init__(self, recipe: Recipe, kind: str, types: Sequence[DType | None]) -> None:
        self._program, _ = compile_recipe(recipe)  # a kernel may not keep it alive
        self._kernel = cl.Kernel(self._program, f"coop__{kind}_finish")
        self._kernel.set_arg_types(types)

    def follow(
        self,
        launch: Launch,
        after: cl.Event,
        global_size: tuple[int, ...],
        local_size: tuple[int, ...],
        *args: Any,
    ) -> cl.Event:
        self._kernel.set_args(*args)
        waits = None if launch.in_order else [after]
        return cl.enqueue_nd_range_kernel(
            launch.queue, self._kernel, global_size, local_size, None, waits
        )


@functools.lru_cache(maxsize=64)
def finish_kernel(
    context: cl.Context,
    device: cl.Device,
    path: DevicePath,
    kind: str,
    types: tuple[DType | None, ...],
    **settings: object,
) -> FinishKernel:
    """`types` has those of the arguments that are values. Each setting is a COOP__FINISH_ macro."""
    defines = {f"COOP__FINISH_{name.upper()}": str(value) for name, value in settings.items()}
    source = f"#include <clcoop/private/{kind}_finish.h>"
    return FinishKernel(Recipe(context, device, path, source, defines), kind, types)
