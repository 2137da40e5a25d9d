"""``build`` and the programs that it returns."""

import re
import warnings
from collections.abc import Iterable, Mapping

import pyopencl as cl

from clcoop.errors import BuildError
from clcoop.runtime.build.compiler import Recipe, compile_recipe
from clcoop.runtime.build.defines import render_defines
from clcoop.runtime.build.includes import gather
from clcoop.runtime.build.options import Folder, folder_options, read_options
from clcoop.runtime.build.source import get_include
from clcoop.runtime.build.type_check import TypeChecker
from clcoop.runtime.device import probes
from clcoop.runtime.launch.events import check_queue
from clcoop.runtime.launch.kernel import Kernel
from clcoop.runtime.launch.prepared import kernels_of
from clcoop.runtime.launch.sub_groups import for_any_launch


class Program:
    """A compiled OpenCL program, as `build` returns it.

    Each kernel is an attribute with the name that it has in the source, and is a `Kernel`. Any
    other name raises an `AttributeError` that lists the kernels.

    Example:
        >>> program = clcoop.build(queue, "kernel void add(global int *x, int n) { *x += n; }")
        >>> program.add.function_name
        'add'
    """

    def __init__(self, recipe: Recipe, on_warnings: str = "") -> None:
        program, complaints = compile_recipe(recipe)
        if complaints and on_warnings == "-Werror":
            line = re.match(r"line (\d+)", complaints[0])
            raise BuildError(complaints[0], int(line[1]) if line else None, "\n".join(complaints))
        for complaint in () if on_warnings else complaints:
            warnings.warn(complaint, cl.CompilerWarning, stacklevel=3)
        types = TypeChecker(recipe)
        for name, (bare, own) in for_any_launch(recipe, kernels_of(program)).items():
            vars(self)[name] = Kernel(bare, own, types)

    def all_kernels(self) -> list[Kernel]:
        """List the program's kernels.

        Returns:
            A list of the same `Kernel` objects that the program's attributes give.

        Example:
            >>> program = clcoop.build(queue, "kernel void add(global int *x, int n) { *x += n; }")
            >>> [kernel.function_name for kernel in program.all_kernels()]
            ['add']
        """
        return list(vars(self).values())

    def __getattr__(self, name: str) -> Kernel:
        known = ", ".join(sorted(vars(self))) or "none"
        raise AttributeError(f"the program has no kernel '{name}'; it has {known}")

    def __repr__(self) -> str:
        return f"<clcoop.Program with {', '.join(sorted(vars(self))) or 'no kernels'}>"


def build(
    queue: cl.CommandQueue,
    source: str,
    *,
    defines: Mapping[str, object] | None = None,
    options: str | Iterable[Folder] = (),
    include_dirs: Folder | Iterable[Folder] = (),
) -> Program:
    """Compile OpenCL C for the queue's device, with clcoop's headers available to it.

    Each `#include <clcoop/...>` is spliced into the source, on the device's fastest working path.
    The compiler's warnings arrive as `pyopencl.CompilerWarning`, with your own line numbers.

    Args:
        queue: A queue on the device to build for.
        source: The OpenCL C source.
        defines: Macros to define, by name. An `int`, a `bool` or a NumPy integer becomes an exact
            literal that `#if` can read. A `float` becomes an exact `double` literal, and an
            `np.float32` a `float` literal. A dtype that OpenCL C has becomes the name of that
            type. A `str` is one line of code, and is used as it stands.
        options: The compiler's options, as a list or one string, as in PyOpenCL. Those in the
            environment variable `PYOPENCL_BUILD_OPTIONS` are added.
        include_dirs: The folder or folders of your own headers, which are read at each call.

    Returns:
        A `Program`, whose attributes are its kernels.

    Raises:
        BuildError: The source does not compile, or has a warning under `-Werror`.
        TypeError: An argument, or a value in `defines`, has the wrong type.
        ValueError: The compiler refuses an option, a name or a value in `defines` is not valid,
            or a folder of `include_dirs` does not exist.
        DeviceError: The device does not work, or its driver failed.

    Example:
        >>> source = "kernel void fill(global T *x) { x[get_global_id(0)] = VALUE; }"
        >>> program = clcoop.build(queue, source, defines={"T": np.int32, "VALUE": 7})
        >>> x = cla.empty(queue, 3, np.int32)
        >>> event = program.fill(queue, x.shape, None, x)
        >>> x.get().tolist()
        [7, 7, 7]
    """
    check_queue(queue)
    if not isinstance(source, str):
        raise TypeError(f"source must be a str of OpenCL C, not {type(source).__name__}")
    if "\0" in source:
        raise ValueError("source holds a NUL character, where the compiler would stop reading")
    rendered, chosen = render_defines(defines), read_options(options, include_dirs)
    text, places, is_whole = gather(source, chosen.folders)
    search = () if is_whole else folder_options([*chosen.folders, get_include()])
    target = probes.target_under(queue, chosen.standard)
    recipe = Recipe(target, text, rendered, chosen.passed_on + search, places=places)
    return Program(recipe, chosen.on_warnings)


def own_program(queue: cl.CommandQueue, source: str, **defines: object) -> Program:
    """The same for clcoop's own source, which no option of a user's reaches."""
    return Program(Recipe(probes.target_of(queue), source, render_defines(defines)))
