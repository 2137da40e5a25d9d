"""A shortcut for a fused call that is just like earlier ones, on whichever arrays and scalars.

Python's loops over the arguments would cost several launches. So a plan that is used again and
again gets a function with those loops written out. It repeats each check that the next arguments
could fail, and if one does fail, the full call takes over and says why. Its text holds only names
and counts: all values reach it through its globals.
"""

import functools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.overlap import check_hazards
from clcoop.algorithms.fuse.plan import Plan
from clcoop.dispatch.call import result_array
from clcoop.dispatch.workspace import Workspace
from clcoop.expr.tracer.tracer import Trace
from clcoop.runtime.device.probes import portable_is_forced
from clcoop.runtime.launch.events import ENQUEUE_LOCK, attach, waits_for
from clcoop.runtime.memory.pools import ResultArray, verdict_of
from clcoop.runtime.memory.strides import WORD_BYTES

Shortcut = Callable[[tuple[Any, ...], Any, Any], Any]  # of args, out and queue
MISS = object()
_NO_MEMORY: Any = object()  # given None, an Array would allocate
_SHARED = {
    **{"Array": cla.Array, "Error": cl.Error, "enqueue": cl.enqueue_nd_range_kernel},
    **{"LOCK": ENQUEUE_LOCK, "MISS": MISS, "PARENT": cl.mem_info.ASSOCIATED_MEMOBJECT},
    **{each.__name__: each for each in (attach, check_hazards, portable_is_forced, ResultArray)},
    **{each.__name__: each for each in (verdict_of, waits_for)},
}


def no_shortcut(args: object, out: object, queue: object) -> object:
    return MISS


def shortcut_for(
    workspace: Workspace, trace: Trace, plan: Plan, kinds: Sequence[Any], outs: Sequence[Any]
) -> Shortcut:
    """Call this after a full call, when the workspace's scratch is large enough."""
    if len(plan.passes) != 1 or plan.has_faults or not plan.extents or not workspace.in_order:
        return no_shortcut
    tiled, scalars, words, size, has_totals, views = plan.passes[0]
    kernel_name = "reduce_spans" if has_totals else "map_tiles"
    if kernel_name not in tiled.kernels:
        return no_shortcut
    kernel, scratch = (
        cl.Kernel(tiled.kernels[kernel_name].program, kernel_name),
        workspace.totals.memory,
    )
    kernel.set_arg(0, words)
    if has_totals:
        kernel.set_arg(2 + len(views), scratch)
    groups = tiled.spans(size) if has_totals else tiled.tiles(size)
    names = {
        **_SHARED,
        **{"workspace": workspace, "queue": workspace.queue, "was_portable": portable_is_forced()},
        **{"kernel": kernel, "set_arg": kernel.set_arg, "kept_alive": (tiled, scratch)},
        **{"global_size": (groups * tiled.group_size,), "local_size": (tiled.group_size,)},
        **{"replay": trace.replay, "pack": scalars.pack, "hazards": plan.hazards},
    }
    lines = [*_checks(plan, kinds, outs, names), *_hazard_check(plan), *_launch(plan, names)]
    body = "".join(f"        {line}\n" for line in lines)
    text = f"""
def again(args, out, given_queue):
    try:
{body}
    except (AttributeError, TypeError, Error):  # such as of shared virtual memory, or a full device
        return MISS
{"".join(f"    {line}{chr(10)}" for line in _results(workspace, plan, names))}"""
    exec(_compiled(text), names)
    return names["again"]  # type: ignore[return-value]


@functools.lru_cache(maxsize=256)
def _compiled(text: str) -> types.CodeType:
    return compile(text, "<clcoop.fuse>", "exec")


