"""Checked launches."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime.build.compiler import Recipe, compile_recipe
from clcoop.runtime.build.type_check import TypeChecker
from clcoop.runtime.device import paths, workarounds
from clcoop.runtime.launch import events, kinds, unread
from clcoop.runtime.launch.binders import BINDERS, structure_for
from clcoop.runtime.launch.events import ENQUEUE_LOCK, attach, check_queue, keep_until, waits_for
from clcoop.runtime.launch.ndrange import NDRange, Size, SizeLimits
from clcoop.runtime.launch.prepared import BareKernel, PreparedLaunch, Slot
from clcoop.runtime.launch.results import pass_on_failure
from clcoop.runtime.launch.signature import Passing, merge_structures
from clcoop.runtime.launch.structure import Launch, Structure
from clcoop.runtime.launch.sub_groups import for_any_launch
from clcoop.runtime.launch.views import ViewCopies

_GROUP_SIZE_ERRORS = (cl.status_code.INVALID_WORK_GROUP_SIZE, cl.status_code.OUT_OF_RESOURCES)


class Kernel:
    """A kernel of a `Program`. Call it to launch it, with every argument checked.

    It is called as a PyOpenCL kernel is, but takes arrays, plain numbers and clcoop's structures.
    There is no `g_times_l`, and no `set_scalar_arg_dtypes`, since scalars are converted for you.
    Threads may share a kernel.

    Example:
        >>> program = clcoop.build(queue, "kernel void add(global int *x, int n) { *x += n; }")
        >>> program.add
        <clcoop.Kernel add(global int *x, int n)>
    """

    def __init__(self, bare: BareKernel, recipe: Recipe, types: TypeChecker) -> None:
        self._bare, self._name, kernel = bare, bare.name, bare.kernel
        device = recipe.target.device
        self._recipe, self._types = recipe, types
        self._limits = SizeLimits(kernel, device)
        self._parameters = merge_structures(bare.parameters)
        self._value_count = len(bare.parameters)
        self._prepared = PreparedLaunch(bare, list(map(Slot, range(self._value_count))))

        in_turn = sorted(enumerate(self._parameters), key=lambda entry: entry[1].turn)
        self._binders = [
            (position, BINDERS[parameter.passing](parameter, recipe.target, types))
            for position, parameter in in_turn
        ]
        self._grid_position = next(
            (position for position, parameter in in_turn if parameter.is_grid), None
        )
        self._has_solo_form = paths.is_pocl(device) and not recipe.is_solo
        info = cl.kernel_work_group_info
        self._own_local_bytes = kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device)
        # NVIDIA's compiler makes its own check, against more memory than the device reports.
        is_nvidia = paths.compute_capability(device) is not None
        too_large = self._own_local_bytes > device.local_mem_size and not is_nvidia
        adds_more = any(
            parameter.passing is Passing.LOCAL or (parameter.is_grid and not is_nvidia)
            for parameter in self._parameters
        )
        self._checks_local_memory = too_large or adds_more

        self._sliced_forms: dict[object, Kernel] = {}
        self._accepted_queue = (object(), False)
        self._check_known_sizes: Callable[..., NDRange] = functools.lru_cache(self._limits.check)
        self._cover_known_sizes: Callable[..., NDRange] = functools.lru_cache(self._limits.cover)

    def __repr__(self) -> str:
        return f"<clcoop.Kernel {self._signature()}>"

    def __call__(
        self,
        queue: cl.CommandQueue,
        global_size: Size | Structure | None,
        local_size: Size | None,
        *args: object,
        global_offset: Size | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> cl.Event:
        """Check the arguments and enqueue the kernel once, without waiting for the device.

        The kernel runs after `wait_for` and after earlier work on each array and structure among
        `args`. Later work on those waits for the kernel.

        Args:
            queue: A queue of the context and the device that the program was built for.
            global_size: The number of work-items, as an integer or a tuple of up to three. It must
                be a multiple of `local_size`, and a size of 0 does nothing. A `List` that is among
                `args` gives a work-item for each item that it has room for. It must be `None` if
                the kernel takes a `Grid` or a `Worklist`.
            local_size: The size of a work-group, as an integer or a tuple, or `None` to have it
                chosen.
            *args: One argument for each parameter as you wrote it: an `Array` for a `global` or
                `constant` pointer, a number for a scalar, a `List` for a `COOP_LIST`, and so on.
            global_offset: An integer or a tuple that is added to `get_global_id`. It does not move
                the indices of clcoop's loops. A kernel with a `Grid` or a `Worklist` takes none.
            wait_for: Events to wait for, beside those of the arguments.

        Returns:
            The kernel's `pyopencl.Event`. If a view had to be copied and copied back, it is the
            event of that last copy.

        Raises:
            TypeError: The number of arguments, or the type or dtype of one, does not suit the
                kernel.
            ValueError: The sizes do not suit the kernel or the device, a number does not fit its
                parameter, a view is strided or overlaps another in a way that cannot work, or an
                argument belongs to another context.
            DeviceError: The driver refused the launch. A failure within the kernel, such as a
                full list, is deferred until that structure is read or checked.

        Example:
            >>> program = clcoop.build(queue, "kernel void add(global int *x, int n) { *x += n; }")
            >>> x = cla.to_device(queue, np.int32([40]))
            >>> event = program.add(queue, 1, None, x, 2)
            >>> x.get().tolist()
            [42]
        """
        if unread.dropped:
            unread.report_dropped()
        accepted_queue, in_order = self._accepted_queue
        if queue is not accepted_queue:
            in_order = self._accept_queue(queue)
        if len(args) != len(self._binders):
            self._check_count(args)
        if global_size is None or self._grid_position is not None:
            ndrange = self._grid_range(global_size, local_size, global_offset, args)
            if self._has_solo_form and ndrange.groups == ndrange.work_items:
                return self._solo_form(queue, None, local_size, *args, wait_for=wait_for)
        elif isinstance(global_size, Structure):
            ndrange = self._list_range(global_size, local_size, args)
        else:
            try:
                ndrange = self._check_known_sizes(global_size, local_size)
            except TypeError:  # perhaps only unhashable
                ndrange = self._limits.check(global_size, local_size)
        offset = None if global_offset is None else self._limits.offset(ndrange, global_offset)
        launch = Launch(
            self._name, queue, in_order, ndrange, [None] * self._value_count, [], [], []
        )
        launch.recipe = self._recipe
        if wait_for is not None:
            launch.event_lists.append(events.event_list(wait_for))

        with ENQUEUE_LOCK:
            for position, binder in self._binders:
                binder.bind(args[position], launch)
            if self._checks_local_memory:
                self._check_local_memory(launch)
            if ndrange.work_items == 0:
                return cl.enqueue_marker(queue, waits_for(queue, in_order, launch.event_lists))
            copies = ViewCopies(launch, self._parameters, args) if launch.copied else None
            event = None
            try:
                if copies:
                    copies.copy_in()
                waits = waits_for(queue, in_order, launch.event_lists) or None
                event = self._prepared.enqueue(
                    queue, ndrange.global_size, ndrange.local_size, launch.values, waits, offset
                )
                last = launch.finish(event)
                if launch.results:
                    last = pass_on_failure(launch, self._grid_among(args), last)
                attach(queue, last, launch.event_lists)
                if launch.pooled:
                    keep_until([last], launch.pooled)
                if copies:
                    event = copies.copy_back(event)
            except BaseException as error:
                events.cover_unknown_commands(queue, launch.event_lists, launch.pooled)
                if event is None and isinstance(error, cl.Error):
                    raise self._explain(error, ndrange) from error
                is_unlaunched = event is None and isinstance(error, DeviceError)  # for lack of room
                for structure in () if is_unlaunched else launch.written:
                    structure._is_abandoned = True
                if isinstance(error, cl.Error):
                    message = f"the driver refused the work that follows '{self._name}': {error}"
                    raise DeviceError(message) from error
                raise
        return event

    @property
    def function_name(self) -> str:
        """The kernel's name in the source."""
        return self._name

    def get_work_group_info(self, param: int, device: cl.Device | None = None) -> Any:
        """Ask the driver about the kernel, as with PyOpenCL's method of this name.

        Args:
            param: What to ask for: a member of `pyopencl.kernel_work_group_info`.
            device: The device to ask about, by default the one that the program was built for.

        Returns:
            The driver's answer, such as the largest size of a work-group.

        Raises:
            pyopencl.Error: The driver refuses the query.

        Example:
            >>> program = clcoop.build(queue, "kernel void add(global int *x, int n) { *x += n; }")
            >>> program.add.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE) >= 1
            True
        """
        kernel: Any = self._bare.kernel
        return kernel.get_work_group_info(param, device or self._recipe.target.device)

    def _check_count(self, args: tuple[object, ...]) -> None:
        if len(args) != len(self._binders):
            wanted = f"{len(self._binders)} argument{'' if len(self._binders) == 1 else 's'}"
            raise TypeError(f"{self._signature()} takes {wanted}, not {len(args)}")

    def _signature(self) -> str:
        return f"{self._name}({', '.join(parameter.declaration for parameter in self._parameters)})"

    def _grid_among(self, args: tuple[Any, ...]) -> Any:
        return None if self._grid_position is None else args[self._grid_position]

    def _list_range(self, items: Any, local_size: Size | None, args: tuple[object, ...]) -> NDRange:
        if items._kind is not kinds.LIST:
            raise TypeError(
                "global_size must be an integer, a tuple of them or a List, not a"
                f" {items._kind.name}"
            )
        if id(items) not in map(id, args):
            raise ValueError(
                "global_size is a List that is not among the kernel's arguments, so the kernel"
                " could not tell where its items end: pass it as a COOP_LIST too"
            )
        try:
            return self._cover_known_sizes(items.capacity, local_size)
        except TypeError:  # perhaps only unhashable
            return self._limits.cover(items.capacity, local_size)

    def _grid_range(
        self,
        global_size: object,
        local_size: Size | None,
        offset: Size | None,
        args: tuple[object, ...],
    ) -> NDRange:
        if self._grid_position is None:
            raise TypeError(
                f"global_size must be an integer or a tuple of them: {self._signature()} takes no"
                " grid, so it cannot be None"
            )
        parameter = self._parameters[self._grid_position]
        if global_size is not None:
            raise ValueError(
                f"{parameter.label} is `{parameter.declaration}`, which chooses the number of"
                f" groups: pass global_size=None, not {global_size}"
            )
        if offset is not None:
            raise ValueError(
                f"{parameter.label} is `{parameter.declaration}`, whose ids begin at 0: leave out"
                " global_offset, and pass the offset as an argument"
            )
        grid = structure_for(parameter, args[self._grid_position])
        return grid._ndrange(self._limits, local_size)

    @functools.cached_property
    def _solo_form(self) -> "Kernel":
        """A grid's kernel built again without barriers, for its usual groups of one work-item.
        PoCL can miscompile many barriers in branches, or take hours over them."""
        return self._built_again(is_solo=True)

    def _sliced_form(self, ndrange: NDRange, is_bounded: bool) -> "Kernel":
        """A worklist's kernel built again with a drain that can pause."""
        group_size = ndrange.work_items // ndrange.groups
        limit = workarounds.register_limit(self._recipe.target.device, group_size)
        if (key := (limit, is_bounded)) not in self._sliced_forms:
            switches = {"COOP__SLICED": "1", "COOP__BOUNDED": str(int(is_bounded))}
            defines, options = {**self._recipe.defines, **switches}, (*limit, *self._recipe.options)
            self._sliced_forms[key] = self._built_again(defines=defines, options=options)
        return self._sliced_forms[key]

    def _built_again(self, **changes: Any) -> "Kernel":
        recipe = dataclasses.replace(self._recipe, **changes)
        program, _ = compile_recipe(recipe)
        kernels = for_any_launch(recipe, {self._name: BareKernel(program, self._name)})
        return Kernel(*kernels[self._name], self._types)

    def _accept_queue(self, queue: cl.CommandQueue) -> bool:
        """Check `queue`, and return whether it runs in order."""
        check_queue(queue, self._recipe.target.context, "the program")
        if queue.device != (device := self._recipe.target.device):
            raise ValueError(
                f"the program was built for {device.name}, and the queue is on another device:"
                " build it for that queue too"
            )
        in_order = events.is_in_order(queue)
        self._accepted_queue = (queue, in_order)
        return in_order

    def _check_local_memory(self, launch: Launch) -> None:
        """Some runtimes abort the process instead of refusing."""
        wanted = self._own_local_bytes
        wanted += sum(value.size for value in launch.values if isinstance(value, cl.LocalMemory))
        if wanted > (available := self._recipe.target.device.local_mem_size):
            raise ValueError(
                f"kernel '{self._name}' needs {wanted} bytes of local memory, and the device has"
                f" {available}: use smaller local arrays or stages"
            )

    def _explain(self, error: cl.Error, ndrange: NDRange) -> Exception:
        sure = self._limits.sure_group_size
        too_large = ndrange.local_size and math.prod(ndrange.local_size) > sure
        if too_large and error.code in _GROUP_SIZE_ERRORS:
            return ValueError(
                f"the driver refused kernel '{self._name}' with local_size {ndrange.local_size}"
                f" ({error}): use at most {sure} work-items a group"
            )
        return DeviceError(f"the driver refused to launch kernel '{self._name}': {error}")
