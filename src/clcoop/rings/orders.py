"""Orders in which to issue blocks. The best one is NP-hard to find, so several rules each make one.

A rule fills step after step with those ready blocks that it likes best. It may also run backwards,
from the last step, which issues each block as late as it can.
"""

import heapq
from collections.abc import Callable
from functools import partial

from clcoop.rings.graph import Lists, depth_first

Rule = Callable[[int], list[int]]  # gives an order for steps of so many blocks


def rules_for(needs: Lists, readers: Lists) -> list[Rule]:
    """Raises ValueError at a cycle."""
    blocks = range(len(needs))
    order = depth_first(needs, blocks)
    ends = [block for block in blocks if not readers[block]]
    deep = depth_first(needs, ends)
    forwards = partial(_issue, needs, readers)
    return [
        partial(forwards, order, None),  # as the user numbered them
        partial(forwards, deep, None),  # one part of the graph after another
        partial(forwards, order, _negated(_heights(readers, order[::-1]))),
        partial(_oldest_first, needs, readers, order),
        partial(_backwards, partial(_issue, readers, needs, deep[::-1], None)),
        partial(_backwards, partial(_oldest_first, readers, needs, order[::-1])),
    ]


def _backwards(rule: Rule, width: int) -> list[int]:
    return rule(width)[::-1]


def _negated(numbers: list[int]) -> list[int]:
    return [-number for number in numbers]


def _heights(readers: Lists, backwards: list[int]) -> list[int]:
    """The longest chain of readers from each block. The highest hold up the end (Hu)."""
    heights = [0] * len(readers)
    for block in backwards:
        if readers[block]:
            heights[block] = 1 + max(map(heights.__getitem__, readers[block]))
    return heights


def _issue(
    needs: Lists, readers: Lists, preferred: list[int], urgency: list[int] | None, width: int
) -> list[int]:
    """Takes the lowest in `urgency`, and among equals the first in `preferred`."""
    if urgency is not None:
        preferred = sorted(preferred, key=urgency.__getitem__)
    return preferred if width == 1 else issue_within(needs, readers, preferred, width, len(needs))


def issue_within(
    needs: Lists, readers: Lists, preferred: list[int], width: int, window: int
) -> list[int]:
    """Takes the first in `preferred`, which must be an order itself, and none that is `window` or
    more beyond the first that is left. Blocks that run far ahead hold their slots for long."""
    ranks, missing = _ranks(preferred), list(map(len, needs))
    ready = [rank for rank, block in enumerate(preferred) if not missing[block]]
    order: list[int] = []
    while ready:
        start, end = len(order), ready[0] + window
        while ready and ready[0] < end and len(order) - start < width:
            order.append(preferred[heapq.heappop(ready)])
        for block in order[start:]:
            for reader in readers[block]:
                missing[reader] -= 1
                if not missing[reader]:
                    heapq.heappush(ready, ranks[reader])
    return order


def _oldest_first(needs: Lists, readers: Lists, preferred: list[int], width: int) -> list[int]:
    """Takes the readers of the oldest blocks, which frees their slots (Cuthill and McKee).
    Blocks that read nothing only fill what is left of a step."""
    count, ranks = len(needs), _ranks(preferred)
    missing, oldest = list(map(len, needs)), [count] * count
    ready = [count * count + rank for rank, block in enumerate(preferred) if not missing[block]]
    order: list[int] = []
    while ready:
        step = [preferred[heapq.heappop(ready) % count] for _ in range(min(width, len(ready)))]
        for position, block in enumerate(step, len(order)):
            for reader in readers[block]:
                missing[reader] -= 1
                if oldest[reader] == count:
                    oldest[reader] = position
                if not missing[reader]:
                    heapq.heappush(ready, oldest[reader] * count + ranks[reader])
        order += step
    return order


def _ranks(order: list[int]) -> list[int]:
    ranks = [0] * len(order)
    for rank, block in enumerate(order):
        ranks[block] = rank
    return ranks
