"""Builds the kernel that follows each launch on a list, and shapes the list's stripes."""

import functools
import math
from ctypes import sizeof
from typing import NamedTuple

import pyopencl as cl

from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.device.probes import target_of
from clcoop.runtime.dtypes import WORDS, DType
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.ndrange import NDRange
from clcoop.runtime.powers import power_below
from clcoop.structures.storage import finish_kernel
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import LIST_POLICIES


class Striping(NamedTuple):
    """How one list takes part in launches of one size."""

    ndrange: NDRange
    setup: "ListSetup"
    shape: bytes  # a coop__list_shape
    finish_groups: tuple[int, int]


class ListSetup:
    """What all lists of one item size on one device share."""

    def __init__(self, target: Target, item_bytes: int) -> None:
        device, policy = target.device, look_up(LIST_POLICIES, target.device)
        word_bytes = math.gcd(item_bytes, max(WORDS))
        limit = device.max_mem_alloc_size // item_bytes
        self.limit = limit if target.path.has_atomic64 else min(limit, 2**32 - 1)  # of a capacity
        self.state_bytes = state_bytes(device)
        self._target = target
        self._word = WORDS[word_bytes]
        self._constants = (policy.stripes, item_bytes // word_bytes)
        self._policy = policy
        self._item_bytes = item_bytes
        self._most_groups = policy.finish_groups_per_unit * device.max_compute_units
        self.striping = functools.lru_cache(self._striping)

    def prepare(self) -> None:
        """Build the finish kernel, which a list that no user's kernel writes can do without."""
        if not hasattr(self, "finisher"):
            group = self._policy.finish_group
            self.finisher = finish_kernel(
                self._target, "list", *self._constants, group=group, word=self._word
            )

    def _striping(self, ndrange: NDRange, capacity: int) -> Striping:
        # A group pushes to one stripe, so more stripes than groups would leave room unused.
        stripes = min(self._policy.stripes, power_below(max(ndrange.groups, 1)))
        room = capacity // stripes
        shape = bytes(LAYOUT.list_shape(capacity=capacity, stripe_count=stripes, stripe_room=room))
        groups = min(self._most_groups, capacity * self._item_bytes // self._policy.finish_bytes)
        return Striping(ndrange, self, shape, (max(1, groups // stripes), stripes))


def setup_for(queue: cl.CommandQueue, dtype: DType) -> ListSetup:
    return setup_of(target_of(queue), dtype.itemsize)


setup_of = cached(ListSetup)


def state_bytes(device: cl.Device) -> int:
    stripes = look_up(LIST_POLICIES, device).stripes
    return sizeof(LAYOUT.list_state) + stripes * sizeof(LAYOUT.stripe)
