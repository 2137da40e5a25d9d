"""What an algorithm does for arguments of some kinds: its results, its scratch and its launches.

A planner checks the arguments and fills a plan in, once, or again if a kernel does not fit. call.py
then runs the plan for each call whose arguments are of the same kinds. docs/extending.md has an
example.
"""

import math
import struct
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.dispatch.operands import OBJECT, PLACES, Operand, Value, check_fits, not_an_array
from clcoop.expr.tracer.tracer import Trace
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.fitting import check_fit
from clcoop.runtime.launch.prepared import BareKernel, PreparedLaunch, SizedLaunch, Slot
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.strides import MOST_ITEMS, Kind, Shape, kind_of, list_kind
from clcoop.runtime.pyopencl_compat import array_attributes
from clcoop.structures.list.stripes import setup_of

Argument = Operand | Value | None
Compute = Callable[[Any, list[Any]], object]  # of the scalars, and of the call's values by place
Traces = dict[Hashable, tuple[Trace, list[Any]]]
PASSING_RULE = struct.Struct("=2Qq2?6x")  # as in private/passing.h


class ListInput(NamedTuple):
    """The results fail if this list has, or if its length is out of bounds."""

    place: int
    fewest: int
    most: int


class ListOutput(NamedTuple):
    place: int
    kind: Kind
    state_bytes: int
    is_new: bool
    blank_place: int | None  # of a state that they zero, for the next list that is emptied
    length_of: int | None  # the place of the input whose length it gets, unless they set it
    inherits: bool  # whether it gets the inputs' errors, unless they set those too


