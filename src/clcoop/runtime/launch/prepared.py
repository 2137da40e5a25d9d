"""The one way to set a kernel's arguments and enqueue it."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clcoop.runtime import dtypes, pyopencl_compat
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.signature import Passing, read_parameter
from clcoop.runtime.launch.values import STRUCT_CODES, scalar_packer
from clcoop.runtime.memory.pools import free_held
from clcoop.runtime.pyopencl_compat import Setter

Sizes = tuple[int, ...]


class Slot(NamedTuple):
    """Stands for an argument that changes between launches: its place among each one's values."""

    place: int
    is_integer: bool = False  # if not, a value is memory or bytes, as its parameter needs


class BareKernel:
    """A kernel whose arguments nobody checks. Values are bytes or integers."""

    def __init__(self, program: cl.Program, name: str) -> None:
        self.program = program  # on Intel's runtime, a kernel does not keep it alive
        self.name, self.kernel = name, cl.Kernel(program, name)
        self.parameters = [read_parameter(self.kernel, n) for n in range(self.kernel.num_args)]
        self.setters = pyopencl_compat.setters_of(self.kernel)
        self.constants_of: object = None  # the token of the launch whose constants it has

    def __call__(
        self, queue: cl.CommandQueue, global_size: Sizes, local_size: Sizes | None, *args: object
    ) -> cl.Event:
        """Launch it once, after nothing but what the queue implies."""
        with ENQUEUE_LOCK:
            return PreparedLaunch(self, args).enqueue(queue, global_size, local_size, [], None)


def kernels_of(program: cl.Program) -> dict[str, BareKernel]:
    names = str(program.get_info(cl.program_info.KERNEL_NAMES)).split(";")
    return {name: BareKernel(program, name) for name in names if name}


class PreparedLaunch:
    """A kernel with its arguments, each a constant or a `Slot`. Launches may share a kernel."""

    __slots__ = ("_constants", "_extras", "_kernel", "_slots", "_token")

    def __init__(self, kernel: BareKernel, arguments: Sequence[object]) -> None:
        self._kernel, self._token = kernel, object()
        self._extras: list[object] = []  # what the setters take between the values, last first
        constants: dict[Setter, list[object]] = {}
        places: dict[Setter, list[int]] = {}
        objects, packed, numbers = kernel.setters
        for index, (parameter, given) in enumerate(zip(kernel.parameters, arguments, strict=True)):
            setter = packed if parameter.passing is Passing.VALUE else objects
            if not isinstance(given, Slot):
                if isinstance(given, (int, np.integer)):
                    given = scalar_packer(dtypes.SCALARS[parameter.c_type])(given)
                constants.setdefault(setter, []).extend((index, given))
            elif given.is_integer:
                code = STRUCT_CODES[dtypes.SCALARS[parameter.c_type].str[1:]].encode()
                places.setdefault(numbers, []).extend((*self._extra(index, code), given.place))
            else:
                places.setdefault(setter, []).extend((*self._extra(index), given.place))
        self._constants = [(setter, tuple(each)) for setter, each in constants.items()]
        self._slots: list[tuple[Setter, Callable[[list[Any]], Any]]] = [
            (setter, operator.itemgetter(*each)) for setter, each in places.items()
        ]

    def _extra(self, *items: object) -> range:
        """Their places from the end of a launch's values, once `_extras` has been added."""
        known = len(self._extras)
        self._extras[:0] = reversed(items)
        return range(-known - 1, -len(self._extras) - 1, -1)

    def enqueue(
        self,
        queue: cl.CommandQueue,
        global_size: Sizes,
        local_size: Sizes | None,
        values: list[Any],
        waits: list[cl.Event] | None,
    ) -> cl.Event:
        """The caller holds ENQUEUE_LOCK. Raises what PyOpenCL does."""
        bare = self._kernel
        if bare.constants_of is not self._token:
            bare.constants_of = None  # in case this is interrupted
            for setter, constants in self._constants:
                setter(constants)
            bare.constants_of = self._token
        values = values + self._extras
        for setter, pick in self._slots:
            setter(pick(values))
        kernel = bare.kernel
        try:
            return cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, None, waits)
        except cl.MemoryError:  # a buffer may take its memory only now
            free_held()
            return cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, None, waits)
