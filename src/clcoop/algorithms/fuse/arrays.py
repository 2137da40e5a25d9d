"""The arrays of a fused call: those that it is given, its results, and its scratch."""

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clcoop.algorithms.fuse.memory import View
from clcoop.expr.tracer.formula import Formula, ListRule, rule_for
from clcoop.expr.tracer.graph import ArraySource
from clcoop.expr.tracer.recording import INDEX
from clcoop.expr.tracer.views import Shaped
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.error_state import FAULTS_OFFSET
from clcoop.runtime.memory.strides import MOST_ITEMS, Kind, dense_strides


class Role(enum.Enum):
    GIVEN = enum.auto()
    RESULT = enum.auto()
    SCRATCH = enum.auto()
    LENGTH = enum.auto()  # a List's state
    FAULTS = enum.auto()  # the call's error state


class Array(NamedTuple):
    role: Role
    view: View
    list_position: int | None = None  # of the argument that it is as long as, or whose length it is


class Arrays:
    """Those that are given come first, with None for an argument or an `out` that is no array."""

    def __init__(self, formula: Formula, labels: Sequence[str], kinds: Sequence[Kind | None]):
        self.all: list[Array | None] = []
        for label, kind in zip(labels, kinds, strict=True):
            place = kind and (kind.dtype, kind.shape, kind.strides, kind.misalignment)
            self.all.append(
                Array(Role.GIVEN, View(label, len(self.all), *place)) if place else None
            )
        self._kinds, self._rules = kinds, list(formula.list_rules)
        self._lengths: dict[int, View] = {}
        self.faults_array: int | None = None
        self.intermediates: dict[int, View] = {}  # by position

    def given(self, position: int) -> View:
        array = self.all[position]
        assert array is not None
        return array.view

    def is_given(self, view: View) -> bool:
        return view.array < len(self._kinds)

    def add(self, role: Role, dtype: DType, shape: Shaped, order: str = "C") -> View:
        strides = dense_strides(shape.lengths, dtype.itemsize, order)
        view = View(f"the {role.name.lower()}", len(self.all), dtype, shape.lengths, strides)
        self.all.append(Array(role, view, shape.list_position))
        return view

    def faults(self) -> View:
        if self.faults_array is None:
            self.faults_array = self.add(Role.FAULTS, np.dtype(np.uint32), Shaped()).array
        return self.given(self.faults_array).moved(FAULTS_OFFSET)

    def length(self, position: int) -> View:
        if position not in self._lengths:
            self._lengths[position] = self.add(Role.LENGTH, INDEX, Shaped((), position))
        return self._lengths[position]

    def whole(self, source: ArraySource) -> View:
        """The array or the field that a source is a view of."""
        if source.is_length:
            return self.length(source.position)
        if source.position in self.intermediates:
            return self.intermediates[source.position]
        view = self.given(source.position).expanded()
        for name in source.fields:
            view = view.field(name).expanded()
        return view

    # ---- Lists

    def limit(self, position: int, most: int) -> None:
        self._rules.append(ListRule(position, most=most))

    def rule(self, position: int) -> ListRule:
        return rule_for(position, self._rules)

    def shape(self, shape: Shaped) -> Shaped:
        """As a kernel takes it. A List that is longer than that fails."""
        if shape.list_position is not None:
            _, _, most, first = self.rule(shape.list_position)
            shape = Shaped((most, *shape.lengths[1:]), first)
        if (size := math.prod(shape.lengths)) > MOST_ITEMS:
            raise ValueError(f"the arrays broadcast to {size} items, and the most is 2^40 - 1")
        return shape
