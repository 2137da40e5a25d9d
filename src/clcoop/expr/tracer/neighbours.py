"""In a stencil, ``u[-1, 0]`` is `u` as seen from one cell further along the first axis."""

import operator
from typing import Any

from clcoop.expr.tracer.graph import Step, Term
from clcoop.expr.tracer.recording import Value
from clcoop.expr.tracer.refusals import refusal


def offsets_in(key: Any, rank: int) -> tuple[int, ...]:
    example = f"u[{', '.join(['-1', '0', '0'][:rank])}]"
    parts = key if type(key) is tuple else (key,)
    try:
        if any(isinstance(part, bool) for part in parts):
            raise TypeError
        offsets = tuple(map(operator.index, parts))
    except TypeError:
        raise refusal(
            f"a stencil's indices are whole offsets from the cell, as in {example}, not {key!r}"
        ) from None
    if len(offsets) != rank:
        raise refusal(
            f"the grid has {rank} {'axis' if rank == 1 else 'axes'}, so an index needs as many"
            f" offsets, as in {example}, not {len(offsets)}"
        )
    return offsets


def shifted(value: Value, offsets: tuple[int, ...]) -> Value:
    if not any(offsets):
        return value
    term: Term = value.term
    return Value(term.graph.add(Step("shift", term.dtype, (term.number,), offsets)), value.shape)
