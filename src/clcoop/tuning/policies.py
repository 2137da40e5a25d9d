"""Tuning as plain records, looked up from the most specific match to the least."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import pyopencl as cl

from clcoop.runtime import paths

Policy = TypeVar("Policy")


@dataclass(frozen=True)
class ListPolicy:
    stripes: int  # the most that one list uses: a power of two, at most 256
    finish_group: int  # the size of the groups that close up the stripes
    finish_groups_per_unit: int  # how many of them a compute unit gets at most
    finish_bytes: int  # the fewest bytes that are worth another group


LIST_POLICIES = {
    "nvidia": ListPolicy(
        stripes=64, finish_group=256, finish_groups_per_unit=64, finish_bytes=8192
    ),
    "cpu": ListPolicy(stripes=64, finish_group=1, finish_groups_per_unit=4, finish_bytes=2**18),
    "default": ListPolicy(
        stripes=64, finish_group=64, finish_groups_per_unit=32, finish_bytes=8192
    ),
}


def look_up(policies: Mapping[str, Policy], device: cl.Device) -> Policy:
    """The policy for the device's name, else its architecture, vendor or kind, else the default."""
    keys = [device.name]
    if (capability := paths.compute_capability(device)) is not None:
        keys += [f"sm_{capability}", "nvidia"]
    if paths.is_cpu(device):
        keys.append("cpu")
    return next((policies[key] for key in keys if key in policies), policies["default"])
