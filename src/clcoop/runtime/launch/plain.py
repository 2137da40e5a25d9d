"""``bind``: structures for a kernel that its own program builds and launches."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import pyopencl as cl

from clcoop.errors import BuildError, DeviceError
from clcoop.runtime.build.cache import cached
from clcoop.runtime.build.compiler import Recipe
from clcoop.runtime.build.includes import gather
from clcoop.runtime.build.options import folder_options, read_options
from clcoop.runtime.device.paths import PORTABLE, Target
from clcoop.runtime.launch import events, unread
from clcoop.runtime.launch.binders import StructureBinder
from clcoop.runtime.launch.events import ENQUEUE_LOCK, attach, check_queue, waits_for
from clcoop.runtime.launch.kernel import Kernel
from clcoop.runtime.launch.kinds import Turn
from clcoop.runtime.launch.ndrange import NDRange
from clcoop.runtime.launch.program import Program
from clcoop.runtime.launch.structure import Launch, Structure

_MOST = 2**32 - 2  # work-items and items, for headers without 64-bit atomics
_ANY_RANGE = NDRange((_MOST,), None, _MOST, _MOST)
_UNCHECKED = (
    "the source of kernel '{}' cannot be had, so its structures' kinds and item types go unchecked:"
    " build its pyopencl.Program with cache_dir=False, and keep that"
)


@contextlib.contextmanager
def bind(kernel: cl.Kernel, queue: cl.CommandQueue, *args: object) -> Iterator[list[Any]]:
    """Pass clcoop's structures to a plain `pyopencl.Kernel`, for one launch.

    Use it in a `with` statement. Launch the kernel once within the statement, on `queue`, and use
    the structures only afterwards. `bind` has the queue wait for the structures' earlier work.
    When the statement ends, it enqueues the short kernels that bring them up to date. The host
    waits for neither.

    The first `bind` builds the program's source once more, to check the structures' places and
    item types. If the driver has no source for it, only the number of arguments is checked, with
    a `RuntimeWarning`. Intel's runtime has the source only if you keep the `pyopencl.Program`,
    and build it with `cache_dir=False`.

    Args:
        kernel: A kernel that PyOpenCL has built, with `get_include()` on the include path.
        queue: The queue that the kernel will be launched on.
        *args: The kernel's arguments, with one for each structure.

    Returns:
        A context manager. It gives the list of arguments as PyOpenCL needs them: several for each
        structure, and the others unchanged.

    Raises:
        TypeError: `kernel` is not a `pyopencl.Kernel`, or the arguments do not suit it.
        ValueError: The queue or a structure belongs to another context, or a structure's capacity
            is above 2^32 - 2.
        DeviceError: A structure was read, bound again or emptied within the statement.

    Example:
        >>> import warnings
        >>> source = '''#include <clcoop/list.h>
        ... kernel void ids(COOP_LIST(int, out)) { coop_push(out, get_global_id(0)); }'''
        >>> options = ["-I", clcoop.get_include()]
        >>> with warnings.catch_warnings(action="ignore"):  # PyOpenCL warns of any compiler log
        ...     program = cl.Program(queue.context, source).build(options, cache_dir=False)
        >>> ids, out = program.ids, clcoop.List(queue, np.int32, capacity=3)
        >>> with clcoop.bind(ids, queue, out) as args:
        ...     event = ids(queue, (3,), None, *args)
        >>> sorted(out.get().tolist())
        [0, 1, 2]
    """
    if not isinstance(kernel, cl.Kernel):
        advice = ", which takes structures as they are" if isinstance(kernel, Kernel) else ""
        given = f"{type(kernel).__module__.split('.')[0]}.{type(kernel).__name__}"
        raise TypeError(f"bind takes a pyopencl.Kernel, not a {given}{advice}")
    check_queue(queue, kernel.context, "the kernel")
    structures = _structures(kernel, queue, args)
    in_order = events.is_in_order(queue)
    launch = Launch(kernel.function_name, queue, in_order, _ANY_RANGE, [], [], [], [])
    try:
        with ENQUEUE_LOCK:
            _begin(launch, args, structures, kernel.num_args)
        yield launch.values
    except GeneratorExit:  # Ctrl-C kept the statement from ending, and much may have happened since
        launch.written.clear()
        raise
    finally:
        launch.values.clear()  # so that a launch after the statement is refused
        with ENQUEUE_LOCK:
            _end(launch)


def _structures(
    kernel: cl.Kernel, queue: cl.CommandQueue, args: tuple[object, ...]
) -> list[tuple[int, Structure, bool]]:
    """Each one's position, and whether it may be written, in the order of binding."""
    found = {n: each for n, each in enumerate(args) if isinstance(each, Structure)}
    for structure in found.values():
        check_queue(queue, structure._context, f"the {structure._kind.name.lower()}")
        if getattr(structure, "capacity", 0) > _MOST:
            raise ValueError(f"a plain kernel takes a capacity of up to {_MOST}: use clcoop.build")
    if (twin := _twin_of(kernel, queue.device)) is None:
        warnings.warn(_UNCHECKED.format(kernel.function_name), RuntimeWarning, stacklevel=4)
        in_turn = sorted(found.items(), key=lambda entry: entry[1]._kind.turn)
        return [(position, structure, True) for position, structure in in_turn]

    twin._check_count(args)
    structures = []
    for position, binder in twin._binders:
        parameter = twin._parameters[position]
        if isinstance(binder, StructureBinder):
            structures.append((position, binder.checked(args[position]), parameter.writable))
        elif position in found:
            raise parameter.refuse(f"a {type(args[position]).__name__}", "it takes no structure")
    return structures


