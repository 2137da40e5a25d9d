"""The one place that calls the device's compiler."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime import diagnostics, quirks
from clcoop.runtime.paths import DevicePath
from clcoop.runtime.source import splice

_NO_BARRIERS = {"barrier(fences)": "((void)0)"}


@dataclass(frozen=True)
class Recipe:
    """All that a build needs."""

    context: cl.Context
    device: cl.Device
    path: DevicePath
    source: str
    defines: Mapping[str, str]
    is_solo: bool = False  # for groups of one work-item only, which need no barriers


def compile_recipe(recipe: Recipe) -> tuple[cl.Program, list[str]]:
    """Build, and return the program with the compiler's warnings. Raises BuildError."""
    switches = dict.fromkeys(recipe.path.switches, "1")
    cures = quirks.cure(recipe.device, recipe.source)
    defines = {**switches, **cures.defines, **recipe.defines}
    if recipe.is_solo:
        defines |= _NO_BARRIERS
    source = splice(cures.source, defines, inline_all=cures.inline_all)
    source = replace(source, user_lines=tuple(map(quirks.as_written, source.user_lines)))
    wanted = ["-cl-kernel-arg-info", *recipe.path.options, *cures.options]
    options, _ = cl.Program._process_build_options(recipe.context, wanted)
    # Program.build would warn of any log, though Intel's and NVIDIA's are never empty, and would
    # use a binary cache that loses the argument information.
    program = cl._cl._Program(recipe.context, source.text)
    failure = None
    try:
        program._build(options=options, devices=[recipe.device])
    except cl.Error as error:
        failure = error
    log = str(program.get_build_info(recipe.device, cl.program_build_info.LOG))
    if failure is not None and failure.code != cl.status_code.BUILD_PROGRAM_FAILURE:
        message = f"{recipe.device.name} could not build: {failure}\n{log}"
        raise DeviceError(message.strip()) from failure
    found = diagnostics.parse(log, source)
    if failure is not None or any(entry.is_error(source) for entry in found):
        raise diagnostics.build_error(log, source)
    return cl.Program(program), [entry.render(source) for entry in found]
