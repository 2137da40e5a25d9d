"""Keeps a long run's queue short, so that it can show its progress and be interrupted."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator

import pyopencl as cl

Report = Callable[[int, int], object]

_BATCH_SECONDS = 0.05
_UNWATCHED_PASSES = 64
_UNWATCHED_BYTES = {False: 2e11, True: 4e9}  # by whether it is a CPU: a few tenths of a second


@contextlib.contextmanager
def reporter(progress: bool | Report, label: str, steps: int) -> Iterator[Report | None]:
    if progress is not True:
        yield None if progress is False else progress
        return
    from rich.console import Console  # which takes a while to import
    from rich.progress import Progress

    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task(label.replace("[", "\\["), total=steps)
        yield lambda done, _: bar.update(task, completed=done)


class Pace:
    """Passes go in batches, and the host waits for one batch while the device has the next."""

    def __init__(self, steps: int, report: Report | None, pass_cost: float, is_cpu: bool) -> None:
        self._steps, self._report = steps, report
        unwatched = min(_UNWATCHED_PASSES, int(_UNWATCHED_BYTES[is_cpu] / max(pass_cost, 1)))
        self._room = unwatched if report is None else 0  # the passes until a batch ends
        self._batch, self._began = 1, time.perf_counter()
        self._ends: deque[tuple[cl.Event, int]] = deque()

    def after_pass(self, event: cl.Event, done: int) -> None:
        self._room -= 1
        is_last = done == self._steps
        if is_last and self._report is None:
            return
        if self._room <= 0 or is_last:
            self._ends.append((event, done))
            while len(self._ends) > (not is_last):
                self._wait()
            self._room = self._batch

    def _wait(self) -> None:
        event, done = self._ends.popleft()
        event.command_queue.flush()
        event.wait()
        seconds, self._began = time.perf_counter() - self._began, time.perf_counter()
        if seconds < _BATCH_SECONDS / 2:
            self._batch = min(2 * self._batch, 2**12)
        elif seconds > 2 * _BATCH_SECONDS:
            self._batch = max(self._batch // 2, 1)
        if self._report is not None:
            self._report(done, self._steps)
