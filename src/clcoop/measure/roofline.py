"""``roofline``: how near a kernel comes to what its device's memory and launches allow."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.fuse import Fused, Out, traffic_of
from clcoop.errors import CapacityError
from clcoop.measure.limits import limits_of, seconds_per_call
from clcoop.runtime.counts import whole_number
from clcoop.runtime.device.probes import target_of
from clcoop.runtime.launch.events import check_queue
from clcoop.runtime.launch.structure import Structure

_NEAR, _BEYOND = 0.85, 1.15  # shares of the memory's limit
_FEW_LAUNCHES = 4  # what a call that checks its arguments may cost


@dataclass(frozen=True)
class Roofline:
    """What `roofline` measured. `print` it to get the figures and the conclusion in words.

    Attributes:
        seconds: The time of one call.
        nbytes: The bytes that one call reads and writes.
        copy_bandwidth: The bytes that the device reads and writes in a second of copying.
        launch_seconds: The time of an empty kernel, among others that are launched back to back.
        nbytes_is_guessed: Whether `nbytes` simply counts each array once, because it was not given
            and the kernel is not a fused function.

    Example:
        >>> x = cla.to_device(queue, np.ones(1000, np.float32))
        >>> result = clcoop.roofline(clcoop.fuse(lambda x: 2 * x), x)
        >>> result.bound  # so little work takes less time than a launch
        'launch'
    """

    seconds: float  # of one call
    nbytes: int  # that it reads and writes
    copy_bandwidth: float  # the device's, in bytes read and written a second
    launch_seconds: float  # of an empty kernel, among others back to back
    nbytes_is_guessed: bool = False

    @property
    def bandwidth(self) -> float:
        """The bytes a second that the kernel reached: `nbytes / seconds`."""
        return self.nbytes / self.seconds

    @property
    def limit_seconds(self) -> float:
        """The device's limit: the time to copy as many bytes, or of a launch if that is longer."""
        return max(self.nbytes / self.copy_bandwidth, self.launch_seconds)

    @property
    def share(self) -> float:
        """How near the kernel is to the limit: `limit_seconds / seconds`.

        At 1 there is nothing left to gain. It can pass 1 if the data fits a cache, or if the
        kernel mostly reads or works in place.
        """
        return self.limit_seconds / self.seconds

    @property
    def bound(self) -> Literal["memory", "launch"]:
        """What sets the limit: `"memory"` for the bandwidth, or `"launch"` for a launch's cost."""
        return "launch" if self.limit_seconds == self.launch_seconds else "memory"

    def __str__(self) -> str:
        lines = [
            f"A call takes {_time(self.seconds)} and moves {_size(self.nbytes)}, at"
            f" {_size(self.bandwidth)}/s.",
            f"This device copies at {_size(self.copy_bandwidth)}/s, and a launch costs"
            f" {_time(self.launch_seconds)}.",
            f"It reaches {self.share:.0%} of the limit, which is {_time(self.limit_seconds)}.",
            self._conclusion(),
        ]
        if self.nbytes_is_guessed:
            lines.append(
                "Each array was counted once. If one is both read and written, or only partly"
                " used, pass nbytes=."
            )
        return "\n".join(lines)

    def _conclusion(self) -> str:
        if self.bound == "launch" and self.share * _FEW_LAUNCHES >= 1:
            return "It is bound by launches: give each more work, or fuse several into one."
        if self.bound == "launch":
            return (
                "Launches set the limit, but one does not explain this time: look for several"
                " launches, reads by the host, or long work in few work-items."
            )
        if self.share > _BEYOND:
            return (
                "It is bound by memory, and beats a copy: its data fits a cache, it mostly reads or"
                " works in place, or it moves fewer bytes than were counted."
            )
        if self.share >= _NEAR:
            return "It is bound by memory, with little left to gain but by moving fewer bytes."
        return (
            "Memory sets the limit, but the kernel falls short of it: look for narrow or scattered"
            " loads and stores, bytes that move twice, or heavy arithmetic."
        )


