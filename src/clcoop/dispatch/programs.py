"""Joins generated code, settings and .cl files into an algorithm's kernels. See job.cl."""

import functools
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyopencl as cl

from clcoop.errors import BuildError
from clcoop.runtime.build.compiler import Recipe
from clcoop.runtime.device.target import Target
from clcoop.runtime.dtypes import WORDS
from clcoop.runtime.launch.own_kernels import Built, built
from clcoop.runtime.launch.prepared import BareKernel
from clcoop.runtime.memory.strides import WORD_BYTES, Form
from clcoop.tuning.policies import TilePolicy

_LINE = re.compile(r"^line (\d+): ")
_FEWEST_SPANS = 256  # or a small GPU would add up floats in runs so long that they lose digits
HEADER_BYTES = 128  # as in tiled.cl

# Fusing a multiply with an add in one place and not in another would make one expression give
# two results.
PROLOGUE = """#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wpsabi"
#pragma clang diagnostic ignored "-Wpass-failed"
"""


@dataclass(frozen=True)
class Tiling:
    """How items are shared out. A group of one work-item means the CPU shape."""

    group_size: int
    rows: int
    chunk_items: int

    @property
    def tile_items(self) -> int:
        return self.group_size * self.rows * self.chunk_items

    @property
    def shape(self) -> str:
        return "cpu" if self.group_size == 1 else "gpu"


def serial_tiling(policy: TilePolicy, item_bytes: int) -> Tiling:
    return Tiling(1, max(policy.serial_bytes // item_bytes, policy.fewest_serial_items), 1)


def group_size_for(policy: TilePolicy, target: Target) -> int:
    return min(policy.group_size, 1 << target.device.max_work_group_size.bit_length() - 1)


def group_tiling(policy: TilePolicy, target: Target, item_bytes: int, held_bytes: int) -> Tiling:
    """For items that take `held_bytes` each while they are in a tile."""
    chunk_items = WORD_BYTES // item_bytes if item_bytes in WORDS else 1
    items = min(policy.most_items, policy.held_bytes // held_bytes)
    chunk_items = min(chunk_items, 1 << max(items, 1).bit_length() - 1)
    return Tiling(group_size_for(policy, target), max(1, items // chunk_items), chunk_items)


def view_settings(role: str, form: Form, item_bytes: int, tiling: Tiling) -> dict[str, object]:
    """The settings for the view that is x, out or mask."""
    word = WORDS.get(item_bytes * tiling.chunk_items)
    is_chunked = tiling.shape == "gpu" and form.is_word_aligned and word is not None
    return {
        f"{role.upper()}_RANK": form.rank,
        f"{role.upper()}_IS_CHUNKED": is_chunked,
        f"{role}_word": word if is_chunked else "uchar",
    }


def shape_files(algorithm: str, tiling: Tiling) -> list[str]:
    return (
        [f"{algorithm}_cpu.cl"] if tiling.shape == "cpu" else ["chunks.cl", f"{algorithm}_gpu.cl"]
    )


def ordering_files(target: Target, may_look_back: bool = True) -> list[str]:
    if may_look_back and target.path.has_atomic64 and target.path.has_fence:
        return ["records.cl", "look_back.cl", "one_pass.cl"]
    return ["spans.cl", "span_totals.cl", "two_passes.cl"]


@dataclass(frozen=True)
class Tiled:
    """An algorithm's kernels."""

    kernels: Mapping[str, BareKernel]
    group_size: int
    tile_items: int
    most_spans: int
    value_bytes: int  # at least the size of an op_value
    part_words: int  # as in records.cl

    def tiles(self, size: int) -> int:
        return -(-size // self.tile_items) or 1

    def spans(self, size: int) -> int:
        """As many as spans.cl may make of `size` items or fewer."""
        tiles = -(-size // self.tile_items)
        return self.most_spans if tiles > self.most_spans else tiles or 1

    def record_bytes(self, tiles: int) -> int:
        return HEADER_BYTES + 16 * self.part_words * tiles


@dataclass(frozen=True)
class Blueprint:
    generated: str
    settings: Mapping[str, object]
    files: Sequence[str]
    item_bytes: int  # of x
    users_code: str = ""  # how to name it in an error


def build_tiled(
    target: Target,
    blueprint: Blueprint,
    policy: TilePolicy,
    tiling: Tiling,
    value_bytes: int,
    part_words: int,
) -> Tiled:
    most_spans = policy.spans or max(
        policy.spans_per_unit * target.device.max_compute_units, _FEWEST_SPANS
    )
    is_exact = blueprint.settings["OP_IS_EXACT"]
    window_words = policy.window_words if is_exact else policy.ordered_window_words
    settings = {
        "GROUP_SIZE": tiling.group_size,
        "TILE_ROWS": tiling.rows,
        "CHUNK_ITEMS": tiling.chunk_items,
        "TILE_ITEMS": tiling.tile_items,
        "MOST_SPANS": most_spans,
        "WINDOW_ROWS": max(1, window_words // part_words),
        "PREFETCH_TILES": policy.prefetch_bytes // (tiling.tile_items * blueprint.item_bytes),
        "PART_WORDS": part_words,
        "REDUCES_IN_ONE_LAUNCH": False,
        "PATIENCE": policy.patience,
        **blueprint.settings,
    }
    macros = as_macros(settings)
    files = "".join(map(kernel_file, ["tiled.cl", *blueprint.files]))
    generated = f"{PROLOGUE}{blueprint.generated}\n"
    kernels = compile_generated(target, generated, macros + files, blueprint.users_code)
    sizes = (tiling.group_size, tiling.tile_items, most_spans, value_bytes, part_words)
    return Tiled(kernels, *sizes)


def as_macros(settings: Mapping[str, object]) -> str:
    return "".join(
        f"#undef {name}\n#define {name} {int(value) if isinstance(value, bool) else value}\n"
        for name, value in settings.items()
    )


@functools.cache
def kernel_file(name: str) -> str:
    found = (each for each in Path(__file__).parents[1].rglob(name) if "trials" not in each.parts)
    return next(found).read_text(encoding="utf-8")


def compile_source(target: Target, source: str, is_solo: bool = False) -> Built:
    path = target.path
    if target.device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        path = replace(path, options=(*path.options, "-cl-fp32-correctly-rounded-divide-sqrt"))
    return built(Recipe(target.context, target.device, path, source, {}, is_solo))


def compile_generated(
    target: Target, generated: str, fixed: str, users_code: str, is_solo: bool = False
) -> Mapping[str, BareKernel]:
    """Messages lose their line numbers, which are those of a source that the user never saw."""
    try:
        kernels, complaints = compile_source(target, generated + fixed, is_solo)
    except BuildError as error:
        if not users_code:
            raise
        message = re.sub(
            r"'(const )?coop__(stored|value)\d+'", "the struct", _LINE.sub("", str(error))
        )
        if users_code.startswith("keep") and "undeclared identifier" in message:
            message += "\nThe item is x and its index i. Give other names their values in args=."
        raise BuildError(f"{users_code}: {message}", None, error.log) from None
    for complaint in complaints:
        line = _LINE.match(complaint)
        if users_code and line and int(line[1]) <= generated.count("\n"):
            message = f"{users_code}: {complaint[line.end() :]}"
            warnings.warn(message, cl.CompilerWarning, stacklevel=2)
    return kernels
