"""What all fused kernels share: their generated code, and their arguments. See arrays.cl."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
from pyopencl import cltypes

from clcoop.algorithms.fuse.kernels.layout import Layout
from clcoop.algorithms.fuse.memory import View
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import as_macros, for_each
from clcoop.expr.operators import needs_order, operator_on
from clcoop.expr.tracer.code import Code, ScalarStruct, value_of
from clcoop.expr.tracer.graph import Step
from clcoop.expr.tracer.recording import INDEX
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.device.workarounds import suits_vectors
from clcoop.runtime.dtypes import WORDS, DType
from clcoop.runtime.launch.prepared import Slot
from clcoop.runtime.memory.strides import Shape

POINTER_BYTES = 8


class Work(NamedTuple):
    """What one kernel computes. A load's detail is the number of its input."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    totals: tuple[tuple[int, str], ...]  # each one's step and operator

    @property
    def is_ordered(self) -> bool:
        return any(needs_order(op, self.steps[step].dtype) for step, op in self.totals)

    def row_totals(self) -> dict[int, int]:
        """The steps that are totals along rows. Each has the number of those that it follows."""
        levels: list[int] = []
        for step in self.steps:
            levels.append(max(map(levels.__getitem__, step.operands), default=0))
            levels[-1] += step.op == "total"
        return {n: levels[n] - 1 for n, step in enumerate(self.steps) if step.op == "total"}


class Job(NamedTuple):
    """A kernel's work and its views, which all have its shape."""

    work: Work
    shape: Shape
    axes: tuple[int, ...]  # of its rows or its columns, if it has any
    inputs: tuple[View, ...]
    targets: tuple[View, ...]  # of the outputs, and then of the totals
    reaches: tuple[View, ...]  # all that each input may read
    length: View | None  # of the List that the first axis is as long as
    faults_array: int | None
    is_whole_total: bool  # whether it has totals, and those are of all items

    @property
    def views(self) -> tuple[View, ...]:
        return *self.inputs, *self.targets

    @property
    def has_list(self) -> bool:
        return self.length is not None

    @property
    def most(self) -> int:
        return self.shape[0] if self.has_list else 0

    @property
    def has_work(self) -> bool:
        """A total of no items is still written."""
        if not self.work.totals:
            return 0 not in self.shape
        return self.is_whole_total or all(n for a, n in enumerate(self.shape) if a not in self.axes)


class Moves(NamedTuple):
    """All about a view that the kernel's code depends on."""

    dtype: DType
    alignment: int
    access: str
    across: int  # the step to the next row if the code knows it, and else -1


class Form(NamedTuple):
    """All that the generated code depends on."""

    work: Work
    arrays: tuple[Moves, ...]
    chunk_items: int
    lanes: int
    settings: tuple[tuple[str, object], ...]


def form_of(
    job: Job,
    layout: Layout,
    accesses: Sequence[str],
    chunk_items: int,
    lanes: int,
    across: Sequence[int] = (),
) -> Form:
    steps = across or [-1] * len(accesses)
    arrays = tuple(
        Moves(view.dtype, each.alignment, "faults" if view.array == job.faults_array else own, step)
        for view, each, own, step in zip(job.views, layout.arrays, accesses, steps, strict=True)
    )
    rank = len(layout.lengths)
    settings = {
        "RANK": rank,
        "INNER_RANK": layout.inner_rank,
        "ARRAY_COUNT": len(arrays),
        "LANES": lanes,
        "MARGIN": chunk_items * ("shifted" in accesses),
        "IS_SMALL": rank > 1 and math.prod(job.shape) < 2**30,
        "HAS_LIST": job.has_list,
        "LIST_IS_ROW": _list_is_row(job, layout),
    }
    return Form(job.work, arrays, chunk_items, lanes, (*settings.items(),))


def _list_is_row(job: Job, layout: Layout) -> bool:
    """Whether its length is that of the rows, and not their number."""
    is_one_row = len(layout.lengths) == layout.inner_rank
    return job.has_list and (0 in job.axes if job.axes else is_one_row)


# ---- Arguments