def roofline(
    kernel: Callable[..., Any],
    *args: Any,
    out: Out = None,
    nbytes: int | None = None,
    queue: cl.CommandQueue | None = None,
) -> Roofline:
    """Time a kernel, and compare it with the device's memory bandwidth and cost of a launch.

    This calls `kernel(*args)` many times and waits for the device. The kernel must be safe to
    repeat, and what it changes stays changed.

    Args:
        kernel: A kernel from `build` or PyOpenCL, a fused function, a stencil, or any function
            that enqueues work.
        *args: All that a call of `kernel` takes. For a kernel from `build` or PyOpenCL, they
            begin with the queue and the global and local sizes.
        out: If given, it is passed on to `kernel` as `out=`.
        nbytes: The bytes that one call must read and write. For a fused function, the default is
            what it loads and stores for each argument and result. For anything else, each array
            that is given or returned counts once, lists do not count, and the result says so.
        queue: The queue that the work goes to, if no argument or result shows it. A fused
            function is run on this queue.

    Returns:
        A `Roofline`.

    Raises:
        TypeError: `kernel` is not callable, or an argument is a NumPy array, whose upload would
            be timed too.
        ValueError: The queue or the number of bytes cannot be told from the arguments, or the
            kernel runs on another queue than `queue`.
        CapacityError: A structure among `args` overflowed during the repeated calls. Any other
            failure of such a structure is raised too.

    Example:
        >>> x = cla.to_device(queue, np.ones(1000, np.float32))
        >>> result = clcoop.roofline(clcoop.fuse(lambda x: 2 * x), x)
        >>> result.nbytes  # 4,000 read and 4,000 written
        8000
    """
    if not callable(kernel):
        raise TypeError(f"roofline takes a kernel or a function, not {type(kernel).__name__}")
    if nbytes is not None:
        nbytes = whole_number("nbytes", nbytes, 0)
    if queue is not None:
        check_queue(queue)
    if any(isinstance(arg, np.ndarray) and arg.ndim for arg in args):
        raise TypeError("a NumPy array's upload would be timed too: pass a pyopencl.array.Array")

    options: dict[str, object] = {} if out is None else {"out": out}
    if queue is not None and isinstance(kernel, Fused):
        options["queue"] = queue
    call = functools.partial(kernel, *args, **options)
    touched = [*_each(call()), *_each(out), *args]
    queues = _queues_of(queue, touched)
    is_guessed = nbytes is None and not isinstance(kernel, Fused)
    if nbytes is None and isinstance(kernel, Fused):
        nbytes = traffic_of(kernel, args, out, queues[0])
    elif nbytes is None:
        nbytes = _bytes_among(touched)
    del touched  # so that a pool can give the next call the same memory
    seconds = seconds_per_call(call, *queues)
    _check_structures(args)
    limits = limits_of(target_of(queues[0]))
    return Roofline(seconds, int(nbytes), *limits, is_guessed)


def _each(given: object) -> list[Any]:
    return list(given) if isinstance(given, (tuple, list)) else [given]


def _queues_of(given: cl.CommandQueue | None, touched: list[Any]) -> list[cl.CommandQueue]:
    """All that the work may have gone to, the likeliest first. Waiting for any other than its own
    would time only the enqueueing."""
    arrays = [each for each in touched if isinstance(each, cla.Array)]
    named = [each.command_queue for each in touched if isinstance(each, cl.Event)]
    named += [each for each in touched if isinstance(each, cl.CommandQueue)]
    if given is not None and named and named[0] != given:
        raise ValueError("the kernel runs on another queue than queue=")
    latest = [array.events[-1].command_queue for array in arrays if array.events]
    found = (*named, given, *latest, *(array.queue for array in arrays))
    if queues := list(dict.fromkeys(queue for queue in found if queue is not None)):
        return queues
    raise ValueError("no argument shows which queue the work goes to: pass queue=")


def _check_structures(args: Iterable[object]) -> None:
    """A kernel that gave up early would seem fast."""
    try:
        for structure in args:
            if isinstance(structure, Structure):
                getattr(structure, "check")()  # noqa: B009 (each kind has its own)
    except CapacityError as error:
        error.add_note(
            "roofline made many calls: time a function that clears it and then launches."
        )
        raise


def _bytes_among(touched: Iterable[object]) -> int:
    sizes = {}
    for each in touched:
        if isinstance(each, cla.Array):
            sizes[id(each)] = each.nbytes
        elif isinstance(each, cl.MemoryObjectHolder):
            sizes[id(each)] = each.size
    if not sizes:
        raise ValueError("there are no arrays among the arguments to count: pass nbytes=")
    return sum(sizes.values())


def _size(nbytes: float) -> str:
    return _figure(nbytes, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def _time(seconds: float) -> str:
    return _figure(seconds, {"s": 1, "ms": 1e-3, "us": 1e-6})


def _figure(amount: float, units: dict[str, float]) -> str:
    """In the first of `units` that it reaches, or else the last."""
    unit = next((unit for unit, scale in units.items() if amount >= scale), [*units][-1])
    number = amount / units[unit]
    return f"{number:,.0f} {unit}" if number >= 100 else f"{number:.3g} {unit}"