class Plan:
    def __init__(self, target: Target, arguments: int) -> None:
        self.target, self.places = target, arguments * PLACES
        self.launches: list[SizedLaunch] = []
        self.failing_launches: dict[Hashable, Any] = {}  # with deferred.py's
        self.arrays_read: set[int] = set()  # all these numbers are places among a call's values
        self.lists_read: list[ListInput] = []
        self.arrays_written: list[int] = []
        self.lists_written: list[ListOutput] = []
        self.lists_moved: list[int] = []  # of those, to new memory: the launches read the old
        self.lists_extended: list[int] = []
        self.comparisons: list[tuple[int, Slot | None, int]] = []  # of `require_length`
        self.new_arrays: list[tuple[int, int, dict[str, Any]]] = []  # with bytes and attributes
        self.pooled_scratch: list[tuple[int, int]] = []  # with bytes
        self.kept_scratch: list[tuple[int, int, bool]] = []  # with bytes, and whether it is stamped
        self.computed: list[tuple[int, Compute]] = []
        self.faults_place: int | None = None
        self.passing_place: int | None = None
        self.zeroes_faults = False  # in its first launch
        self.inherits_after: int | None = None  # so many launches, if not all
        self.read_scalars: Callable[[Sequence[Any]], Any] | None = None
        self.first_scalars: Any = None
        self.checks_at_once = False  # whether the call waits to raise errors, and so fails no `out`
        self.overlaps: Hashable = None  # of the arguments that it is for, if it writes to any
        self.traces: Traces = {}  # while it is planned, with those of earlier tries
        self.traffic = 0  # the fewest bytes that it can move, if its planner says
        self.returned: Callable[[list[Any]], Any] = lambda values: None
        self.blank_values: list[object] = []
        self._named_scratch: dict[Hashable, Operand] = {}

    # ---- Inputs

    def read(self, x: Argument, *, fewest: int = 0, most: int = MOST_ITEMS) -> Operand:
        """Its errors pass to all that is written. A list must have `fewest` to `most` items."""
        operand = as_operand(x)
        if operand.is_list:
            self.lists_read.append(ListInput(operand.place, fewest, most))
        else:
            self.arrays_read.add(operand.place)
        return operand

    def require_length(self, x: Operand, length: Slot | None, most: int) -> None:
        """The results fail unless the list `x` has that `length`, or without one `most` items.
        Launches find that among the `faults` only if the plan writes to an array argument."""
        assert not self.zeroes_faults  # which could undo the comparison
        self.faults()
        self.comparisons.append((x.place, length, most))

    def depend_on_scalars(self, read: Callable[[Sequence[Any]], Any], first: Any) -> None:
        """`read` takes a later call's arguments, and gives its scalars in any form, or None if it
        needs another plan. `first` is what that is for the call at hand."""
        self.read_scalars, self.first_scalars = read, first

    def compute(self, function: Compute) -> Slot:
        """A kernel's argument that each call works out, as bytes or memory."""
        self.computed.append((place := self._take(1), function))
        return Slot(place)

    # ---- Outputs

    def write(self, out: Operand) -> Operand:
        """The launches replace the items of this array."""
        self.arrays_written.append(out.place)
        return out

    def new_array(self, shape: Shape, dtype: DType, steps: Shape | None = None) -> Operand:
        """In C order, unless `steps` are other strides without gaps."""
        size, steps = math.prod(shape), steps or strides.dense_strides(shape, dtype.itemsize)
        check_fits("the result", size, dtype, self.target.device.max_mem_alloc_size)
        attributes = array_attributes(self.target.context, shape, dtype, steps)
        self.new_arrays.append((place := self._take(PLACES), size * dtype.itemsize, attributes))
        return Operand("the result", kind_of(dtype, shape, steps, 0), place)

    def new_list(self, dtype: DType, capacity: int) -> Operand:
        """With that capacity, or all that a buffer holds. It needs `refill`."""
        capacity = min(capacity, setup_of(self.target, dtype.itemsize).limit)
        return Operand("the result", list_kind(dtype, capacity), self._take(PLACES))

    def refill(
        self,
        out: Operand,
        *,
        length_of: Operand | None = None,
        is_read: bool = False,
        inherits: bool = True,
    ) -> Slot | None:
        """The launches replace the items of this list, and find `out.length` zeroed.

        It ends with the length of the list `length_of`. Without one, they set its length, and zero
        any state that this returns. If it `is_read` by them, it moves to new memory first.
        Unless it `inherits` the inputs' errors, they set its errors too.
        """
        blank = self._take(1) if length_of is None and out.array is not None else None
        state_bytes = setup_of(self.target, out.dtype.itemsize).state_bytes
        sizes = list_kind(out.dtype, out.size), state_bytes
        length = length_of.place if length_of else None
        self.lists_written.append(
            ListOutput(out.place, *sizes, out.array is None, blank, length, inherits)
        )
        self.lists_moved += [out.place] * is_read
        return None if blank is None else Slot(blank)

    def again(self, x: Operand) -> Operand:
        """The same list as if it were given once more, for `refill` to leave `x` its old length."""
        place, own = self._take(PLACES), x.place + OBJECT
        self.computed.append((place + OBJECT, lambda _, values: values[own]))
        return Operand(x.label, x.kind, place, x.array)

    def extend(self, out: Operand) -> Operand:
        """The launches add to the items of this list, and to `out.length`. It keeps its errors, and
        gets the inputs' before the next launch, so that Ctrl-C cannot leave it with bad items."""
        self.inherits_after = len(self.launches)
        self.lists_extended.append(out.place)
        return out

    def faults(self) -> Slot:
        """The results' ``coop__length``, zeroed, for launches that find errors of their own."""
        self.faults_place = self.faults_place or self._take(1)
        return Slot(self.faults_place)

    def dirty_faults(self) -> Slot | None:
        """The same for the next launch to zero, which spares a command. None unless it is first."""
        if self.launches or self.comparisons or self.inherits_after is not None:
            return None
        self.zeroes_faults = True
        return self.faults()

    def all_faults(self) -> Slot:
        """The same, in which the next launches find the inputs' errors too."""
        self.inherits_after = len(self.launches)
        return self.faults()

    def passing(self) -> tuple[object, ...]:
        """The PASSING_PARAMETERS, for a launch that reads no result's length or errors."""
        unused = bytes(PASSING_RULE.size), None, None
        if self.passing_place:
            return unused
        self.passing_place = first = self._take(3)
        self.blank_values[-3:] = unused
        return tuple(map(Slot, range(first, first + 3)))

    # ---- Scratch and launches

    def scratch(self, nbytes: int) -> Slot:
        """Dirty memory."""
        self.pooled_scratch.append((place := self._take(1), nbytes))
        return Slot(place)

    def scratch_array(self, shape: Shape, dtype: DType, name: str = "") -> Operand:
        """The same, as a view in C order. Equal requests with a `name` share their memory."""
        if name:
            if (key := (name, shape, dtype)) not in self._named_scratch:
                self._named_scratch[key] = self.scratch_array(shape, dtype)
            return self._named_scratch[key]
        size, steps = math.prod(shape), strides.dense_strides(shape, dtype.itemsize)
        check_fits("scratch", size, dtype, self.target.device.max_mem_alloc_size)
        place = self.scratch(max(size * dtype.itemsize, 1)).place
        return Operand("scratch", kind_of(dtype, shape, steps, 0), place)

    def counted_scratch(self, nbytes: int) -> Slot:
        """Memory that begins with a counter of zero, which the launches must leave so. Each
        request gets the same buffer, so a launch can have one."""
        self.kept_scratch.append((place := self._take(2), nbytes, False))
        return Slot(place)

    def stamped_scratch(self, nbytes: int) -> tuple[Slot, Slot]:
        """The same in another buffer, for one launch, and a stamp that no word of it has yet."""
        self.kept_scratch.append((place := self._take(2), nbytes, True))
        return Slot(place), Slot(place + 1, is_integer=True)

    def launch(self, kernel: BareKernel, groups: int, group_size: int, *args: object) -> None:
        """It follows the earlier ones. An argument is an Operand, a Value, a Slot or a constant."""
        check_fit(self.target, kernel, group_size)
        arguments: list[object] = []
        for each in args:
            if isinstance(each, Operand):
                arguments += [each.memory, each.offset, each.kind.axes]
            elif isinstance(each, Value):
                is_integer = isinstance(each.given, (int, np.integer))
                arguments.append(Slot(each.place + OBJECT, is_integer))
            else:
                arguments.append(each)
        sizes = (groups * group_size,), (group_size,)
        self.launches.append((PreparedLaunch(kernel, arguments), *sizes))

    def _take(self, count: int) -> int:
        self.blank_values += [None, 0, None][:count]  # a new array's offset is 0
        self.places += count
        return self.places - count


def as_operand(x: Argument, label: str = "x") -> Operand:
    if not isinstance(x, Operand):
        raise not_an_array(x.label if x else label, x and x.given)
    return x
