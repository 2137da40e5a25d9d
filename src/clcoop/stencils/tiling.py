"""What the three kinds of kernel have in common, on the host."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import pyopencl as cl

from clcoop.algorithms.workspace import Target
from clcoop.stencils.program import Built
from clcoop.stencils.scheme import Scheme
from clcoop.tuning.policies import StencilPolicy

Sizes = tuple[int, ...]  # of planes, rows and columns


class Problem(NamedTuple):
    """All that the choice of a tiling depends on."""

    target: Target
    policy: StencilPolicy
    scheme: Scheme
    size: Sizes
    is_aligned: bool  # each row of each dense array starts on a word
    points: int

    @property
    def cells(self) -> int:
        return math.prod(self.size)

    def tiles(self, tile: Sizes) -> Sizes:
        return tuple(-(-side // each) for side, each in zip(self.size, tile, strict=True))


class Launch(NamedTuple):
    kernel: cl.Kernel
    groups: int
    group_size: int
    own_args: Sequence[Any] = ()


class Pass(NamedTuple):
    """The launches that take all fields some steps on."""

    built: Built
    tile: Sizes
    launches: Sequence[Launch]


class Tiling(Protocol):
    @property
    def depth(self) -> int: ...

    @property
    def cost(self) -> float:
        """Of a pass, estimated as the bytes that the device could move in that time."""

    def make_pass(self, problem: Problem, steps: int) -> Pass:
        """For `depth` steps or fewer."""


def best_chunk(planes: int, warm_up: int, columns_of_tiles: int, at_once: int) -> tuple[int, int]:
    """The planes for each tile, and the turns until all are done, if `at_once` tiles run together.

    More tiles fill the device better, and each pays for warming up.
    """
    options = []
    for rounds in range(-(-columns_of_tiles // at_once), -(-columns_of_tiles // at_once) * 8 + 1):
        chunk = -(-planes // min(rounds * at_once // columns_of_tiles, planes))
        tiles = -(-planes // chunk) * columns_of_tiles
        options.append((-(-tiles // at_once) * (chunk + warm_up), chunk))
        if len(options) == 32:
            break
    turns, chunk = min(options)
    return chunk, turns
