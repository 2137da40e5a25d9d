"""``clcoop devices``: what was found, and which path each device takes."""

from rich.console import Console

from clcoop.runtime import paths, probes
from clcoop.runtime.devices import all_devices, default_device
from clcoop.structures.grid_probe import profile_of
from clcoop.structures.grid_storage import NEVER, Profile


def _describe(profile: Profile) -> str:
    if profile.obstacle:
        return f"one group, since {profile.obstacle}"
    barrier = "a counter"
    if profile.flags_from != NEVER:
        barrier = f"flags from {profile.flags_from} groups up, and else a counter"
    return f"{profile.groups} groups at once; syncs use {barrier}"


def devices(console: Console) -> int:
    for device, choice in all_devices().items():
        with console.status("Trying a device"):
            verdict = probes.examine(device)
        kind = "CPU" if paths.is_cpu(device) else "GPU"
        forced = ", forced by CLCOOP_PORTABLE" if probes.portable_is_forced() else ""
        console.print(f"{device.name} (PYOPENCL_CTX={choice})", style="bold")
        console.print(f"  runtime  {device.platform.name}, driver {device.driver_version}")
        console.print(
            f"  device   {kind}, {device.max_compute_units} compute units,"
            f" {device.global_mem_size / 2**30:.1f} GiB"
        )
        console.print(f"  path     {verdict.path or 'none: it does not work'}{forced}")
        for failure in verdict.failures:
            console.print(f"           {failure}")
        if verdict.path is not None:
            with console.status("Trying its grids"):
                console.print(f"  grid     {_describe(profile_of(device))}")
        console.print()
    default = default_device()
    console.print(f"Default: {default.name} ({default.platform.name})")
    return 0
