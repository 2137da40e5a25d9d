"""Checks the sizes of a launch."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple, SupportsIndex

import pyopencl as cl

Size = SupportsIndex | Iterable[SupportsIndex]
_USUAL_GROUP = 256  # for a launch over a list


class NDRange(NamedTuple):
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    work_items: int
    groups: int  # if the runtime chooses the local size, the fewest that it can make


class SizeLimits:
    """What one kernel can be launched with on one device."""

    def __init__(self, kernel: cl.Kernel, device: cl.Device) -> None:
        info = cl.kernel_work_group_info
        self.device = device
        self._name = kernel.function_name
        self._most_work_items = 2**device.address_bits - 1
        self._most_in_dimension = device.max_work_item_sizes
        self._required = tuple(kernel.get_work_group_info(info.COMPILE_WORK_GROUP_SIZE, device))
        self._most_in_group = device.max_work_group_size
        # NVIDIA reports 256 for kernels that run with more, so only the driver may refuse that.
        self.sure_group_size = kernel.get_work_group_info(info.WORK_GROUP_SIZE, device)

    def check(self, global_size: Size, local_size: Size | None) -> NDRange:
        whole = _dimensions("global_size", global_size)
        work_items = math.prod(whole)
        if min(whole) < 0 or work_items > self._most_work_items:
            raise ValueError(
                f"global_size {whole} must be from 0 to {self._most_work_items} in all"
            )
        if local_size is None and not any(self._required):
            return NDRange(whole, None, work_items, max(1, work_items // self.sure_group_size))
        group = (
            self._required[: len(whole)]
            if local_size is None
            else _dimensions("local_size", local_size)
        )
        self._check_group(whole, group)
        return NDRange(whole, group, work_items, work_items // math.prod(group))

    def offset(self, ndrange: NDRange, global_offset: Size) -> tuple[int, ...]:
        starts, whole = _dimensions("global_offset", global_offset), ndrange.global_size
        if len(starts) != len(whole):
            raise ValueError(f"global_offset {starts} and global_size {whole} differ in dimensions")
        if min(starts) < 0 or max(map(operator.add, starts, whole)) > self._most_work_items:
            raise ValueError(
                f"global_offset {starts} must keep each id from 0 to {self._most_work_items - 1}"
            )
        return starts

    def grid(self, local_size: Size | None, usual: int, groups: Callable[[int], int]) -> NDRange:
        """A row of groups: as many as `groups` gives for their size, which is `usual` if free."""
        if local_size is None:
            local_size = self._required if any(self._required) else min(usual, self.sure_group_size)
        group = _dimensions("local_size", local_size)
        self._check_group(group, group)
        return self.check((groups(math.prod(group)) * group[0], *group[1:]), group)

    def cover(self, items: int, local_size: Size | None) -> NDRange:
        """A work-item or more for each. There is one group at least, to pass a failure on."""
        if local_size is not None and len(_dimensions("local_size", local_size)) > 1:
            raise ValueError(f"a launch over a List has one dimension, not local_size {local_size}")
        return self.grid(local_size, _USUAL_GROUP, lambda group: -(-items // group) or 1)

    def _check_group(self, whole: tuple[int, ...], group: tuple[int, ...]) -> None:
        if len(group) != len(whole):
            raise ValueError(f"local_size {group} and global_size {whole} differ in dimensions")
        if any(self._required) and (*group, 1, 1)[:3] != self._required:
            raise ValueError(
                f"kernel '{self._name}' requires local_size {self._required}, not {group}"
            )
        too_long = any(map(operator.gt, group, self._most_in_dimension))
        if min(group) < 1 or too_long or math.prod(group) > self._most_in_group:
            raise ValueError(
                f"local_size {group} does not suit this device: a group has 1 to"
                f" {self._most_in_group} work-items, within {tuple(self._most_in_dimension)}"
            )
        if any(map(operator.mod, whole, group)):
            raise ValueError(
                f"global_size {whole} is not a multiple of local_size {group}: round it up and"
                " test the index in the kernel"
            )


def _dimensions(name: str, size: Size) -> tuple[int, ...]:
    try:
        lengths = tuple(map(operator.index, size if isinstance(size, Iterable) else [size]))
    except TypeError:
        raise TypeError(f"{name} must be an integer or a tuple of them, not {size!r}") from None
    if not 1 <= len(lengths) <= 3:
        raise ValueError(f"{name} must have 1 to 3 dimensions, not {len(lengths)}")
    return lengths
