"""A checked plan, and its tables for ring.h."""

import re
import textwrap
from typing import Any

import numpy as np
import numpy.typing as npt

from clcoop.rings.check import replay
from clcoop.rings.graph import Needs, Numbers, checked_needs, edges_of
from clcoop.rings.picture import picture_of
from clcoop.runtime.counts import whole_number
from clcoop.runtime.dtypes import refuse_masked

MOST_SLOTS = 2**30
_CONSTANT_BYTES = 2**16  # that every device has


class RingPlan:
    """A checked schedule of dependent blocks for `ring.h`, as `plan_ring` returns it.

    Make one yourself to use an order of your own. Every plan is replayed slot by slot, by a
    checker that is separate from the planner.

    Args:
        needs: `needs[b]` lists the blocks that block `b` reads, as for `plan_ring`.
        order: Each block once, in the order in which they are issued.
        counts: The number of blocks in each step.
        slots: The size of the ring.

    Raises:
        TypeError: An argument is not made of integers.
        ValueError: `order` or `counts` does not cover the blocks, a step has more blocks than
            there are slots, or a read could miss its block. The message names the first such read.

    Example:
        >>> clcoop.RingPlan([[], [0], [0], [1, 2]], order=[0, 2, 1, 3], counts=[1, 2, 1], slots=3)
        <clcoop.RingPlan of 4 blocks in 3 steps and 3 slots>
    """

    def __init__(
        self, needs: Needs, order: npt.ArrayLike, counts: npt.ArrayLike, slots: int
    ) -> None:
        self._needs = checked_needs(needs)
        self._order, self._counts = _numbers("order", order), _numbers("counts", counts)
        self._slots = whole_number("slots", slots, 1, MOST_SLOTS)
        replay(self._needs, self._order, self._counts, self._slots)

    def __repr__(self) -> str:
        sizes = f"{len(self._order)} blocks in {len(self._counts)} steps and {self._slots} slots"
        return f"<clcoop.RingPlan of {sizes}>"

    @property
    def order(self) -> tuple[int, ...]:
        """The blocks in the order of issue. The result of `order[p]` lives in slot `p % slots`."""
        return self._order

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of blocks in each step."""
        return self._counts

    @property
    def slots(self) -> int:
        """The size of the ring, in slots that each hold the result of one block."""
        return self._slots

    def code(self, name: str, *, constant: bool = True) -> str:
        """Generate the source to put before a kernel that runs the plan, in OpenCL C or SYCL.

        The source includes `ring.h`. It defines the table `name` and the constants `name_slots`,
        `name_steps`, `name_blocks` and `name_batch`.

        Args:
            name: The name by which the macros of `ring.h` refer to this plan.
            constant: Whether the source holds the table, in constant memory. With `False`, give
                the kernel and each helper a parameter `global const uint *name`, and pass this
                plan's `table()` for it.

        Returns:
            The source, as a string.

        Raises:
            ValueError: `name` is not a C identifier that begins with a letter, or `constant` is
                true and the table is larger than the 64 KiB of constant memory that devices
                promise.

        Example:
            >>> plan = clcoop.plan_ring([[], [0], [0], [1, 2]], batch=2)
            >>> plan.code("diamond").splitlines()[0]
            '#include <clcoop/ring.h>'
        """
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise ValueError(f"name must be an identifier of C, not {name!r}")
        sizes = {"slots": self._slots, "steps": len(self._counts), "blocks": len(self._order)}
        sizes["batch"] = max(self._counts, default=1)
        lines = ["#include <clcoop/ring.h>"]
        lines += [f"COOP__RING_SIZE({name}_{size}, {value});" for size, value in sizes.items()]
        if constant:
            table = self.table()
            c_type, nbytes = ("short", 2) if table.max() < 2**16 else ("int", 4)
            if table.size * nbytes > _CONSTANT_BYTES:
                raise ValueError(
                    f"the table takes {table.size * nbytes} bytes, and constant memory has"
                    f" {_CONSTANT_BYTES}: pass constant=False, and give the kernel plan.table()"
                )
            numbers = textwrap.wrap(", ".join(map(str, table.tolist())), 100)
            lines += [f"COOP__RING_TABLE unsigned {c_type} {name}[] = {{", *numbers, "};"]
        return "\n".join(lines) + "\n"

    def table(self) -> npt.NDArray[np.uint32]:
        """Give the plan's table as an array, for a kernel built with `code(name, constant=False)`.

        Returns:
            A 1D NumPy array of uint32, for a `global const uint *` parameter or a SYCL buffer.
            Its layout is private.

        Example:
            >>> clcoop.plan_ring([[], [0], [0], [1, 2]], batch=2).table().dtype
            dtype('uint32')
        """
        in_order = [self._needs[block] for block in self._order]
        parts = (
            np.cumsum([0, *self._counts]),
            np.array(self._order, np.int64),
            np.cumsum([0, *map(len, in_order)]),
            self._positions()[edges_of(in_order)[1]] % self._slots,
        )
        return np.concatenate(parts).astype(np.uint32)

    def picture(self) -> str:
        """Draw what each slot does in each step. A notebook shows a plan as this picture.

        Returns:
            The text of an SVG file. For a large plan it shows evenly spaced steps and slots.

        Example:
            >>> clcoop.plan_ring([[], [0], [0], [1, 2]], batch=2).picture()[:4]
            '<svg'
        """
        readers, reads = (self._positions()[blocks] for blocks in edges_of(self._needs))
        return picture_of(np.array(self._counts, np.int64), self._slots, readers, reads)

    _repr_svg_ = picture  # for notebooks

    def _positions(self) -> Numbers:
        return np.argsort(np.array(self._order, np.int64))


def _numbers(label: str, given: Any) -> tuple[int, ...]:
    refuse_masked(label, given)
    numbers = np.asarray(given)
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise TypeError(f"{label} must be a list of integers")
    return tuple(numbers.tolist())
