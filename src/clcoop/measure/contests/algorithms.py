"""The algorithms' jobs. Those of select, scan and reduce keep the items' own type."""

from collections.abc import Callable
from typing import Any

import numpy as np

from clcoop.algorithms.reduce.reduce import reduce
from clcoop.algorithms.scan.scan import scan
from clcoop.algorithms.select.select import select
from clcoop.algorithms.sort.sort import sort
from clcoop.measure.contest import Contender, ContestJob, Items, returning

ALGORITHMS = ("select", "scan", "reduce")


class Contest:
    def __init__(self, algorithm: str, job: ContestJob) -> None:
        self.algorithm, self.job = algorithm, job
        host = job.host
        if algorithm == "select":
            self._expected = job.kept
        else:
            exact = np.float64 if host.dtype.kind == "f" else host.dtype
            self._expected = (
                host.cumsum(dtype=exact) if algorithm == "scan" else host.sum(dtype=exact)
            )

    def is_answer(self, result: Items) -> bool:
        if self.job.host.dtype.kind == "f" and self.algorithm != "select":
            return np.shape(result) == np.shape(self._expected) and np.allclose(
                result, self._expected, rtol=1e-3
            )
        return np.array_equal(result, self._expected)

    def on_device(
        self, name: str, call: Callable[[], Any], is_answer: Callable[[Items], bool] | None = None
    ) -> Contender:
        """For a `call` that enqueues work on the job's queue, and returns an Array or a List."""
        check = is_answer or self.is_answer
        return returning(name, self.job.queue, call, lambda result: check(result.get()))

    def plain(self, name: str) -> Contender:
        """The call with no `out`."""
        x, args, dtype = self.job.device, {"t": self.job.limit}, self.job.host.dtype
        calls: dict[str, Callable[[], Any]] = {
            "select": lambda: select(x, "x < t", args=args),
            "scan": lambda: scan(x, dtype=dtype),
            "reduce": lambda: reduce(x, dtype=dtype),
        }
        return self.on_device(name, calls[self.algorithm])

    def numpy(self) -> Contender:
        """On the host's copy. np.compress gets its mask for nothing, and np.cumsum its output."""
        host = self.job.host
        mask, totals = host < self.job.limit, np.empty_like(host)
        calls: dict[str, Callable[[], Any]] = {
            "np.compress": lambda: np.compress(mask, host),
            "np.cumsum": lambda: np.cumsum(host, dtype=host.dtype, out=totals),
            "np.sum": lambda: np.sum(host, dtype=host.dtype),
        }
        name, call = list(calls.items())[ALGORITHMS.index(self.algorithm)]
        return Contender(name, call, lambda: self.is_answer(call()))


def sorting(job: ContestJob) -> list[Contender]:
    """NumPy's sort, and then clcoop's."""
    expected = np.sort(job.host)

    def is_answer(items: Items) -> bool:
        return np.array_equal(items, expected)

    return [
        Contender("np.sort", lambda: np.sort(job.host), lambda: is_answer(np.sort(job.host))),
        returning("sort", job.queue, lambda: sort(job.device), lambda x: is_answer(x.get())),
    ]


# ---- The stencils that tuning and the benchmark of scaling time.


def flat_heat(u: Any) -> Any:
    return (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] + 4 * u) / 8


def solid_heat(u: Any) -> Any:
    sides = u[-1, 0, 0] + u[1, 0, 0] + u[0, -1, 0] + u[0, 1, 0] + u[0, 0, -1] + u[0, 0, 1]
    return (sides + 2 * u) / 8
