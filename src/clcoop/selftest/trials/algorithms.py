"""Trials of the algorithms. The narrowest and the widest items strain a tuning most."""

from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

import clcoop
from clcoop.selftest.trials.common import expect, expect_error, numbers, zeros

_SIZE = 2_100_001  # several of the largest tiles, and a ragged one
_LATEST = clcoop.Op("b.words[0] ? b : a", 0)  # does not commute


def _wide_items(queue: cl.CommandQueue, words: int) -> tuple[cla.Array, Any]:
    """Structs of which about half begin with 0, and their words."""
    rows = numbers(20_001 * words, 2, np.uint32).reshape(-1, words)
    rows[0] = 1
    return cla.to_device(queue, rows.view([("words", np.uint32, words)]).ravel()), rows


def select(queue: cl.CommandQueue) -> None:
    host = numbers(_SIZE, 100)
    x, args = cla.to_device(queue, host), {"t": 50}
    expect("in order", clcoop.select(x, "x < t", args=args), host[host < 50])
    bytes_ = cla.to_device(queue, host.astype(np.uint8))
    found = clcoop.select(bytes_, "x < t", args=args, ordered=False, indices=True)
    expect("indices, in any order", np.sort(found.get()), np.flatnonzero(host < 50))
    wide, rows = _wide_items(queue, 4)
    expect("structs", clcoop.select(wide, "x.words[0]").get()["words"], rows[rows[:, 0] > 0])


def scan(queue: cl.CommandQueue) -> None:
    host = numbers(_SIZE, 100, np.uint8)
    x = cla.to_device(queue, host)
    expect("of a view", clcoop.scan(x[3:], dtype=np.int32), host[3:].cumsum())
    expect("in place", clcoop.scan(x, exclusive=True, out=x), host.cumsum(dtype=np.uint8) - host)
    wide, rows = _wide_items(queue, 32)
    latest = np.maximum.accumulate(np.arange(len(rows)) * rows[:, 0])
    expect("structs", clcoop.scan(wide, _LATEST).get()["words"], rows[latest])


def reduce(queue: cl.CommandQueue) -> None:
    host = numbers(_SIZE, 100, np.uint8)
    expect("a sum of bytes", clcoop.reduce(cla.to_device(queue, host)), host.sum())
    floats = np.random.default_rng(0).random(_SIZE, np.float32)
    view = cla.to_device(queue, floats)[1:]
    expect("a max of floats", clcoop.reduce(view, "max"), floats[1:].max())


def axis(queue: cl.CommandQueue) -> None:
    host = numbers(70_001 * 3, 1000).reshape(-1, 3)
    x = cla.to_device(queue, host)
    expect("sums of columns", clcoop.reduce(x, axis=0), host.sum(0))
    expect("running sums of columns", clcoop.scan(x, axis=0), host.cumsum(0))
    expect("an argmax of rows", clcoop.argmax(x, axis=1), host.argmax(1))


def segments(queue: cl.CommandQueue) -> None:
    lengths = (2 ** (numbers(200, 17_000) / 1000)).astype(int) - 1
    host, offsets = numbers(lengths.sum(), 100, np.uint8), np.append(0, lengths.cumsum())
    x, running = cla.to_device(queue, host), np.append(0, host.cumsum(dtype=int))
    expect("sums", clcoop.reduce(x, segments=offsets), np.diff(running[offsets]))
    within = running[1:] - running[offsets[:-1]].repeat(lengths)
    expect("running sums", clcoop.scan(x, segments=offsets, out=x), within % 256)


def bins(queue: cl.CommandQueue) -> None:
    keys = numbers(400_001, 60_000) * (numbers(400_001, 7) < 3)
    x, values = cla.to_device(queue, keys), (keys % 7).astype(np.float32)
    expect("counts", clcoop.bincount(x, size=60_000), np.bincount(keys, minlength=60_000))
    sums = clcoop.scatter_reduce(keys % 1000, values, size=1000, queue=queue)
    expect("sums of floats", sums, np.bincount(keys % 1000, values, 1000))
    expect("a histogram", clcoop.histogram(x, 7, (1, 99))[0], np.histogram(keys, 7, (1, 99))[0])
    expect_error("a bad key", clcoop.DeviceError, clcoop.bincount(x, size=50_000).get)


