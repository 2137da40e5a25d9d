"""Small blocks of zeros, for the states of new lists and arrays.

A fill costs more than a small call's own launch, so one launch zeroes the blocks of many calls.
"""

from pathlib import Path
from typing import Any

from clcoop.dispatch.programs import build_entry
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK, keep_until
from clcoop.runtime.launch.prepared import PreparedLaunch, Slot, enqueue_in_turn
from clcoop.runtime.memory.pools import Pool

_BLOCKS = 12  # as in zeroed.cl


class ZeroedStates:
    def __init__(self, pool: Pool, target: Target) -> None:
        self._pool, self._target = pool, target

    def take(self, nbytes: int) -> list[Any]:
        """A block of the pool's, and then any event that its first use must wait for. That use is
        on the pool's queue. `nbytes` is a multiple of 8."""
        pool = self._pool
        if not pool.in_order:
            events: commands.Events = []
            commands.zero(pool.queue, events, block := pool.take(nbytes), 0, nbytes)
            keep_until(events, block)
            return [block, *events]
        with ENQUEUE_LOCK:
            if not (blocks := pool.zeroed.get(nbytes)):
                blocks, words = [pool.take(nbytes) for _ in range(_BLOCKS)], nbytes // 8
                launch = _zero_states(self._target), (words,), None
                enqueue_in_turn(pool.queue, True, [launch], blocks, [], [])
                pool.zeroed[nbytes] = blocks
            return [blocks.pop()]


@cached
def _zero_states(target: Target) -> PreparedLaunch:
    kernel = build_entry(target, Path(__file__).with_suffix(".cl"), {})["zero_states"]
    return PreparedLaunch(kernel, list(map(Slot, range(_BLOCKS))))
