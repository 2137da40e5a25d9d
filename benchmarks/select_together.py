"""The table of algorithms.py for selects of rows and of tuples, by a mask that keeps half."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from peers import Peer, has_cuda_peers, on_cupy, on_torch

import clcoop
from clcoop.measure.contest import Contender, Items, returning

# The shape of each member's row, in float32.
CASES: dict[str, list[tuple[int, ...]]] = {
    "Rows of 3": [(3,)],
    "Rows of 32": [(32,)],
    "4 arrays": [()] * 4,
    "Rows of 4, rows of 3, 1 array": [(4,), (3,), ()],
}


def rows_of_table(queue: cl.CommandQueue, power: int) -> Iterator[tuple[str, list[Contender]]]:
    """Each case has about 2^power numbers in all, as the selects of one array have."""
    random = np.random.default_rng(0)
    for label, rows in CASES.items():
        count = max(1, 2**power // sum(int(np.prod(row)) for row in rows))
        arrays = [random.random((count, *row), np.float32) for row in rows]
        yield label, _contenders(queue, random.random(count, np.float32) < 0.5, arrays)


def _contenders(queue: cl.CommandQueue, mask: Items, arrays: list[Items]) -> list[Contender]:
    expected = [each[mask] for each in arrays]
    keep, *members = (cla.to_device(queue, each) for each in (mask, *arrays))
    x = tuple(members)

    def is_answer(results: Any) -> bool:
        return all(map(np.array_equal, (each.get() for each in results), expected))

    def has_its_sums(results: Any) -> bool:
        sums = [each.get().sum(dtype=float) for each in results]
        return np.allclose(sums, [each.sum(dtype=float) for each in expected], rtol=1e-9)

    together = functools.partial(clcoop.select, x, keep, axis=0)
    ways: dict[str, tuple[Callable[[], Any], Callable[[Any], bool]]] = {
        "Together": (together, is_answer),
        "Unordered": (lambda: together(ordered=False), has_its_sums),
        "Indices and take": (
            lambda: clcoop.take(x, clcoop.select(keep, keep, indices=True), axis=0),
            is_answer,
        ),
    }

    def compress(mask: Any, *given: Any) -> Any:
        """The indices are found once. It gives the last result, which is checked."""
        (places,) = mask.nonzero()
        return [each[places] for each in given][-1]

    def on_tensors(torch: Any, mask: Any, *given: Any) -> Any:
        places = mask.nonzero()[:, 0]
        return [torch.index_select(each, 0, places) for each in given][-1]

    def contender(peer: Peer) -> Contender:
        return Contender(
            peer.name, peer.run, lambda: np.array_equal(peer.fetch(peer.run()), expected[-1])
        )

    peers = [Peer("np.compress", lambda: [np.compress(mask, each, 0) for each in arrays][-1])]
    if has_cuda_peers(queue.device):
        peers = [on_cupy("CuPy", compress, mask, *arrays), on_torch(on_tensors, mask, *arrays)]
    return [*(returning(name, queue, *way) for name, way in ways.items()), *map(contender, peers)]
