"""What the four kinds of kernel have in common, on the host."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from clcoop.runtime.device.paths import Target
from clcoop.runtime.launch.prepared import BareKernel
from clcoop.stencils.planning.scheme import Scheme
from clcoop.tuning.policies import StencilPolicy

Sizes = tuple[int, ...]  # of planes, rows and columns


class Trim(NamedTuple):
    """Planes that nobody will read, at both ends of each `period`. A kernel may leave them out."""

    period: int
    low: int = 0
    high: int = 0


class Problem(NamedTuple):
    """All that the choice of a tiling depends on."""

    target: Target
    policy: StencilPolicy
    scheme: Scheme
    size: Sizes
    starts_on_words: bool  # each dense array does
    points: int
    trim: Trim | None = None
    may_pad: bool = False  # the caller can copy the fields to rows that are padded to whole words
    is_padded: bool = False  # and has

    @property
    def is_aligned(self) -> bool:
        """Whether each row of the fields starts on a word."""
        has_whole_words = self.size[2] % self.scheme.word_items == 0
        return self.is_padded or (self.starts_on_words and has_whole_words)

    @property
    def pitch_items(self) -> int:
        """The fields' rows lie a multiple of this apart."""
        return self.scheme.word_items if self.is_padded else 1

    @property
    def cells(self) -> int:
        return math.prod(self.size)

    def tiles(self, tile: Sizes) -> Sizes:
        return tuple(-(-side // each) for side, each in zip(self.size, tile, strict=True))


class PassLaunch(NamedTuple):
    kernel: BareKernel
    groups: int
    group_size: int
    own_args: Sequence[Any] = ()


@dataclass(frozen=True, eq=False)
class Pass:
    """The launches that take all fields some steps on. It hashes quickly, by identity."""

    problem: Problem
    launches: Sequence[PassLaunch]
    tile: Sizes = (0, 0, 0)  # for the kernels that stream
    tiles: Sizes = (0, 0, 0)
    scratch_bytes: int = 0  # of the last argument, if any: a buffer that begins with a zero
    may_overwrite: bool = False  # the scheme's overwritable fields, if it takes one step


class Tiling(Hashable, Protocol):
    @property
    def depth(self) -> int: ...

    @property
    def cost(self) -> float:
        """Of a pass, estimated as the bytes that the device could move in that time."""

    def make_pass(self, problem: Problem, steps: int) -> Pass:
        """For `depth` steps or fewer."""


def best_chunk(
    planes: int, warm_up: int, across: int, at_once: int, unevenness: float
) -> tuple[int, float]:
    """The planes for each tile, and the turns until all tiles are done.

    `across` tiles cover a plane, and `at_once` run together. Shorter tiles end more evenly, and
    each pays for warming up. The last ends later than others by `unevenness` of its time.
    """
    fewest = -(-across // at_once)
    options = []
    for rounds in range(fewest, fewest * 24 + 1, -(-fewest // 2)):
        chunk = -(-planes // min(rounds * at_once // across, planes))
        tiles = -(-planes // chunk) * across
        options.append(((-(-tiles // at_once) + unevenness) * (chunk + warm_up), chunk))
    turns, chunk = min(options)
    return chunk, turns
