"""Times fused functions on everyday layouts, along rows and along axes, beside their peers.

Figures are milliseconds for one of ten calls in a row. Shares are of a copy's bandwidth, over the
bytes that must move.
"""

import functools
import importlib.util
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import report
from bandwidth import CALLS, Bench, repeating

import clcoop
from clcoop.measure.contest import Contender, Items, spoil
from clcoop.runtime.device import paths

ROW_LENGTHS = (8, 9, 17, 24, 33, 65, 95, 100, 257, 1001, 1024, 4097, 10_000, 12_292, 16_383, 16_384)
CHECKED_ROWS = 70  # at each end and in the middle
Shape = tuple[int, ...]
Function = Callable[..., Any]


class Job(NamedTuple):
    name: str
    function: Function
    shapes: Sequence[Shape]
    numpy: Function  # the same as an expert would write it, of `out` and the inputs
    numexpr: Function | None
    torch: Function  # of the module, `out` and the inputs
    order: Shape = ()  # of the last input's axes, if that is a transposed view
    kept_axis: int = 0  # the inputs' axis that is the result's first


def evaluate(text: str, out: Items, **names: Any) -> Items:
    import numexpr

    numexpr.evaluate(text, names, out=out)
    return out


def add(a: Any, b: Any) -> Any:
    return a + b


def copy(a: Any) -> Any:
    return a * 1


def sum_job(name: str, shapes: Sequence[Shape], order: Shape = ()) -> Job:
    return Job(
        name,
        add,
        shapes,
        lambda out, a, b: np.add(a, b, out),
        lambda out, a, b: evaluate("a + b", out, a=a, b=b),
        lambda torch, out, a, b: torch.add(a, b, out=out),
        order,
    )


