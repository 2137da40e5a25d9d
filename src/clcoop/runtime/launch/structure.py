"""One launch as it is put together, and what a structure must do to take part."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pyopencl as cl

from clcoop.runtime.build.compiler import Recipe
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.kinds import StructureKind
from clcoop.runtime.launch.ndrange import NDRange, Size, SizeLimits


@dataclass(slots=True)
class Launch:
    kernel_name: str
    queue: cl.CommandQueue
    in_order: bool
    ndrange: NDRange
    values: list[Any]  # the kernel's real arguments
    event_lists: list[list[cl.Event]]  # to wait for, and then to add this launch to
    pooled: list[object]  # memory that its pool could hand out too early
    written: list["Structure"]  # each needs its finish kernel
    errors: Any = None  # the state where the kernel notes that it read a failed structure
    copied: tuple[int, ...] = ()  # the places among `values` of views that need a copy
    results: tuple[Any, ...] = ()  # the arrays that it can write, of those that clcoop has made
    tables: tuple["Structure", ...] = ()  # written or not, each needs its `_report`
    recipe: Recipe | None = None  # the kernel's, if it is known

    def finish(self, after: cl.Event) -> cl.Event:
        """Enqueue all that must follow the kernel, and return the last event."""
        for table in self.tables:
            after = table._report(self, after)
        for structure in self.written:
            after = structure._finish(self, after)
        return after


class Structure:
    """The host side of a ``COOP_X(name)`` parameter."""

    _kind: ClassVar[StructureKind]
    _queue: cl.CommandQueue
    _context: cl.Context
    _dtype: DType | None = None  # of its items, or a table's keys
    _value_dtype: DType | None = None  # a map's
    _events: list[cl.Event]
    _is_abandoned = False  # a kernel may have been enqueued without the work of `_finish`
    _unread: dict[str, None] | None = None  # its launches since it was last checked, by name

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        """The kernel's real arguments. Structures are asked in their parameters' `turn`."""
        raise NotImplementedError

    def _ndrange(self, limits: SizeLimits, local_size: Size | None) -> NDRange:
        """For a grid: the size of a launch that takes it."""
        raise NotImplementedError

    def _error_state(self, launch: Launch, after: cl.Event) -> Any:
        """For a grid: an ErrorState that says whether the launch has failed."""
        raise NotImplementedError

    def _check(self, queue: cl.CommandQueue) -> Any:
        """Wait, forget `_unread`, and raise any failure. It may return what it has read."""
        raise NotImplementedError

    def _failed_launches(self) -> list[str]:
        """After a check that has raised: the name of the launch, if it knows."""
        return []

    def _report(self, launch: Launch, after: cl.Event) -> cl.Event:
        """For a table: enqueue the kernel that notes its failure in the launch's errors."""
        raise NotImplementedError

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        """Enqueue the work that must follow a kernel that may have written this structure."""
        raise NotImplementedError
