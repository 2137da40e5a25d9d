"""Builds the kernels that ship with the headers, to follow a user's launch."""

from typing import Any

import pyopencl as cl

from clcoop.runtime.build.cache import cached
from clcoop.runtime.build.compiler import Recipe
from clcoop.runtime.device.target import Target
from clcoop.runtime.launch.own_kernels import built
from clcoop.runtime.launch.prepared import PreparedLaunch, Sizes, Slot
from clcoop.runtime.launch.structure import Launch


class FinishKernel(PreparedLaunch):
    def follow(
        self, launch: Launch, after: cl.Event, size: Sizes, local_size: Sizes, values: list[Any]
    ) -> cl.Event:
        waits = None if launch.in_order else [after]
        return self.enqueue(launch.queue, size, local_size, values, waits)


@cached
def finish_kernel(target: Target, kind: str, *constants: int, **settings: object) -> FinishKernel:
    """``coop__<kind>_finish``, whose last arguments are `constants`. Each setting is a
    COOP__FINISH_ macro."""
    defines = {f"COOP__FINISH_{name.upper()}": str(value) for name, value in settings.items()}
    source = f"#include <clcoop/private/{kind}/finish.h>"
    recipe = Recipe(target.context, target.device, target.path, source, defines)
    kernel = built(recipe).kernels[f"coop__{kind}_finish"]
    slots = map(Slot, range(len(kernel.parameters) - len(constants)))
    return FinishKernel(kernel, (*slots, *constants))