def _twin_of(kernel: cl.Kernel, device: cl.Device) -> Kernel | None:
    """The same kernel as `build` would describe it. None if it was loaded as a binary."""
    try:
        return _built_again(kernel.program, device).get(kernel.function_name)
    except cl.Error:  # on Intel's runtime, a kernel does not keep its program alive
        return None


@cached
def _built_again(program: Any, device: cl.Device) -> dict[str, Kernel]:
    source = program.get_info(cl.program_info.SOURCE)
    context = program.get_info(cl.program_info.CONTEXT)
    options = program.get_build_info(device, cl.program_build_info.OPTIONS)
    chosen = read_options([options], ())
    words = (*chosen.passed_on, *chosen.standard.split(), *folder_options(chosen.folders))
    try:
        text = gather(source, chosen.folders).text  # so that no cache misses a changed header
        return vars(Program(Recipe(Target(context, device, PORTABLE), text, {}, words), "-w"))
    except (BuildError, ValueError):  # its headers may be gone
        return {}


def _begin(
    launch: Launch,
    args: tuple[object, ...],
    structures: list[tuple[int, Structure, bool]],
    count: int,
) -> None:
    if sum(structure._kind.turn is Turn.GRID for _, structure, _ in structures) > 1:
        raise TypeError("a kernel takes one grid or one worklist")
    parts: list[tuple[object, ...]] = [(arg,) for arg in args]
    written: list[Structure] = []
    for position, structure, writable in structures:
        parts[position] = structure._bind(launch, writable)
        launch.event_lists.append(structure._events)
        unread.note_launch(structure, unread.name_of(launch.kernel_name))
        written += [structure] * (writable and structure not in written)
    launch.values += [value for part in parts for value in part]
    if len(launch.values) != count:
        raise TypeError(
            f"kernel '{launch.kernel_name}' has {count} parameters, and these arguments stand for"
            f" {len(launch.values)}: check each structure's place and kind"
        )
    if waits := waits_for(launch.queue, launch.in_order, launch.event_lists):
        cl.enqueue_barrier(launch.queue, wait_for=waits)  # the user's launch names no events
    for structure in written:
        structure._is_abandoned = True  # until its finish kernel, so that any use of it is refused
        launch.written.append(structure)


def _end(launch: Launch) -> None:
    """The finish kernels are right whether or not there was a launch."""
    queue, emptied = launch.queue, [each for each in launch.written if not each._is_abandoned]
    waits = [*waits_for(queue, launch.in_order, launch.event_lists), cl.enqueue_marker(queue)]
    last = cl.enqueue_marker(queue, wait_for=waits)
    try:
        last = last if emptied else launch.finish(last)
    except BaseException:
        events.cover_unknown_commands(queue, launch.event_lists, None)
        raise
    attach(queue, last, launch.event_lists)
    for structure in launch.written:
        structure._is_abandoned = bool(emptied)
    if emptied:
        raise DeviceError(
            f"a {emptied[0]._kind.name} was emptied within clcoop.bind, so the launch's work may be"
            " lost: do that before the `with` statement"
        )
