"""The program of one fused kernel."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyopencl import cltypes

from clcoop.algorithms.fuse.layout import ChunkForm, Moves
from clcoop.dispatch.programs import for_each
from clcoop.dispatch.tiling import Tiled, TileShape, Totals, build_tiled, group_size_for
from clcoop.expr.c_types import HALF
from clcoop.expr.operators import needs_order, operator_on
from clcoop.expr.tracer.code import Code, ScalarStruct, value_of
from clcoop.expr.tracer.graph import ArraySource, Step
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import WORDS, DType
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import FUSE_POLICIES, FUSED_TOTAL_POLICIES, TilePolicy

_MOST_BATCH_ROWS = 4  # each is one more copy of the function's code


class Work(NamedTuple):
    """What one kernel computes."""

    steps: tuple[tuple[int, Step], ...]
    sources: tuple[ArraySource, ...]
    outputs: tuple[int, ...]
    totals: tuple[tuple[int, str], ...]  # each one's step and operator

    @property
    def is_ordered(self) -> bool:
        return any(needs_order(op, dict(self.steps)[step].dtype) for step, op in self.totals)


def policy_for(target: Target, work: Work) -> TilePolicy:
    return look_up(FUSED_TOTAL_POLICIES if work.totals else FUSE_POLICIES, target.device)


@cached
def fused_program(target: Target, work: Work, form: ChunkForm) -> Tiled:
    policy, arrays = policy_for(target, work), (*form.inputs, *form.outputs, *form.totals)
    tiling = _tiling(policy, target, form)
    is_serial = tiling.group_size == 1
    lanes = form.chunk_items if is_serial else 1
    scalars = ScalarStruct(dict(work.steps), longs=len(arrays))
    settings = {
        "RANK": form.rank,
        "ARRAY_COUNT": len(arrays),
        "ANCHOR": form.anchor,
        "ANCHOR_ITEM_BYTES": arrays[form.anchor].dtype.itemsize,
        "MARGIN": form.chunk_items * any(each.access == "shifted" for each in form.inputs),
        "LANES": lanes,
        "BATCH_ROWS": 1 if is_serial else tiling.rows,
        "HAS_TOTALS": bool(work.totals),
        "IS_ORDERED": work.is_ordered,
    }
    operators = {"op": Totals(16 * max(len(work.totals), 1), not work.is_ordered, is_exact=False)}
    entry, code = Path(__file__).with_name("fuse.cl"), _Generator(work, form, lanes, scalars).text()
    return build_tiled(target, entry, "fuse", tiling, {}, operators, settings, code)


def _tiling(policy: TilePolicy, target: Target, form: ChunkForm) -> TileShape:
    moving = [each.dtype.itemsize for each in form.inputs if each.access != "repeated"]
    item_bytes = sum(moving) or max(each.dtype.itemsize for each in form.outputs + form.totals)
    if policy.group_size == 1:
        rows = max(policy.serial_bytes // (4 * form.chunk_items), 1)
        return TileShape(policy, item_bytes, 1, rows, form.chunk_items)
    items = min(policy.most_items, policy.held_bytes // item_bytes)
    rows = min(max(items // form.chunk_items, 1), _MOST_BATCH_ROWS)
    group_size = group_size_for(target, policy.group_size)
    return TileShape(policy, item_bytes, group_size, rows, form.chunk_items)


class _Generator:
    """The code that fuse_chunks.cl lists."""

    def __init__(self, work: Work, form: ChunkForm, lanes: int, scalars: ScalarStruct) -> None:
        self._work, self._form, self._lanes, self._scalars = work, form, lanes, scalars
        self._code, self._item_code = Code(dict(work.steps), lanes), Code({})
        self._inputs = {f"input{n}": each for n, each in enumerate(form.inputs)}
        self._outputs = {f"output{n}": each for n, each in enumerate(form.outputs)}
        self._totals = {f"total{n}": each for n, each in enumerate(form.totals)}

    def text(self) -> str:
        arrays = self._inputs | self._outputs | self._totals
        parts = [self._types(array, moves) for array, moves in arrays.items()]
        entries = [(name, n, each.access) for n, (name, each) in enumerate(arrays.items())]
        roles = {"INPUT": self._inputs, "OUTPUT": self._outputs, "TOTAL": self._totals}
        for role, names in roles.items():
            parts.append(for_each(role, (entry for entry in entries if entry[0] in names)))
        fields = f"long offsets[{len(arrays)}]; {self._scalars.fields()}"
        parts.append(f"typedef struct {{ {fields} }} call_values;")
        for total, (_, op) in zip(self._totals, self._work.totals, strict=True):
            parts.append(self._operator(total, op, self._totals[total].dtype))
        parts.append(self._compute())
        helpers = self._code.helpers | self._item_code.helpers
        return "\n".join([*helpers.values(), *parts])

    def _types(self, array: str, moves: Moves) -> str:
        """A total's items are the values that it combines."""
        dtype, count = moves.dtype, self._form.chunk_items
        stored, aligned = self._item_code.stored_type(dtype), f"aligned({moves.alignment})"
        held = Code.value_type if array in self._totals else Code.stored_type
        item, lanes = held(self._item_code, dtype), held(self._code, dtype)
        if self._lanes == count:
            word = f"{lanes} __attribute__(({aligned}))"
        else:
            word = WORDS.get(count * dtype.itemsize, "uchar")  # unused where there is none
        return (
            f"typedef {stored} __attribute__(({aligned})) {array}_stored;"
            f" typedef {item} {array}_item; typedef {lanes} {array}_lanes;"
            f" typedef {word} {array}_word;"
        )

    def _operator(self, total: str, op: str, dtype: DType) -> str:
        item = np.dtype(np.float32) if dtype == HALF else dtype
        if dtype.kind == "b":
            item, op = np.dtype(np.uint8), "max" if op in ("add", "max") else "min"
        vector = item if self._lanes == 1 else getattr(cltypes, self._code.value_type(item))
        functions = operator_on(total, op, item) + operator_on(f"{total}_lanes", op, vector)
        gather = (
            f"LANES_PRODUCT({total}, lanes)"
            if self._lanes > 1 and needs_order(op, dtype)
            else "(lanes)"
        )
        functions += f"#define {total}_gather(lanes) {gather}\n"
        stored = "value != 0" if dtype.kind == "b" else self._item_code.stored("value", dtype)
        signature = f"{self._item_code.stored_type(dtype)} {total}_store({total}_item value)"
        return f"{functions}static inline {signature} {{ return {stored}; }}"

    def _compute(self) -> str:
        work, code = self._work, self._code

        def given(step: Step) -> str:
            if isinstance(step.detail, ArraySource):
                return f"input{work.sources.index(step.detail)}"
            return f"values->{self._scalars.field(step)}"

        parameters = [f", {array}_lanes {array}" for array in self._inputs]
        parameters += [f", {array}_lanes *{array}" for array in self._outputs | self._totals]
        results = [
            f"*{array} = {code.stored(value_of(step), moves.dtype)};"
            for (array, moves), step in zip(self._outputs.items(), work.outputs, strict=True)
        ]
        results += [
            f"*{total} = {value_of(step)};"
            for total, (step, _) in zip(self._totals, work.totals, strict=True)
        ]
        return f"""
static inline void compute(const call_values *values{"".join(parameters)}) {{
{code.statements(given)}    {" ".join(results)}
}}"""
