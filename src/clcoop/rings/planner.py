"""``plan_ring``: cuts each order of orders.py into steps, and keeps the best."""

import bisect
import functools
import math

import numpy as np

from clcoop.errors import CapacityError
from clcoop.rings.graph import Lists, Needs, Numbers, checked_needs, edges_of, readers_of
from clcoop.rings.orders import issue_within, rules_for
from clcoop.rings.plan import MOST_SLOTS, RingPlan
from clcoop.runtime.counts import whole_number

_SLOT_WEIGHT = 1 / 8  # so half the slots are worth 9% more steps
_WINDOWS = 3  # that are tried


class _Cuts:
    """The ways to cut one order. For given slots, making each step as long as it can be is best."""

    def __init__(self, order: list[int], edges: tuple[Numbers, Numbers], batch: int) -> None:
        self.order = np.array(order, np.int64)
        starts = np.arange(len(order))
        position_of = np.empty_like(starts)
        position_of[self.order] = starts
        readers, reads = (position_of[blocks] for blocks in edges)
        newest, oldest = np.full_like(starts, -1), starts.copy()
        np.maximum.at(newest, readers, reads)
        np.minimum.at(oldest, readers, reads)
        self.fewest_slots = int((starts - oldest).max()) + 1
        # For a step from each position: where a read ends it, and the oldest block still needed.
        self._ends = np.minimum(
            np.searchsorted(np.maximum.accumulate(newest), starts), starts + batch
        )
        self._oldest = np.minimum.accumulate(oldest[::-1])[::-1]

    def counts(self, slots: int) -> list[int]:
        ends, start, counts = np.minimum(self._ends, self._oldest + slots).tolist(), 0, []
        while start < len(ends):
            counts.append(ends[start] - start)
            start = ends[start]
        return counts

    @functools.cached_property
    def quickest(self) -> tuple[int, int]:
        """The fewest steps, and the fewest slots that allow them."""
        choices = range(self.fewest_slots, int((self._ends - self._oldest).max()) + 1)
        steps = len(self.counts(choices[-1]))
        return steps, choices[
            bisect.bisect(choices, False, key=lambda n: len(self.counts(n)) == steps)
        ]


class _Search:
    def __init__(self, needs: Lists, batch: int) -> None:
        self._needs, self._readers, self._edges = needs, readers_of(needs), edges_of(needs)
        self._batch, self._rules = batch, rules_for(needs, self._readers)
        self._eager = [self._cut(rule(batch)) for rule in self._rules]

    def _cut(self, order: list[int]) -> _Cuts:
        return _Cuts(order, self._edges, self._batch)

    @functools.cached_property
    def _thriftiest(self) -> _Cuts:
        """Of the orders for one block at a time, the one with the fewest slots."""
        serial = (self._cut(rule(1)) for rule in self._rules)
        return min(serial, key=lambda cuts: cuts.fewest_slots)

    def _windowed(self, window: int) -> _Cuts:
        """That order, with blocks drawn forwards by less than `window` to fill the steps."""
        preferred = self._thriftiest.order.tolist()
        return self._cut(issue_within(self._needs, self._readers, preferred, self._batch, window))

    def best(self) -> tuple[_Cuts, int]:
        """With its slots."""

        def price(cuts: _Cuts) -> float:
            steps, slots = cuts.quickest
            return float(steps * slots**_SLOT_WEIGHT)

        best = min(self._eager, key=price)
        if best.quickest[1] > 2 * self._batch:
            window = self._thriftiest.fewest_slots + self._batch
            for _ in range(_WINDOWS):
                if 2 * window < best.quickest[1]:
                    best = min(best, self._windowed(window), key=price)
                window *= 3
        return best, best.quickest[1]

    def best_within(self, slots: int) -> _Cuts:
        """The number that its error names is enough, as the orders behind it do not depend on
        `slots`."""

        def steps(cuts: _Cuts) -> float:
            return len(cuts.counts(slots)) if cuts.fewest_slots <= slots else math.inf

        best = min(self._eager, key=steps)
        if steps(best) == min(len(cuts.counts(len(self._needs))) for cuts in self._eager):
            return best
        spare = slots - self._thriftiest.fewest_slots
        windows = {(spare * 2 >> halving) + 1 for halving in range(_WINDOWS)} if spare > 0 else ()
        best = min(best, self._thriftiest, *map(self._windowed, sorted(windows)), key=steps)
        if best.fewest_slots > slots:
            needed = min(cuts.fewest_slots for cuts in (self._thriftiest, *self._eager))
            raise CapacityError(
                f"no plan was found with {slots} slots: the smallest needs {needed}", needed
            )
        return best


def plan_ring(needs: Needs, *, batch: int, slots: int | None = None) -> RingPlan:
    """Schedule blocks of work that read one another's results, for a ring buffer in local memory.

    The plan puts the blocks into steps that one work-group runs in turn, and gives each result a
    slot of the ring. No block is in a step with a block that it reads, and no slot is overwritten
    until the step after its last reader's. Planning runs on the host and needs no device.

    Args:
        needs: `needs[b]` lists the blocks that block `b` reads. Blocks are numbered from 0, and
            there may be up to 2^22. A dict with an entry for every block will do too.
        batch: The most blocks in one step.
        slots: The size of the ring. With it, the planner seeks the fewest steps in that many
            slots. Without it, the planner seeks few steps and then few slots: it accepts 9% more
            steps for half of the slots.

    Returns:
        A `RingPlan`, whose `code` goes before the source of your kernel.

    Raises:
        TypeError: `needs` is not a list of lists of integers, or `batch` or `slots` is no integer.
        ValueError: `needs` has a cycle, whose blocks the message names, or reads a block that
            does not exist; or a number is out of range.
        CapacityError: No plan was found within `slots`. Its `needed` is a number of slots that is
            enough, though a plan with fewer may exist.

    Example:
        >>> plan = clcoop.plan_ring([[], [0], [0], [1, 2]], batch=2)  # a diamond
        >>> plan.counts, plan.slots
        ((1, 2, 1), 3)
    """
    batch = whole_number("batch", batch, 1, MOST_SLOTS)
    slots = None if slots is None else whole_number("slots", slots, 1, MOST_SLOTS)
    lists = checked_needs(needs)
    if not lists:
        return RingPlan([], [], [], slots or 1)
    search = _Search(lists, batch)
    best, slots = search.best() if slots is None else (search.best_within(slots), slots)
    return RingPlan(lists, best.order, best.counts(slots), slots)
