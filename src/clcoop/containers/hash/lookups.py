"""Plans that look keys up, erase them, or copy a table's contents."""

from pathlib import Path

import numpy as np

from clcoop.algorithms.keyed.job import KeyList
from clcoop.containers.hash import job
from clcoop.containers.hash.job import Action, Values
from clcoop.dispatch.lengths import new_like
from clcoop.dispatch.operands import Operand, Side, Value
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.tiling import Tiled, Totals, build_tiled, ordered_passes
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import unsigned
from clcoop.structures.hash.layout import TableLayout

_BLOCK_SLOTS = 16
_RESULTS = {Action.CONTAINS: np.dtype(np.bool_), Action.NUMBER: np.dtype(np.int64)}


def plan_each_key(
    plan: Plan,
    layout: TableLayout,
    action: Action,
    state: Operand,
    slots: Value,
    seed: Value,
    given: Operand,
    default: Operand | None,
) -> Operand | None:
    table, keys = job.given_table(plan, layout, state, slots, seed), plan.read(given)
    dtype = default.dtype if default else _RESULTS.get(action)
    out = None if dtype is None else new_like(plan, keys, dtype)
    listed = KeyList(keys, keys.length, keys.size, 0, None)
    job.for_each_key(plan, action, table, listed, Values(default), out)
    return out


def plan_contents(
    plan: Plan, layout: TableLayout, count: int, state: Operand, slots: Value, seed: Value
) -> tuple[Operand, Operand]:
    """The keys and the values of a table that has `count`. A set's values are empty."""
    table, dtype = job.given_table(plan, layout, state, slots, seed), layout.value_dtype
    keys = plan.new_array((count,), layout.key_dtype)
    values = plan.new_array((0,), unsigned(4)) if dtype is None else plan.new_array((count,), dtype)
    if count:
        views = [job.first_words(each) for each in (keys, values)]
        tiled = _program(plan.target, layout._replace(capacity=0), *(each.side for each in views))
        blocks = -(-layout.slots // _BLOCK_SLOTS)
        arguments = *table.arguments, blocks, job.scattering_step(blocks), *views
        ordered_passes(plan, tiled, blocks, *arguments)
    return keys, values


@cached
def _program(target: Target, layout: TableLayout, keys: Side, values: Side) -> Tiled:
    entry, tiling = Path(__file__).with_name("contents.cl"), job.tiles_of(target, 256)
    settings = {**job.table_settings(layout, Values()), "BLOCK_SLOTS": _BLOCK_SLOTS}
    totals = {"op": Totals(4, commutes=True, is_exact=True)}
    return build_tiled(
        target, entry, "contents", tiling, {"keys": keys, "x": values}, totals, settings
    )
