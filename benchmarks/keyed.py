"""Times counts and sums by key, by segment and along an axis, beside their peers.

Figures are milliseconds. The share is of the limit: the time that a copy takes for the bytes that
must be read and written. The peers are CUB, CuPy and PyTorch where those can run, and otherwise
NumPy. Values are small whole numbers as float32, so that all contenders must give the same sums.
"""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
from peers import Peer, cub_call, has_cuda_peers, on_cupy, on_torch

import clcoop
from clcoop.measure.contest import Contender, returning

_RANGE = -3.3, 3.3


def _counts(histogram: Any, x: Any, bins: Any) -> Any:
    return histogram(x, bins, _RANGE)[0]


class Row(NamedTuple):
    label: str
    nbytes: int
    call: Callable[[], Any]
    answer: Any
    peers: list[Peer]


class Jobs:
    """Each public method gives a table's rows. Beside CUDA's peers, CuPy makes data and answers."""

    def __init__(self, queue: cl.CommandQueue, power: int) -> None:
        self._queue, self._power, self._size = queue, power, 2**power
        self._has_cuda = has_cuda_peers(queue.device)
        self.arrays: Any = importlib.import_module("cupy") if self._has_cuda else np
        self._random = self.arrays.random.default_rng(0)
        self._floats = self._random.standard_normal(self._size, np.float32)
        self._values = self._floats.round()

    def _upload(self, x: Any) -> cla.Array:
        return cla.to_device(self._queue, x.get() if self._has_cuda else x)

    def _cub(self, label: str, name: str, result: Any, *given: Any) -> Peer:
        return on_cupy(label, cub_call(self._queue.device, "keyed_peer.cu", name, result, *given))

    def _keys(self, bins: int, kind: str) -> Any:
        """With Zipf's law, the bin of rank k gets a share of 1 / k. The ranks are scattered."""
        if kind == "Zipf":
            ranks = (bins + 1.0) ** self._random.random(self._size, np.float32)
            return (ranks.astype(np.uint32) * np.uint32(0x9E3779B1) % bins).astype(np.int32)
        keys = self._random.integers(0, bins, self._size, np.int32) * (kind != "equal")
        return self.arrays.sort(keys) if kind == "sorted" else keys

    def _sizes(self, *powers: int) -> list[int]:
        return [2**power for power in powers if power < self._power]

    def counts(self) -> Iterator[Row]:
        for bins in self._sizes(1, 8, 12, 16, 17, 18, 20, 23, 26):
            for kind in ("uniform", "Zipf", "sorted", "equal")[: 4 if bins <= 2**16 else 2]:
                keys = self._keys(bins, kind)
                starts = self.arrays.sort(keys).searchsorted(
                    self.arrays.arange(bins + 1, dtype=np.int32)
                )
                if not self._has_cuda:
                    peer = Peer("NumPy", functools.partial(np.bincount, keys, minlength=bins))
                elif bins <= 2**16:
                    counts = self.arrays.empty(bins, np.int32)
                    peer = self._cub("CUB", "count_keys", counts, keys, keys.size, counts, bins)
                else:
                    peer = on_torch(lambda _, x, bins=bins: x.bincount(minlength=bins), keys)
                call = functools.partial(clcoop.bincount, self._upload(keys), size=bins)
                answer = self.arrays.diff(starts)
                yield Row(f"{bins:,}, {kind}", keys.nbytes + 8 * bins, call, answer, [peer])

    def histograms(self) -> Iterator[Row]:
        floats, x = self._floats, self._upload(self._floats)
        kinds: dict[str, Any] = {f"{bins:,} even": bins for bins in self._sizes(4, 8, 12, 16)}
        for label, bins in (kinds | {"256 uneven": np.sinh(np.linspace(-2, 2, 257))}).items():
            edges = np.histogram_bin_edges(np.zeros(0, np.float32), bins, _RANGE)
            if self._has_cuda:
                peer = on_cupy("CuPy", lambda *both: self.arrays.histogram(*both)[0], floats, edges)
            else:
                peer = Peer("NumPy", functools.partial(_counts, np.histogram, floats, bins))
            call = functools.partial(_counts, clcoop.histogram, x, bins)
            yield Row(label, floats.nbytes, call, peer.run(), [peer])

    def scatters(self) -> Iterator[Row]:
        values, on_device = self._values, self._upload(self._values)
        for bins in self._sizes(4, 9, 12, 14, 16, 17, 20, 22, 26):
            for kind in ("uniform", "Zipf"):
                keys = self._keys(bins, kind)

                def add_at(torch: Any, keys: Any, values: Any, bins: int = bins) -> Any:
                    if torch:
                        return torch.zeros(bins, device="cuda").index_add_(0, keys, values)
                    np.add.at(sums := np.zeros(bins, np.float32), keys, values)
                    return sums

                numpy = Peer("NumPy", functools.partial(add_at, None, keys, values))
                peer = on_torch(add_at, keys, values) if self._has_cuda else numpy
                call = functools.partial(
                    clcoop.scatter_reduce, self._upload(keys), on_device, size=bins
                )
                answer = self.arrays.bincount(keys, values.astype(float), bins)
                yield Row(f"{bins:,}, {kind}", 2 * keys.nbytes + 4 * bins, call, answer, [peer])
                if (bins, kind) == (2**12, "uniform"):
                    call = functools.partial(call, repeatable=True)
                    yield Row(f"{bins:,}, repeatable", 2 * keys.nbytes, call, answer, [])

    def _lengths(self) -> Iterator[tuple[str, Any]]:
        size, arrays = self._size, self.arrays
        for length in (1, 2, 8, 32, 1000, *self._sizes(12, 20)):
            yield f"{length:,} each", arrays.full(size // length, length)
        yield (
            "power law",
            arrays.minimum(1 / (1 - self._random.random(size // 8)), 2**20).astype(int),
        )
        yield "99% empty", 400 * (self._random.random(size // 4) < 0.01)

    def segments(self) -> Iterator[Row]:
        arrays, values, x = self.arrays, self._values, self._upload(self._values)
        running = arrays.append(0, values.cumsum(dtype=float))
        for label, lengths in self._lengths():
            ends = lengths.cumsum()
            offsets = arrays.append(arrays.append(0, ends[ends < values.size]), values.size)
            offsets = offsets.astype(np.int32)
            owners = offsets.searchsorted(arrays.arange(values.size, dtype=np.int32), "right") - 1
            sums = arrays.diff(running[offsets])
            reducers, scanners = self._segment_peers(offsets, owners.astype(np.int32))
            segments = self._upload(offsets)
            call = functools.partial(clcoop.reduce, x, segments=segments)
            yield Row(f"reduce, {label}", x.nbytes + 2 * offsets.nbytes, call, sums, reducers)
            call = functools.partial(clcoop.scan, x, segments=segments)
            answer = running[1:] - running[offsets[owners]]
            yield Row(f"scan, {label}", 2 * x.nbytes + offsets.nbytes, call, answer, scanners)

    def _segment_peers(self, offsets: Any, owners: Any) -> tuple[list[Peer], list[Peer]]:
        """CUB's by key get each item's segment for nothing. They cannot total empty ones."""
        x, count, empty = self._values, offsets.size - 1, self.arrays.empty
        are_full = bool((offsets[1:] > offsets[:-1]).all())
        if not self._has_cuda:
            return [Peer("NumPy", lambda: np.add.reduceat(x, offsets[:-1]))] * are_full, []
        sums, running, reducers = empty(count, x.dtype), empty(x.size, x.dtype), []
        if 4 * count <= x.size + 4:  # beyond which it takes a good part of a second
            reducers.append(self._cub("CUB", "sum_segments", sums, x, sums, count, offsets))
        if are_full:
            sums, more = empty(count, x.dtype), (empty(count, np.int32), empty(1, np.int32))
            reducers.append(
                self._cub("CUB, by key", "sum_by_key", sums, x, sums, x.size, owners, *more)
            )
        return reducers, [
            self._cub("CUB, by key", "scan_by_key", running, x, running, x.size, owners)
        ]

    def axes(self) -> Iterator[Row]:
        widths = [2, 3, 8, 33, 100, 130, *self._sizes(10, 14, 21), self._size // 2]
        layouts = [(width, "C") for width in widths] + [(2, "F"), (2 ** (self._power // 2), "F")]
        for name, call in (
            ("sum", clcoop.reduce),
            ("argmax", clcoop.argmax),
            ("cumsum", clcoop.scan),
        ):
            flat = self._floats if name == "argmax" else self._values
            on_device = self._upload(flat)
            if name == "argmax":
                yield self._along(name, call, flat, on_device, None, "all")
            for width, order in layouts:
                shape = flat.size // width, width
                x, own = (
                    each[: shape[0] * width].reshape(shape, order=order)
                    for each in (flat, on_device)
                )
                for axis in (0, 1):
                    yield self._along(name, call, x, own, axis, f"{shape} {order}, axis {axis}")

    def _along(self, name: str, call: Any, x: Any, own: Any, axis: int | None, label: str) -> Row:
        peer = Peer("NumPy", lambda: getattr(x, name)(axis))
        if self._has_cuda and name == "cumsum" and x.shape[axis] > 2**14:  # PyTorch's takes seconds
            peer = on_cupy("CuPy", peer.run)
        elif self._has_cuda:
            peer = on_torch(lambda _, x: getattr(x, name)(axis), x)
        answer = self.arrays.asarray(peer.run())
        run = functools.partial(call, own, axis=axis)
        return Row(f"{name}, {label}", x.nbytes + answer.nbytes, run, answer, [peer])

    def groups(self) -> Iterator[Row]:
        bins = min(2**16, self._size)
        keys = self._keys(bins, "uniform")

        def group() -> Any:
            self.arrays.bincount(keys, minlength=bins).cumsum()
            return keys.argsort() if self._has_cuda else keys.argsort(kind="stable")

        peer, x = (
            on_cupy("CuPy", group) if self._has_cuda else Peer("NumPy", group),
            self._upload(keys),
        )
        yield Row(
            f"{bins:,}", 3 * keys.nbytes, lambda: clcoop.group_by(x, size=bins)[1], group(), [peer]
        )


def contenders(queue: cl.CommandQueue, arrays: Any, row: Row) -> list[Contender]:
    def agrees(result: Any) -> bool:
        return bool(arrays.array_equal(arrays.asarray(result), row.answer))

    def contender(peer: Peer) -> Contender:
        return Contender(peer.name, peer.run, lambda: agrees(peer.run()))

    own = returning("clcoop", queue, row.call, lambda result: agrees(result.get()))
    return [own, *map(contender, row.peers)]


def main() -> None:
    tables = ("counts", "histograms", "scatters", "segments", "axes", "groups")
    options = report.table_parser(__doc__, tables).parse_args()

    queue = clcoop.default_queue()
    report.print_device(queue)
    power = options.power or report.full_power(queue)
    jobs, x = Jobs(queue, power), cla.empty(queue, 2**power, np.float32)
    bandwidth = clcoop.roofline(clcoop.fuse(lambda x: x + 1), x).copy_bandwidth
    print(f"A copy moves {bandwidth / 1e9:,.0f} GB/s.")
    for table in options.tables:
        print(f"\n{table}, with 2^{power} items\n")
        for row in getattr(jobs, table)():
            ways = contenders(queue, jobs.arrays, row)
            times = report.checked_seconds(ways, budget=0.05)
            figures = (
                f"{way.name} {1e3 * time:.3f}" for way, time in zip(ways, times, strict=True)
            )
            report.print_row(row.label, f"{row.nbytes / bandwidth / times[0]:.0%}", *figures)
        clcoop.free_held()


if __name__ == "__main__":
    main()