def _checks(
    plan: Plan, kinds: Sequence[Any], outs: Sequence[Any], names: dict[str, object]
) -> Iterator[str]:
    """They leave each given array in `array0`, `memory0`, `offset0` and so on."""
    yield "if given_queue is not None and given_queue is not queue: return MISS"
    yield f"if portable_is_forced() is not was_portable or len(args) != {len(kinds)}: return MISS"
    places = [f"args[{position}]" for position in range(len(kinds))]
    if len(outs) > 1:
        yield f"if type(out) is not tuple or len(out) != {len(outs)}: return MISS"
        places += [f"out[{number}]" for number in range(len(outs))]
    else:
        places.append("out")
    n = 0
    for number, (place, kind) in enumerate(zip(places, (*kinds, *(outs or [None])), strict=True)):
        if not isinstance(kind, tuple):
            names[f"kind{number}"] = type(None) if kind is None else kind
            yield f"if type({place}) is not kind{number}: return MISS"
            continue
        _, low, high = plan.extents[n]
        names |= {f"kind{number}": kind, f"low{n}": -low, f"high{n}": high}
        yield f"array{n} = x = {place}"
        yield "if not isinstance(x, Array) or x.queue is not queue: return MISS"
        yield f"memory{n}, offset{n} = x.base_data, x.offset"
        kind_now = f"(x.dtype, x.shape, x.strides, offset{n} % {WORD_BYTES})"
        yield f"if {kind_now} != kind{number}: return MISS"
        yield f"if not low{n} <= offset{n} <= memory{n}.size - high{n}: return MISS"
        yield "if x.allocator is not None and verdict_of(x) is not None: return MISS"
        n += 1
    yield "if (values := replay(args)) is None: return MISS"


def _hazard_check(plan: Plan) -> Iterator[str]:
    """Most pairs are the very same array, or lie in different buffers."""
    tests = []
    for written, other, may_coincide, _ in plan.hazards:
        a, b = written.array, other.array
        test = f"root{a} == root{b}"
        if may_coincide and written.field_offset == other.field_offset:
            test = f"array{a} is not array{b} and {test}"
        tests.append(test)
    for n in sorted({view.array for hazard in plan.hazards for view in hazard[:2]}):
        yield f"parent = memory{n}.get_info(PARENT)"
        yield f"root{n} = memory{n}.int_ptr if parent is None else parent.int_ptr"
    if tests:
        lists = f"{_each('memory%', plan)}, {_each('offset%', plan)}"
        yield f"if {' or '.join(tests)}: check_hazards(hazards, {lists})"


def _launch(plan: Plan, names: dict[str, object]) -> Iterator[str]:
    for view, nbytes in plan.new:
        names[f"nbytes{view.array}"] = nbytes
        yield f"memory{view.array}, offset{view.array} = workspace.pool.take(nbytes{view.array}), 0"
    views = plan.passes[0].views
    offsets = "".join(f"offset{array}{f' + {more:d}' * bool(more)}, " for array, more in views)
    yield f"packed, event_lists = pack(({offsets}), values), {_each('array%.events', plan)}"
    yield "with LOCK:"
    yield "    kernel._set_arg_buf(1, packed)"  # set_arg takes 8 us to find out that it has bytes
    for place, (array, _) in enumerate(views, start=2):
        yield f"    set_arg({place}, memory{array})"
    yield "    waits = waits_for(queue, True, event_lists) or None"
    yield "    event = enqueue(queue, kernel, global_size, local_size, None, waits)"
    yield "    attach(queue, event, event_lists)"


def _results(workspace: Workspace, plan: Plan, names: dict[str, object]) -> Iterator[str]:
    """A new array copies a model's attributes, which is several times quicker than making one."""
    for view, _ in plan.new:
        n, origin = view.array, workspace.origin
        model = result_array(
            workspace, origin, _NO_MEMORY, view.shape, view.dtype, [], view.strides
        )
        names[f"model{n}"] = vars(model).copy()
        yield f"array{n} = x = object.__new__(ResultArray)"
        yield f"x.__dict__ = model{n}.copy()"
        yield f"x.base_data, x.events = memory{n}, [event]"
    if plan.new:
        yield "workspace.pool.trim()"
    returned = [f"array{number}" for number in plan.returned]
    yield f"return ({', '.join(returned)},)" if plan.is_tuple else f"return {''.join(returned)}"


def _each(pattern: str, plan: Plan) -> str:
    """A tuple with an entry for each given array."""
    return f"({''.join(pattern.replace('%', str(n)) + ', ' for n in range(len(plan.extents)))})"
