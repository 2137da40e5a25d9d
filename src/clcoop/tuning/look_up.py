"""Finds a device's policy, from the most specific match to the least."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import pyopencl as cl

from clcoop.runtime.device import paths, probes
from clcoop.tuning import saved
from clcoop.tuning.knobs import Settings
from clcoop.tuning.policies import Family, Policy

# By name, since vendor ids differ between the drivers for one chip.
_VENDORS = {
    "amd": r"\b(AMD|Advanced Micro Devices|Radeon)\b",
    "intel": r"\bIntel\b",
    "apple": r"\bApple\b",
    "arm": r"\b(ARM|Arm|Mali)\b",
}
_on_trial: dict[str, Settings] = {}


def look_up(family: Family[Policy], device: cl.Device) -> Policy:
    """The shipped policy, with what `clcoop tune` has found for the device."""
    policy: Any = shipped(family, device)
    settings = _on_trial.get(family.name)
    if settings is None:
        settings = saved.tuning_of(device, probes.path_of(device)).settings.get(family.name)
    tuned: Policy = dataclasses.replace(policy, **settings) if settings else policy
    return tuned


def shipped(family: Family[Policy], device: cl.Device) -> Policy:
    """The policy for the device's architecture, else its vendor or kind, else the default."""
    return next(family[key] for key in keys_of(device) if key in family)


def keys_of(device: cl.Device) -> list[str]:
    if (capability := paths.compute_capability(device)) is not None:
        return [f"sm_{capability}", "nvidia", "default"]
    if paths.is_cpu(device):
        return [*["amd_cpu"] * (vendor_of(device) == "amd"), "cpu", "default"]
    vendor = vendor_of(device)
    return [*filter(None, [vendor]), *["mobile"] * (vendor in ("apple", "arm")), "default"]


def vendor_of(device: cl.Device) -> str | None:
    label = f"{device.vendor} {device.name}"
    return next((vendor for vendor, names in _VENDORS.items() if re.search(names, label)), None)


@contextlib.contextmanager
def on_trial(name: str, settings: Settings) -> Iterator[None]:
    """Use other settings for a family. Builds are kept for each context, so take a new one."""
    _on_trial[name] = settings
    try:
        yield
    finally:
        del _on_trial[name]
