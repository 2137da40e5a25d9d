"""Builds the kernel that follows each launch on a list, and shapes the list's stripes."""

import functools
import math
import struct
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clcoop.runtime.device import probes
from clcoop.runtime.device.paths import DevicePath
from clcoop.runtime.dtypes import PACKED, WORDS
from clcoop.runtime.launch.ndrange import NDRange
from clcoop.structures.finish import finish_kernel
from clcoop.structures.list import state as list_state
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import LIST_POLICIES, ListPolicy

_TYPES = (*[None] * 4, PACKED, None, None, np.dtype(np.uint32), np.dtype(np.uint32))


class Plan(NamedTuple):
    """How one list takes part in launches of one size."""

    ndrange: NDRange
    shape: bytes  # a coop__list_shape
    finish_size: tuple[int, int]


class Finisher:
    """The finish kernel for items of one size. Use it under ENQUEUE_LOCK."""

    def __init__(
        self,
        context: cl.Context,
        device: cl.Device,
        path: DevicePath,
        policy: ListPolicy,
        item_bytes: int,
    ) -> None:
        word_bytes = math.gcd(item_bytes, max(WORDS))
        group = min(policy.finish_group, device.max_work_group_size)
        self._target = (context, device, path)
        self._settings = {"word": WORDS[word_bytes], "group": group}
        self.local_size = (group, 1)
        self.constants = (policy.stripes, item_bytes // word_bytes)
        self._policy = policy
        self._item_bytes = item_bytes
        self._most_groups = policy.finish_groups_per_unit * device.max_compute_units

    def prepare(self) -> None:
        """Build the kernel, which a list that no user's kernel writes can do without."""
        if not hasattr(self, "kernel"):
            self.kernel = finish_kernel(*self._target, "list", _TYPES, **self._settings)

    def plan(self, ndrange: NDRange, capacity: int) -> Plan:
        # A group pushes to one stripe, so more stripes than groups would leave room unused.
        stripes = min(self._policy.stripes, 1 << max(ndrange.groups, 1).bit_length() - 1)
        shape = struct.pack("=4Q", capacity, stripes, capacity // stripes, 0)
        groups = min(self._most_groups, capacity * self._item_bytes // self._policy.finish_bytes)
        return Plan(ndrange, shape, (max(1, groups // stripes) * self.local_size[0], stripes))


class Setup(NamedTuple):
    """What all lists of one item size on one device share."""

    finisher: Finisher
    limit: int  # the largest capacity
    state_bytes: int


def setup_for(queue: cl.CommandQueue, item_bytes: int) -> Setup:
    return _setup(queue.context, queue.device, item_bytes, probes.portable_is_forced())


@functools.lru_cache(maxsize=64)
def _setup(context: cl.Context, device: cl.Device, item_bytes: int, is_portable: bool) -> Setup:
    path = probes.path_of(device)
    limit = device.max_mem_alloc_size // item_bytes
    finisher = Finisher(context, device, path, look_up(LIST_POLICIES, device), item_bytes)
    return Setup(
        finisher, limit if path.has_atomic64 else min(limit, 2**32 - 1), state_bytes(device)
    )


def state_bytes(device: cl.Device) -> int:
    return list_state.FIXED_BYTES + look_up(LIST_POLICIES, device).stripes * list_state.STRIPE_BYTES
