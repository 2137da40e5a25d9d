"""``clcoop devices``: what was found, and which path each device takes."""

from rich.console import Console

from clcoop.runtime import paths, probes
from clcoop.runtime.devices import all_devices, default_device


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
        console.print()
    default = default_device()
    console.print(f"Default: {default.name} ({default.platform.name})")
    return 0