class Place(NamedTuple):
    """Where a call keeps one of its arrays."""

    memory: Slot | None
    start: int  # the place of its offset among the call's values, or 0 if it has none
    operand: Operand | None = None


Places = Mapping[int, Place]  # by the number of each array
Launcher = Callable[[Plan, Places], None]
Binder = Callable[[Plan, Places], list[object]]  # it gives the FUSE_PARAMETERS


def binder(
    target: Target, job: Job, layout: Layout, *tiles: int, other_bytes: int = POINTER_BYTES
) -> Binder:
    """Call it before the build, which too many arguments fail. `tiles` are for `Layout.words`."""
    lengths, share = [job.length] if job.length else [], layout.row_count
    share = layout.row_items if _list_is_row(job, layout) else share
    words = layout.words(*tiles, more=(job.most, share // max(job.most, 1)) * job.has_list)
    views, indices = job.views, [each for view in job.inputs for each in view.index_strides]
    scalars = ScalarStruct(dict(enumerate(job.work.steps)), longs=len(views) + len(indices))
    needed = len(words) + scalars.size + POINTER_BYTES * len([*lengths, *views]) + other_bytes
    pack = scalars.pack
    if needed > (room := target.device.max_parameter_size):
        raise ValueError(
            f"this function's arrays and scalars need {needed} bytes of kernel arguments, and the"
            f" device allows {room}: split it in two"
        )

    def arguments(plan: Plan, places: Places) -> list[object]:
        starts = [(places[view.array].start, view.offset) for view in views]
        starts += [(0, stride) for stride in indices]
        if len(starts) < 2 or any(more or not at for at, more in starts):
            packed = plan.compute(
                lambda tape, values: pack([(at and values[at]) + more for at, more in starts], tape)
            )
        else:
            offsets = operator.itemgetter(*(at for at, _ in starts))
            packed = plan.compute(lambda tape, values: pack(offsets(values), tape))
        return [words, packed, *(places[view.array].memory for view in (*lengths, *views))]

    return arguments


# ---- Generated code


@cached
def generated(form: Form) -> str:
    return _Generator(form).text()


class _Generator:
    """The code that arrays.cl lists."""

    def __init__(self, form: Form) -> None:
        self._form, work = form, form.work
        steps = dict(enumerate(work.steps))
        self._code, self._item_code = Code(steps, form.lanes), Code({})
        self._scalars = ScalarStruct(steps)
        first_output = len(form.arrays) - len(work.outputs) - len(work.totals)
        roles = ["input"] * first_output + ["output"] * len(work.outputs)
        roles += ["total"] * len(work.totals)
        self._arrays = {f"{role}{n}": form.arrays[n] for n, role in enumerate(roles)}
        names = list(self._arrays)
        self._inputs, self._outputs = (
            names[:first_output],
            names[first_output:][: len(work.outputs)],
        )
        # Each total's number, the step of its items, and its operator.
        self._totals = {
            names[number]: (number, *total)
            for number, total in enumerate(work.totals, len(names) - len(work.totals))
        }
        for number, level in work.row_totals().items():
            step = work.steps[number]
            self._totals[f"row_total{number}"] = level, step.operands[0], cast(str, step.detail)

    def text(self) -> str:
        form, arrays = self._form, self._arrays
        parts = [self._types(name, moves) for name, moves in arrays.items()]
        entries = {name: (name, n, each.access) for n, (name, each) in enumerate(arrays.items())}
        staged = [name for name, each in arrays.items() if each.access in ("crossed", "staged")]
        for role, names in {"INPUT": self._inputs, "OUTPUT": self._outputs}.items():
            parts.append(for_each(role, map(entries.__getitem__, names)))
            parts.append(for_each(f"STAGED_{role}", (entries[n] for n in names if n in staged)))
        parts.append(for_each("ARRAY", entries.values()))
        parts.append(for_each("TOTAL", ((n, each[0], "none") for n, each in self._totals.items())))
        parts += [self._total(name, step, op) for name, (_, step, op) in self._totals.items()]
        indices = sum(len(step.operands) for step in form.work.steps if step.op == "load")
        fields = f"long offsets[{len(arrays) + indices}]; {self._scalars.fields()}"
        parts.append(f"typedef struct {{ {fields} }} call_values;")
        known = "".join(f"{name}_item {name}; " for name in self._totals) or "char unused;"
        parts += [f"typedef struct {{ {known} }} fused_totals;", self._compute()]
        helpers = self._code.helpers | self._item_code.helpers
        macros = as_macros({**dict(form.settings), "HAS_STAGE": bool(staged)})
        return "\n".join([*helpers.values(), *parts, macros])

    def _types(self, name: str, moves: Moves) -> str:
        stored, aligned = self._item_code.stored_type(moves.dtype), f"aligned({moves.alignment})"
        text = f"typedef {stored} __attribute__(({aligned})) {name}_stored;"
        text += f"\n#define {name}_ACROSS {moves.across}\n"
        if name in self._totals:
            return text
        held = INDEX if moves.access == "gathered" else moves.dtype
        return text + self._held_types(name, held, f" __attribute__(({aligned}))")

    def _held_types(self, name: str, dtype: DType, attribute: str = "") -> str:
        item, lanes = self._item_code.stored_type(dtype), self._code.stored_type(dtype)
        if self._form.lanes == self._form.chunk_items:
            word = lanes + attribute
        else:
            word = WORDS.get(self._form.chunk_items * dtype.itemsize, "uchar")  # or it is unused
        return (
            f"typedef {item} {name}_item; typedef {lanes} {name}_lanes; typedef {word} {name}_word;"
        )

    def _total(self, name: str, step: int, op: str) -> str:
        item, lanes = self._form.work.steps[step].dtype, self._form.lanes
        mask = self._code.value_type(np.dtype(f"i{min(item.itemsize, 8)}"))
        types = f"{self._held_types(name, item)} typedef {mask} {name}_mask;"
        if op.startswith("arg"):
            return types
        if item.kind == "b":
            item, op = np.dtype(np.uint8), "max" if op in ("add", "max") else "min"
        vector = item if lanes == 1 else getattr(cltypes, self._code.value_type(item))
        functions = operator_on(name, op, item) + operator_on(f"{name}_lanes", op, vector)
        is_ordered = lanes > 1 and needs_order(op, item)
        gather = f"LANES_PRODUCT({name}, lanes)" if is_ordered else "(lanes)"
        return f"{types}\n{functions}#define {name}_gather(lanes) {gather}"

    def _compute(self) -> str:
        work, code, arrays = self._form.work, self._code, self._arrays
        index_strides = iter(range(len(arrays), 2**31))

        def given(step: Step) -> str:
            if step.op == "total":
                return f"known->row_total{work.steps.index(step)}"
            if step.op == "scalar":
                return f"values->{self._scalars.field(step)}"
            name = f"input{step.detail}"
            if not step.operands:
                return name
            steps = (
                f"{value_of(n)} * values->offsets[{next(index_strides)}]" for n in step.operands
            )
            return f"*(global const {name}_stored *)({name} + {' + '.join(steps)})"

        parameters = [
            f", global const char *{name}"
            if arrays[name].access == "gathered"
            else f", {name}_lanes {name}"
            for name in self._inputs
        ]
        parameters += [f", {name}_lanes *{name}" for name in (*self._outputs, *self._totals)]
        results = [
            f"*{name} = {code.stored(value_of(step), arrays[name].dtype)};"
            for name, step in zip(self._outputs, work.outputs, strict=True)
        ]
        results += [f"*{name} = {value_of(step)};" for name, (_, step, _) in self._totals.items()]
        return f"""
static inline __attribute__((always_inline))
void compute(const call_values *values, const fused_totals *known{"".join(parameters)}) {{
{code.statements(given)}    {" ".join(results)}
}}"""


def has_vectors(target: Target, work: Work) -> bool:
    """Whether a CPU may compute many items at once. A gather takes one at a time."""
    has_gathers = any(step.op == "load" and step.operands for step in work.steps)
    return not has_gathers and suits_vectors(target.device, work.steps)
