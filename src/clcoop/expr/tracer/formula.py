"""What a traced function computes, without any value that may change between calls."""

from collections.abc import Collection
from typing import NamedTuple

from clcoop.expr.tracer.graph import ArraySource, Step
from clcoop.expr.tracer.views import Shaped
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.strides import MOST_ITEMS


class Result(NamedTuple):
    step: int
    shape: Shaped
    argument: ArraySource | None = None  # the array, or the part of one, that it replaces
    width: int = 1  # of vectors, whose components are the last axis


class Total(NamedTuple):
    """Items combined along some axes, which each keep a length of one."""

    op: str  # as `reduce` names it, or argmin or argmax
    items: Result
    axes: tuple[int, ...]
    dtype: DType

    @property
    def shape(self) -> Shaped:
        return self.items.shape.reduced(self.axes)


class Assembly(NamedTuple):
    """An array that is written whole, and then in parts."""

    writes: tuple[Result, ...]
    dtype: DType

    @property
    def shape(self) -> Shaped:
        return self.writes[0].shape


Intermediate = Total | Assembly


class ListRule(NamedTuple):
    """What the function needs of a List's length."""

    position: int
    fewest: int = 0
    most: int = MOST_ITEMS
    equal_to: int | None = None  # another one's position


def rule_for(position: int, rules: Collection[ListRule]) -> ListRule:
    """All that holds for a List. It is `equal_to` the first of those that are as long."""
    equal, pairs = {position}, [{one, other} for one, _, _, other in rules if other is not None]
    for _ in pairs:
        equal = equal.union(*(pair for pair in pairs if pair & equal))
    own = [rule for rule in rules if rule.position in equal]
    fewest, most = max(rule.fewest for rule in own), min(rule.most for rule in own)
    return ListRule(position, fewest, most, min(equal))


class Formula(NamedTuple):
    steps: tuple[Step, ...]
    returned: tuple[Result, ...]
    is_tuple: bool
    assigned: tuple[Result, ...]  # in place, and in this order
    faults: tuple[Result, ...]  # error bits, for where only the items show that NumPy would raise
    intermediates: tuple[Intermediate, ...]  # arrays whose positions follow the arguments'
    list_rules: tuple[ListRule, ...]
