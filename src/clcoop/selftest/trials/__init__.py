"""Short tests of each primitive against NumPy, for ``clcoop check`` and ``clcoop tune``."""

from collections.abc import Callable

import pyopencl as cl

from clcoop.selftest.trials import algorithms, headers

Trial = Callable[[cl.CommandQueue], None]

TRIALS: dict[str, Trial] = {
    "group": headers.group,
    "list": headers.lists,
    "sparse": headers.sparse,
    "select": algorithms.select,
    "scan": algorithms.scan,
    "reduce": algorithms.reduce,
    "grid": headers.grid,
    "worklist": headers.worklist,
    "loop": algorithms.loop,
    "arena": headers.arena,
    "heap": headers.heap,
    "ragged": headers.ragged,
    "fuse": algorithms.fuse,
    "fused-total": algorithms.fused_total,
    "tile": headers.tile,
    "ring": headers.ring,
    "stencil": algorithms.stencil,
}
