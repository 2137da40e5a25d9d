"""Times the sorts and their relatives beside their peers. Figures are milliseconds.

The peers are CUB, CuPy and PyTorch where those can run, and otherwise NumPy. All contenders must
give the same items.
"""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
from peers import Peer, has_cuda_peers, on_cupy, on_torch
from sort_peers import cub_sort

import clcoop
from clcoop.measure.contest import Contender, Items, returning


class Jobs:
    """Each public method gives the rows of a table: a label, and the contenders."""

    def __init__(self, queue: cl.CommandQueue, power: int) -> None:
        self._queue, self._power, self._size = queue, power, 2**power
        self._has_cuda = has_cuda_peers(queue.device)
        self._random = np.random.default_rng(0)
        self._bits = self._random.integers(0, 2**32, self._size, np.uint32)

    @functools.cached_property
    def _floats(self) -> Items:
        return np.asarray(self._random.standard_normal(self._size, np.float32))

    def _few_distinct(self) -> Items:
        return np.asarray(self._bits % 16 * 0x9E3779B1)

    def _low_entropy(self) -> Items:
        bits = self._bits
        return np.asarray(bits & np.roll(bits, 1) & np.roll(bits, 2) & np.roll(bits, 3))

    def _race(self, call: Callable[..., Any], arrays: list[Items], *peers: Peer) -> list[Contender]:
        answer = peers[0].fetch(peers[0].run()).ravel()

        def agrees(items: Items) -> bool:
            return np.array_equal(items.ravel(), answer)

        def contender(peer: Peer) -> Contender:
            """clcoop's result vouches for the first peer's."""
            return Contender(
                peer.name, peer.run, lambda: peer is peers[0] or agrees(peer.fetch(peer.run()))
            )

        run = functools.partial(call, *(cla.to_device(self._queue, each) for each in arrays))
        own = returning("clcoop", self._queue, run, lambda result: agrees(result.get()))
        return [own, *map(contender, peers)]

    def _sort(self, x: Items) -> list[Contender]:
        numpy = Peer("NumPy", lambda: np.sort(x))
        peer = cub_sort(self._queue.device, x) if self._has_cuda else numpy
        return self._race(clcoop.sort, [x], peer)

    def keys(self) -> Iterator[tuple[str, list[Contender]]]:
        bits, rising = self._bits, np.arange(self._size, dtype=np.uint32) * 13
        kinds: dict[str, Callable[[], Items]] = {
            "uint32": lambda: bits,
            "float32, normal": lambda: self._floats,
            "uint64": lambda: self._random.integers(0, 2**64, self._size, np.uint64),
            "Sorted": lambda: rising,
            "Reversed": lambda: rising[::-1].copy(),
            "Equal": lambda: np.full_like(bits, 7),
            "16 distinct": self._few_distinct,
            "The AND of four": self._low_entropy,
            "Below 2^16": lambda: bits >> 16,
        }
        for label, keys in kinds.items():
            yield label, self._sort(keys())

    def sizes(self) -> Iterator[tuple[str, list[Contender]]]:
        for power in (10, 12, 14, 15, 16, 18, 20, 21, 22, 24):
            if power < self._power:
                yield f"2^{power} uint32", self._sort(self._bits[: 2**power])

    def segments(self) -> Iterator[tuple[str, list[Contender]]]:
        size = self._size
        lengths = np.minimum(8 * self._random.pareto(1, size // 16) + 1, 2**22).astype(int)
        for length in (8, 32, 256, 2100, 4096, 8200, 2**14, 2**14 + 1, 2**20):
            if length <= size:
                x = self._bits[: size // length * length]
                offsets = np.arange(0, x.size + 1, length, dtype=np.int32)
                yield f"{length:,} each", self._segmented(x, offsets, length)
        offsets = np.arange(0, size + 1, 4096, dtype=np.int32)
        crowded: dict[str, Callable[[], Items]] = {
            "16 distinct": self._few_distinct,
            "the AND of four": self._low_entropy,
            "log-normal float32": lambda: np.exp(3 * self._floats),
        }
        for label, keys in crowded.items():
            yield f"4,096 each, {label}", self._segmented(keys(), offsets, 4096)
        ends = lengths.cumsum()
        offsets = np.concatenate([[0], ends[ends < size], [size]]).astype(np.int32)
        yield "Power law", self._segmented(self._bits, offsets, None)

    def _segmented(self, x: Items, offsets: Items, length: int | None) -> list[Contender]:
        if self._has_cuda:  # its radix sort takes seconds for many short segments
            kinds = (False, True) if x.size // len(offsets) >= 64 else (False,)
            peers = [cub_sort(self._queue.device, x, None, offsets, each) for each in kinds]
        elif length:
            peers = [Peer("NumPy", lambda: np.sort(x.reshape(-1, length)))]
        else:
            parts = np.split(x, offsets[1:-1])
            peers = [Peer("NumPy", lambda: np.concatenate([*map(np.sort, parts)]))]
        found = self._race(lambda x, ends: clcoop.sort(x, segments=ends), [x, offsets], *peers)
        if length:
            rows = self._race(clcoop.sort, [x.reshape(-1, length)], peers[0])[0]
            found.insert(1, Contender("clcoop, as rows", rows.run, rows.is_right))
        return found

    def _other(
        self, call: Any, numpy: Any, cuda: Callable[..., Peer], *arrays: Items
    ) -> list[Contender]:
        peer = cuda(*arrays) if self._has_cuda else Peer("NumPy", lambda: numpy(*arrays))
        return self._race(call, [*arrays], peer)

    def others(self) -> Iterator[tuple[str, list[Contender]]]:
        bits, floats, size = self._bits, self._floats, self._size
        stable = functools.partial(np.argsort, kind="stable")

        def torch(call: Callable[..., Any]) -> Callable[..., Peer]:
            return functools.partial(on_torch, call)

        yield (
            "32-bit pairs",
            self._other(
                lambda x, y: clcoop.sort_by_key(x, y)[1],
                lambda x, y: y[stable(x)],
                functools.partial(cub_sort, self._queue.device),
                *(bits, floats.view(np.uint32)),
            ),
        )
        cupy = functools.partial(on_cupy, "CuPy", lambda x: x.argsort())
        yield "argsort", self._other(clcoop.argsort, stable, cupy, bits)
        for k in (1, 1024):
            yield (
                f"Top {k:,}",
                self._other(
                    lambda x, k=k: clcoop.top_k(x, k)[0],
                    lambda x, k=k: np.sort(np.partition(x, -k)[-k:])[::-1],
                    torch(lambda module, x, k=k: x.topk(k).values),
                    floats,
                ),
            )
        yield (
            "Median",
            self._other(  # of an odd number, since PyTorch's takes no mean of two
                lambda x: clcoop.quantile(x, 0.5),
                np.median,
                torch(lambda _, x: x.median()),
                floats[1:],
            ),
        )
        for label, x in (("most distinct", bits), ("2^20 distinct", bits >> 12)):
            yield (
                f"unique with the inverse, {label}",
                self._other(
                    lambda x: clcoop.unique(x, return_inverse=True)[1],
                    lambda x: np.unique(x, return_inverse=True)[1],
                    torch(lambda _, x: x.unique(return_inverse=True)[1]),
                    x.view(np.int32),
                ),
            )
        yield (
            f"2^{self._power - 2} searches in 2^{self._power - 4}",
            self._other(
                clcoop.searchsorted,
                np.searchsorted,
                torch(lambda module, x, values: module.searchsorted(x, values)),
                *(np.sort(floats[: size // 16]), floats[-size // 4 :]),
            ),
        )
        order = clcoop.argsort(bits, queue=self._queue).get()
        take = torch(lambda _, x, order: x[order])
        yield "take by a permutation", self._other(clcoop.take, np.take, take, floats, order)


def print_first_call(queue: cl.CommandQueue, size: int) -> None:
    x = cla.to_device(queue, np.arange(size, dtype=np.uint32))
    start = time.perf_counter()
    clcoop.sort(x, out=x).finish()
    seconds, share = time.perf_counter() - start, report.held_bytes(queue) / x.nbytes
    print(f"The first sort takes {seconds:.2f} s. Its scratch is {share:.3f} times its items.")


def main() -> None:
    tables = ("keys", "sizes", "segments", "others")
    options = report.table_parser(__doc__, tables).parse_args()

    queue = clcoop.default_queue()
    report.print_device(queue)
    power = options.power or report.full_power(queue)
    print_first_call(queue, 2**power)
    jobs = Jobs(queue, power)
    for table in options.tables:
        print(f"\n{table}, with 2^{power} items unless noted\n")
        for label, contenders in getattr(jobs, table)():
            times = zip(contenders, report.checked_milliseconds(contenders), strict=True)
            report.print_row(label, *(f"{each.name} {figure}" for each, figure in times))
            del contenders, times
            clcoop.free_held()


if __name__ == "__main__":
    main()
