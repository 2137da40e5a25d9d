"""The host side of ``grid.h``."""

from typing import SupportsIndex

import pyopencl as cl

from clcoop.runtime.launch.events import check_queue
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.grid.probe import profile_of
from clcoop.structures.grid.storage import DEFAULT_TIMEOUT, GridStorage


class Grid(GridStorage):
    """A global barrier: it lets the work-groups of one launch wait for one another.

    A kernel takes it as the parameter `COOP_GRID(name)`, from `<clcoop/grid.h>`, and is launched
    with `global_size=None`. Only the groups that the device runs at the same time take part.
    Call `check()` before you use the results. After a launch has failed, later ones do nothing
    until `check()` has raised the failure.

    Launches with one grid run in turn. Give each thread its own grid, or one thread may get
    another's failure. The first grid on a device takes a few seconds to test that device.

    Args:
        queue: The queue that its methods use by default. The grid is for that queue's device.
        timeout: The seconds that one sync waits, at least, before it gives up. On a GPU that may
            have a display's watchdog, the default is instead under a second.
        max_groups: The most work-groups that may take part. A sync is quicker among fewer.
        allocator: Supplies its memory: 9 KiB, and at most 7 KiB for each of `max_groups`. That
            comes to 2.3 MiB on an H100.

    Raises:
        TypeError: `timeout` is not a number, or `max_groups` is not an integer.
        ValueError: `timeout` is not positive and finite, or `max_groups` is below 1.

    Example:
        >>> program = clcoop.build(queue, '''#include <clcoop/grid.h>
        ...     kernel void mirror(COOP_GRID(grid), global int *x, global int *y) {
        ...         if (!coop_grid_join(grid)) return;
        ...         COOP_FOR(grid, i, 4) x[i] = i * i;
        ...         coop_grid_sync(grid);
        ...         COOP_FOR(grid, i, 4) y[i] = x[3 - i]; }''')
        >>> grid, (x, y) = clcoop.Grid(queue), (cla.empty(queue, 4, np.int32) for _ in "xy")
        >>> event = program.mirror(queue, None, None, grid, x, y)
        >>> grid.check()
        >>> y.get().tolist()
        [9, 4, 1, 0]
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        max_groups: SupportsIndex | None = None,
        allocator: Allocator | None = None,
    ) -> None:
        check_queue(queue)
        super().__init__(queue, profile_of(queue.device), timeout, max_groups, allocator)

    def __repr__(self) -> str:
        return f"<clcoop.Grid of up to {self._most_groups} groups, timeout {self._timeout:g} s>"