def sort(queue: cl.CommandQueue) -> None:
    keys = numbers(_SIZE, 2**32, np.uint32)
    expect("keys", clcoop.sort(keys, queue=queue), np.sort(keys))
    wide = numbers(_SIZE // 3, 1000, np.uint64) << np.uint64(27)
    expect("an order of equal keys", clcoop.argsort(wide, queue=queue), wide.argsort(kind="stable"))
    ends = (2 ** (numbers(300, 17_000) / 1000)).astype(int).cumsum()
    offsets = np.concatenate([[0], ends[ends < wide.size], [wide.size]])
    owners = np.arange(offsets.size - 1).repeat(np.diff(offsets))
    for label, x in (("segments", wide), ("segments of skewed keys", wide >> wide % np.uint64(41))):
        expect(label, clcoop.argsort(x, segments=offsets, queue=queue), np.lexsort([x, owners]))


def top_k(queue: cl.CommandQueue) -> None:
    x = np.random.default_rng(0).standard_normal(100_001, np.float32).round(2)
    expect("indices", clcoop.top_k(x, 99, queue=queue)[1], (-x).argsort(kind="stable")[:99])
    expect("a median", clcoop.quantile(x, 0.5, queue=queue), np.median(x))


def unique(queue: cl.CommandQueue) -> None:
    x = numbers(30_001, 5000)
    items, counts = clcoop.unique(x, return_counts=True, queue=queue)
    expect("counts", counts, np.unique(x, return_counts=True)[1])
    expect("searchsorted and take", clcoop.take(items, clcoop.searchsorted(items, x)), x)


def loop(queue: cl.CommandQueue) -> None:
    host = numbers(10_007, 2**20)
    halving = clcoop.Phase("x[i] /= 2; left = x[i];", reduce={"left": "max"})
    steps = clcoop.Loop(queue, [halving, "turns[(i + 1) % n] += 1;"], until="left == 0")
    modes: tuple[Any, ...] = ("persistent", "launches")
    for mode in modes:
        turns = zeros(queue, host.size)
        args = {"x": cla.to_device(queue, host), "turns": turns, "n": host.size}
        result = steps.run(host.size, max_iterations=99, state={"left": 1}, args=args, mode=mode)
        expect(f"iterations, {mode}", result.iterations, int(host.max()).bit_length())
        expect(f"arrays, {mode}", turns, np.full(host.size, result.iterations))


def fuse(queue: cl.CommandQueue) -> None:
    def update(a: Any, b: Any, s: float) -> Any:
        return np.where(a > b, a - b * s, b)

    a, b = np.random.default_rng(0).random((2, _SIZE), np.float32)
    on_device = cla.to_device(queue, a)[1:], cla.to_device(queue, b)[:-1]
    expect("views", clcoop.fuse(update)(*on_device, 0.3), update(a[1:], b[:-1], 0.3))
    table = numbers(1001 * 77, 100, np.uint8).reshape(1001, 77)
    added = clcoop.fuse(lambda x, row: x + row)(table, table[0], queue=queue)
    expect("a row of bytes, broadcast", added, table + table[0])


def fused_total(queue: cl.CommandQueue) -> None:
    a, b = numbers(2 * _SIZE, 1000).reshape(2, -1)
    dot, top = clcoop.fuse(lambda a, b: ((a * b).sum(), (a - b).max()))(a, b, queue=queue)
    expect("a dot product", dot, (a * b).sum())
    expect("a max", top, (a - b).max())


def stencil(queue: cl.CommandQueue) -> None:
    cases: dict[tuple[int, ...], list[Any]] = {
        (203, 1100): [(0, 1), (0, -1), (1, 0), (-1, 1)],
        (30, 75, 100): [(0, 0, 1), (0, -1, 0), (1, 0, 0), (-1, 1, -1)],
    }
    for shape, offsets in cases.items():
        field = np.random.default_rng(0).random(shape, np.float32)
        result = _mean_of(offsets)(field, steps=13, queue=queue)
        for _ in range(13):
            rolled = [np.roll(field, np.negative(each), range(len(shape))) for each in offsets]
            field = np.mean(rolled, axis=0)
        expect(f"{len(shape)}D", result, field, 1e-5)


def _mean_of(offsets: list[Any]) -> clcoop.Stencil:
    fixed = tuple(offsets)
    return clcoop.stencil(
        lambda u: sum(u[each] for each in fixed) / len(fixed), boundary="periodic"
    )
