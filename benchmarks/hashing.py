"""Times hash sets and maps at their full capacity, beside cuCollections or pandas.

Figures are G items a second, by the host's clock, without the clear that precedes an insert.
cuCollections runs if CPATH names the folder that holds its cuco/. It has twice as many slots as
keys, and its figure is the best of four settings. pandas runs beside a CPU, if it is installed.
"""

import ctypes
import functools
import importlib.util
import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import compilers
import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
from pyopencl import cltypes

import clcoop
from clcoop.measure.contest import spoil

_CELL = np.dtype([(name, np.int32) for name in "xyz"])
_C_TYPES = {"int32": "int", "int64": "long", str(_CELL): "cell", str(cltypes.float3): "float3"}
_CUCO_OPTIONS = "--expt-extended-lambda", "--expt-relaxed-constexpr"
Rates = dict[str, float]


def rate(size: int, run: Callable[[], object], prepare: Callable[[], object] = int) -> float:
    """From the median of five runs, after one that builds. Both functions wait."""
    times = []
    for _ in range(6):
        prepare()
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return size / statistics.median(times[1:]) / 1e9


def check(name: str, found: Any, expected: Any) -> None:
    if not np.array_equal(found, expected):
        raise SystemExit(f"{name} gave a wrong result")


def distinct_keys(kind: str, power: int) -> Any:
    """2^power of them, none of which is -1."""
    index = np.arange(2**power, dtype=np.uint32)
    if kind in ("random", "random int64"):
        for factor in (0x2C1B3C6D, 0x297A2D39, 0x85EBCA6B):  # each step can be undone
            index = (index ^ index >> 14) * np.uint32(factor) & 0x7FFFFFFF
        keys = index.view(np.int32)
        return keys if kind == "random" else keys * np.int64(0x5851F42D4C957F2D)
    if kind == "multiples of 2^k":
        return (index << 32 - power).view(np.int32)
    bits = -(-power // 3)
    axes = [index >> bits * axis & 2**bits - 1 for axis in range(3)]
    if kind == "packed coordinates":
        return (axes[0] | axes[1] << 10 | axes[2] << 20).view(np.int32)
    if kind == "Morton codes":
        spread: Any = sum((np.arange(2**bits) >> bit & 1) << 3 * bit for bit in range(bits))
        return sum(spread.astype(np.int32)[each] << axis for axis, each in enumerate(axes))
    cells: Any = np.zeros(index.size, _CELL if kind == "12-byte coordinates" else cltypes.float3)
    for name, each in zip("xyz", axes, strict=True):
        cells[name] = each
    return cells


class Cuco:
    """hash_peer.cu, on arrays of CuPy's."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library, self._cupy = library, importlib.import_module("cupy")

    def _call(self, name: str, *given: Any) -> None:
        arguments = (n if isinstance(n, int) else ctypes.c_void_p(n.data.ptr) for n in given)
        compilers.check(getattr(self._library, name)(*arguments))

    def rates(self, keys: Any, values: Any, wanted: Any, answers: Any, adds: bool) -> Rates:
        """Of an insert, and of a find of the `wanted` keys."""
        keys, values, wanted, answers = map(self._cupy.asarray, (keys, values, wanted, answers))
        inserts, finds, call = [], [], functools.partial
        for setting in range(4):
            found = self._cupy.zeros_like(answers)
            self._call("create", keys.itemsize, setting, 2 * wanted.size + 2)
            insert = call(self._call, "insert", keys, values, keys.size, int(adds))
            inserts.append(rate(keys.size, insert, call(self._call, "clear")))
            finds.append(rate(wanted.size, call(self._call, "find", wanted, found, wanted.size)))
            check("cuCollections", bool((found == answers).all()), True)
        return {"cuCollections' insert": max(inserts)} | ({} if adds else {"its find": max(finds)})


class Jobs:
    """Each public method gives a table's rows."""

    def __init__(self, queue: cl.CommandQueue, power: int, op_power: int) -> None:
        self._queue, self._power, self._op_power = queue, power, op_power
        folders = os.environ.get("CPATH", "").split(os.pathsep)
        has_cuco = any(Path(folder, "cuco").is_dir() for folder in folders)
        library = (
            compilers.load_cuda(queue.device, "hash_peer.cu", *_CUCO_OPTIONS) if has_cuco else None
        )
        self._cuco = Cuco(library) if library else None
        has_pandas = queue.device.type & cl.device_type.CPU and importlib.util.find_spec("pandas")
        self._pandas = importlib.import_module("pandas") if has_pandas else None

    def _rate(
        self, size: int, call: Callable[[], object], prepare: Callable[[], object] = int
    ) -> float:
        finish = self._queue.finish
        return rate(size, lambda: (call(), finish()), lambda: (prepare(), finish()))

    def _pairs(self, kind: str) -> tuple[Any, Any, cla.Array, cla.Array, clcoop.HashMap]:
        """Distinct keys and their values, on the host and on the device, and a map for them."""
        keys = distinct_keys(kind, self._power)
        values = np.arange(1, keys.size + 1, dtype=np.int64 if keys.itemsize == 8 else np.int32)
        table = clcoop.HashMap(self._queue, keys.dtype, values.dtype, keys.size)
        x, given = (cla.to_device(self._queue, each) for each in (keys, values))
        return keys, values, x, given, table

    def kernels(self) -> Iterator[tuple[str, Rates]]:
        source = Path(__file__).with_name("hashing.cl").read_text(encoding="utf-8")
        patterns = "multiples of 2^k", "packed coordinates", "Morton codes"
        for kind in ("random", *patterns, "random int64", "12-byte coordinates", "float3"):
            keys, values, x, given, table = self._pairs(kind)
            types = {"K": _C_TYPES[str(keys.dtype)], "V": _C_TYPES[str(values.dtype)]}
            program, found = clcoop.build(self._queue, source, defines=types), cla.empty_like(given)
            rates = {"bytes a key": table.nbytes / keys.size}
            for name in ("add", "find_writable", "insert", "find"):
                launch = functools.partial(
                    getattr(program, name), self._queue, x.shape, 256, table, x
                )
                if name.startswith("find"):
                    spoil(found)
                    rates[name] = self._rate(x.size, functools.partial(launch, found))
                    check(name, found.get(), values)
                else:
                    rates[name] = self._rate(x.size, functools.partial(launch, given), table.clear)
            if self._cuco and kind.startswith("random"):
                rates |= self._cuco.rates(keys, values, keys, values, adds=False)
            yield kind, rates

    def calls(self) -> Iterator[tuple[str, Rates]]:
        for kind in ("random", "multiples of 2^k", "random int64", "12-byte coordinates"):
            keys, values, x, given, table = self._pairs(kind)
            size, call = keys.size, functools.partial
            seen = clcoop.HashSet(self._queue, keys.dtype, size)
            rates = {
                "clear": self._rate(size, table.clear),
                "erase": self._rate(size, call(table.erase, x), call(table.insert, x, given)),
                "insert": self._rate(size, call(table.insert, x, given), table.clear),
                "find": self._rate(size, call(table.find, x, 0)),
                "arrays": self._rate(size, table.arrays),
                "a set's insert": self._rate(size, call(seen.insert, x), seen.clear),
            }
            check("insert", table.find(x, 0).get(), values)
            check("a set's insert", (len(seen), seen.contains(x).get().all()), (size, True))
            table.erase(x)
            check("erase", (len(table), table.contains(x).get().any()), (0, False))
            if self._pandas and keys.dtype.kind == "i":
                index = self._pandas.Index(keys)  # its first search builds its table, untimed
                rates["pandas' unique"] = rate(size, call(self._pandas.unique, keys))
                rates["its get_indexer"] = rate(
                    size, call(index.get_indexer, other := keys[::-1].copy())
                )
                check("pandas", index.get_indexer(other) + 1, values[::-1])
            yield kind, rates

    def ops(self) -> Iterator[tuple[str, Rates]]:
        """The keys repeat after 2^24, or after four times as many as are distinct."""
        size, all_keys = 2**self._op_power, distinct_keys("random", self._power)
        random = np.random.default_rng(0)
        evenly = [(n, "") for n in (1, 2, 10, 100, 1000, 10**4, 10**6, 2**24)]
        for count, law in [*evenly, (1000, " by Zipf's law"), (10**6, " by Zipf's law")]:
            if count > all_keys.size:
                continue
            shares = random.random(min(size, max(2**24, 4 * count)))
            picks = ((count + 1) ** shares - 1 if law else count * shares).astype(np.int32)
            amounts, repeats = random.integers(-3, 4, picks.size, np.int32), size // picks.size
            keys, values = np.tile(all_keys[picks], repeats), np.tile(amounts, repeats)
            sums, least = np.bincount(picks, amounts, count) * repeats, np.full(count, 9, np.int32)
            np.minimum.at(least, picks, amounts)
            on_host = keys, values, values.astype(np.float32)
            x, integers, floats = (cla.to_device(self._queue, each) for each in on_host)
            rates = {}
            for label, dtype, op, capacity in [
                ("int32 add", np.int32, "add", count),
                (f"the same in 2^{self._power}", np.int32, "add", all_keys.size),
                ("int32 min", np.int32, "min", count),
                ("float32 add", np.float32, "add", count),
            ]:
                table = clcoop.HashMap(self._queue, np.int32, dtype, capacity)
                given = integers if dtype is np.int32 else floats
                insert = functools.partial(table.insert, x, given, op)
                rates[label] = self._rate(size, insert, table.clear)
                found = table.find(all_keys[:count], 9 * (op == "min")).get()
                check(label, found, least if op == "min" else sums)
            if self._cuco:
                rates |= self._cuco.rates(keys, values, all_keys[:count], sums.astype("i4"), True)
            yield f"{count:,} keys{law}", rates


def main() -> None:
    options = report.table_parser(__doc__, ("kernels", "calls", "ops")).parse_args()
    queue = clcoop.default_queue()
    report.print_device(queue)
    op_power = options.power or report.full_power(queue)
    jobs = Jobs(queue, power := min(op_power, 26), op_power)
    for table in options.tables:
        print(f"\n{table}, with 2^{op_power if table == 'ops' else power} items\n")
        for label, rates in getattr(jobs, table)():
            report.print_row(label, *(f"{name} {figure:.3g}" for name, figure in rates.items()))
            clcoop.free_held()


if __name__ == "__main__":
    main()