def layout_jobs(size: int) -> Iterator[Job]:
    side, edge = math.isqrt(size), 2 ** (size.bit_length() // 3)
    for n in (side, side - 1):
        yield sum_job(f"`a + b.T`, {n} squared", [(n, n)] * 2, (1, 0))
        yield Job(
            f"A transpose, {n} squared",
            copy,
            [(n, n)],
            np.copyto,
            lambda out, a: evaluate("a", out, a=a),
            lambda torch, out, a: out.copy_(a),
            (1, 0),
        )
    for order in ((2, 0, 1), (1, 2, 0), (2, 1, 0), (0, 2, 1), (1, 0, 2)):
        yield sum_job(f"3D, `b.transpose{order}`", [(size // edge**2, edge, edge)] * 2, order)
    yield sum_job("Pixels to planes", [(16, 3, size // 48)] * 2, (0, 2, 1))
    yield sum_job("Planes to pixels", [(16, size // 48, 3)] * 2, (0, 2, 1))
    yield Job(
        "`x[1:] - x[:-1]`",
        lambda x: x[1:] - x[:-1],
        [(size,)],
        lambda out, x: np.subtract(x[1:], x[:-1], out),
        lambda out, x: evaluate("a - b", out, a=x[1:], b=x[:-1]),
        lambda torch, out, x: torch.sub(x[1:], x[:-1], out=out),
    )


def short_jobs(size: int) -> Iterator[Job]:
    for length in range(1, 34):
        yield sum_job(f"`(n, {length}) + ({length},)`", [(size // length, length), (length,)])


def softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def layer_norm(x: Any, gain: Any, bias: Any) -> Any:
    mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias


def softmax_on_host(uses_numexpr: bool, out: Items, x: Items) -> Items:
    top = x.max(-1, keepdims=True)
    if uses_numexpr:
        evaluate("exp(x - top)", out, x=x, top=top)
    else:
        np.exp(np.subtract(x, top, out), out)
    sums = np.einsum("ij->i", out)[:, None]
    return evaluate("e / s", out, e=out, s=sums) if uses_numexpr else np.divide(out, sums, out)


def layer_norm_on_host(uses_numexpr: bool, out: Items, x: Items, gain: Items, bias: Items) -> Items:
    np.subtract(x, np.einsum("ij->i", x)[:, None] / x.shape[1], out)
    spread = np.sqrt(np.einsum("ij,ij->i", out, out)[:, None] / x.shape[1] + 1e-5)
    if uses_numexpr:
        return evaluate("d / s * g + b", out, d=out, s=spread, g=gain, b=bias)
    np.add(np.multiply(np.divide(out, spread, out), gain, out), bias, out)
    return out


def row_jobs(size: int) -> Iterator[Job]:
    for length in (each for each in ROW_LENGTHS if 2 * each <= size):
        rows = (size // length, length)
        yield Job(
            f"Softmax, rows of {length}",
            softmax,
            [rows],
            functools.partial(softmax_on_host, False),
            functools.partial(softmax_on_host, True),
            lambda torch, out, x: torch.softmax(x, -1),
        )
        yield Job(
            f"Layer norm, rows of {length}",
            layer_norm,
            [rows, (length,), (length,)],
            functools.partial(layer_norm_on_host, False),
            functools.partial(layer_norm_on_host, True),
            lambda torch, out, x, *more: torch.nn.functional.layer_norm(x, x.shape[1:], *more),
        )


def axis_job(shape: Shape, axis: int) -> Job:
    letters = "ijk"[: len(shape)]
    formula = f"{letters},{letters}->{letters.replace(letters[axis], '')}"
    return Job(
        f"`(a * b).sum({axis})` of {shape}",
        lambda a, b: (a * b).sum(axis=axis),
        [shape] * 2,
        lambda out, a, b: np.einsum(formula, a, b, out=out),
        lambda out, a, b: evaluate(f"sum(a * b, axis={axis})", out, a=a, b=b),
        lambda torch, out, a, b: torch.linalg.vecdot(a, b, dim=axis, out=out),
        kept_axis=int(axis == 0),
    )


def axis_jobs(size: int) -> Iterator[Job]:
    side, edge = math.isqrt(size), 2 ** (size.bit_length() // 3)
    shapes: list[Shape] = [(side, side), (side - 1, side - 1), (size // edge**2, edge, edge)]
    for shape in (*shapes, (size // 3, 3), (size // 32, 32), (4, size // 4)):
        yield from (axis_job(shape, axis) for axis in range(len(shape)))


TABLES = {"layouts": layout_jobs, "short": short_jobs, "rows": row_jobs, "axes": axis_jobs}


class Ways:
    """Each library has the same random items, of which each job takes views."""

    def __init__(self, queue: cl.CommandQueue, hosts: Sequence[Items], compiles: bool) -> None:
        self._compiles = compiles
        self._queue, self._hosts = queue, [*hosts, np.zeros_like(hosts[0])]
        self._own = [cla.to_device(queue, each) for each in self._hosts]
        self._is_cpu, self._cuda = paths.is_cpu(queue.device), list[Any]()
        if paths.compute_capability(queue.device) and importlib.util.find_spec("cupy"):
            import cupy

            self._cuda = list(map(cupy.asarray, self._hosts))

    def _views(self, job: Job, memory: Sequence[Any], result: Shape = ()) -> list[Any]:
        """The inputs, and then `out`."""
        shapes = [*job.shapes, result]
        if job.order:
            shapes[-2] = tuple(shapes[-2][axis] for axis in np.argsort(job.order))
        wholes = [*memory[: len(job.shapes)], memory[-1]]
        views = [x[: math.prod(n)].reshape(n) for x, n in zip(wholes, shapes, strict=True)]
        views[-2] = views[-2].transpose(job.order) if job.order else views[-2]
        return views

    def contenders(self, job: Job) -> tuple[list[Contender], int]:
        """Also the items that must move."""
        hosts = self._views(job, self._hosts)[:-1]
        shape = clcoop.fuse(job.function)(*self._views(job, self._own)[:-1]).shape
        samples = dict(_samples(job, hosts, shape[0]))

        def contender(name: str, memory: Any, call: Function, wait: Callable[[], Any]) -> Contender:
            *inputs, out = self._views(job, memory, shape)
            room = 0.03 if memory is self._hosts else 1e-4  # their long sums of floats drift

            def is_right() -> bool:
                spoil(out) if isinstance(out, cla.Array) else out.fill(np.nan)
                found = out if (result := call(out, *inputs)) is None else result
                pairs = ((found[first:][: len(part)], part) for first, part in samples.items())
                return all(np.allclose(_on_host(a), b, room, 1e-4) for a, b in pairs)

            return Contender(name, repeating(lambda: call(out, *inputs), wait), is_right)

        fused = clcoop.fuse(job.function)
        ways = [("fuse", self._own, lambda out, *args: fused(*args, out=out), self._queue.finish)]
        ways += self._host_ways(job) if self._is_cpu else self._cuda_ways(job) if self._cuda else ()
        return [contender(*each) for each in ways], sum(map(math.prod, (*job.shapes, shape)))

    def _host_ways(self, job: Job) -> Iterator[tuple[Any, ...]]:
        yield "NumPy", self._hosts, job.numpy, lambda: None
        if importlib.util.find_spec("numexpr"):
            yield "numexpr", self._hosts, job.numexpr, lambda: None

    def _cuda_ways(self, job: Job) -> Iterator[tuple[Any, ...]]:
        import cupy

        wait, fused = cupy.cuda.Device().synchronize, cupy.fuse(job.function)
        try:
            fused(*self._views(job, self._cuda)[:-1])
            yield "cupy.fuse", self._cuda, lambda out, *args: fused(*args), wait
        except Exception:  # it refuses in many ways
            yield "CuPy", self._cuda, lambda out, *args: job.function(*args), wait
        if importlib.util.find_spec("torch"):
            import torch

            tensor = functools.partial(torch.as_tensor, device="cuda")
            yield "PyTorch", self._cuda, lambda *args: job.torch(torch, *map(tensor, args)), wait
            if self._compiles:
                torch._dynamo.reset()
                function: Function = functools.partial(job.torch, torch)
                if job.function not in (softmax, layer_norm):
                    function = functools.partial(_copy_result, job.function)
                compiled = torch.compile(function, dynamic=False)
                yield "torch.compile", self._cuda, lambda *args: compiled(*map(tensor, args)), wait


def _copy_result(function: Function, out: Any, *inputs: Any) -> Any:
    return out.copy_(function(*inputs))


def _samples(job: Job, hosts: Sequence[Items], length: int) -> Iterator[tuple[int, Items]]:
    """Some of the result's rows in float64, each run with the index of its first."""
    count = min(CHECKED_ROWS, max(length // 64, 2))
    for first in (0, length // 2, max(length - count + 1, 0)):
        rows = (*[slice(None)] * job.kept_axis, slice(first, first + count))
        parts = [each[rows] if each.ndim == hosts[0].ndim else each for each in hosts]
        yield first, job.function(*(each.astype(float) for each in parts))


def _on_host(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else array.cpu() if hasattr(array, "cpu") else array


def main() -> None:
    parser = report.table_parser(__doc__, list(TABLES))
    parser.add_argument("--compile", action="store_true", help="time torch.compile too")
    options, queue = parser.parse_args(), clcoop.default_queue()
    size = 2 ** (options.power or report.full_power(queue))
    report.print_device(queue)
    bench = Bench(queue, size)
    ways, is_cpu = Ways(queue, bench.hosts, options.compile), paths.is_cpu(queue.device)
    names: tuple[str, ...] = (
        ("fuse", "NumPy", "numexpr") if is_cpu else ("fuse", "cupy.fuse", "CuPy", "PyTorch")
    )
    names += ("torch.compile",) * options.compile
    for table in options.tables:
        copy_seconds = min(report.checked_seconds(bench.copies()))
        print(f"\nA copy of {size} items takes {copy_seconds / CALLS * 1e3:.3f} ms.\n")
        report.print_heading("Job", *names)
        for job in TABLES[table](size):
            contenders, items = ways.contenders(job)
            least, times = (
                copy_seconds * items / (2 * size),
                report.checked_seconds(contenders, 0.1),
            )
            row = {
                each.name: f"{seconds / CALLS * 1e3:.3f} ({least / seconds:.0%})"
                for each, seconds in zip(contenders, times, strict=True)
            }
            report.print_row(job.name, *(row.get(name, "") for name in names))


if __name__ == "__main__":
    main()
