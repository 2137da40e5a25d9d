"""Short tests of each primitive against NumPy, for ``clcoop check`` and ``clcoop tune``."""

from collections.abc import Callable

import pyopencl as cl

from clcoop.selftest.trials import algorithms, headers

Trial = Callable[[cl.CommandQueue], None]

_IN_TURN = (
    *(headers.group, headers.lists, headers.sparse),
    *(algorithms.select, algorithms.scan, algorithms.reduce),
    *(algorithms.axis, algorithms.segments, algorithms.bins),
    *(algorithms.sort, algorithms.top_k, algorithms.unique),
    *(headers.grid, headers.worklist, algorithms.loop, headers.arena, headers.heap, headers.ragged),
    headers.tables,
    *(algorithms.fuse, algorithms.fused_total, headers.tile, headers.ring, algorithms.stencil),
)
_RENAMED = {"lists": "list", "tables": "hash", "fused_total": "fused-total", "top_k": "top-k"}
TRIALS: dict[str, Trial] = {_RENAMED.get(each.__name__, each.__name__): each for each in _IN_TURN}
