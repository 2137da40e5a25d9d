"""``build`` and the programs that it returns."""

import warnings
from collections.abc import Mapping

import pyopencl as cl

from clcoop.runtime.build.compiler import Recipe, compile_recipe
from clcoop.runtime.build.defines import render_defines
from clcoop.runtime.build.type_check import TypeChecker
from clcoop.runtime.device import probes
from clcoop.runtime.launch.events import check_queue
from clcoop.runtime.launch.kernel import Kernel
from clcoop.runtime.launch.prepared import kernels_of


class Program:
    """What `build` returns. Each kernel is an attribute, and nothing else is."""

    def __init__(self, recipe: Recipe) -> None:
        program, complaints = compile_recipe(recipe)
        for complaint in complaints:
            warnings.warn(complaint, cl.CompilerWarning, stacklevel=3)
        types = TypeChecker(recipe)
        for name, bare in kernels_of(program).items():
            vars(self)[name] = Kernel(bare, recipe, types)

    def __getattr__(self, name: str) -> Kernel:
        known = ", ".join(sorted(vars(self))) or "none"
        raise AttributeError(f"the program has no kernel '{name}'; it has {known}")

    def __repr__(self) -> str:
        return f"<clcoop.Program with {', '.join(sorted(vars(self))) or 'no kernels'}>"


def build(
    queue: cl.CommandQueue, source: str, *, defines: Mapping[str, object] | None = None
) -> Program:
    """Build OpenCL C for the queue's device, with clcoop's headers on their fastest working path.

    `defines` become macros: numbers as exact literals, dtypes as type names and strings as code.
    Raises BuildError at the first error, and passes warnings on as ``pyopencl.CompilerWarning``.
    """
    check_queue(queue)
    if not isinstance(source, str):
        raise TypeError(f"source must be a str of OpenCL C, not {type(source).__name__}")
    if "\0" in source:
        raise ValueError("source holds a NUL character, where the compiler would stop reading")
    return Program(Recipe(probes.target_of(queue), source, render_defines(defines)))
