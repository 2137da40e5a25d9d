"""Joins multiplications to additions, which nearly halves a stencil's arithmetic.

A compiler would choose differently from kernel to kernel. Chosen here, each gives the same bits.
"""

from collections import Counter
from collections.abc import Sequence

from clcoop.expr.tracer.graph import Graph, Step, Term, needed_for


def contracted(steps: tuple[Step, ...], result: int) -> tuple[tuple[Step, ...], int]:
    """The new steps, and the result's number among them."""
    needed = needed_for(steps, [result])
    uses = Counter(operand for step in needed.values() for operand in step.operands)
    products = {
        number
        for number, step in needed.items()
        if step.op == "multiply" and step.dtype.kind == "f" and uses[number] == 1
    }
    absorbed = {  # by each sum
        number: max(products.intersection(step.operands))
        for number, step in needed.items()
        if step.op in ("add", "subtract")
        and products.intersection(step.operands)
        # Of two products only one could go unrounded, and then equal ones would not cancel.
        and not all(steps[each].op == "multiply" for each in step.operands)
    }
    graph, terms, gone = Graph(), dict[int, Term](), set(absorbed.values())
    for number, step in needed.items():
        if number in absorbed:
            terms[number] = _fused(steps, step, absorbed[number], terms)
        elif number not in gone:
            operands = tuple(terms[each].number for each in step.operands)
            terms[number] = graph.add(step._replace(operands=operands))
    return graph.steps(), terms[result].number


def _fused(steps: Sequence[Step], total: Step, product: int, terms: dict[int, Term]) -> Term:
    left, right = (terms[each] for each in steps[product].operands)
    is_first = total.operands[0] == product
    other = terms[total.operands[is_first]]
    if total.op == "subtract":
        left, other = (left, -other) if is_first else (-left, other)
    return left.apply("fma", right, other)
