"""All that a stencil's kernels depend on, apart from their tiling."""

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from clcoop.expr.tracer.code import ScalarStruct
from clcoop.expr.tracer.stages import CENTRE, Offset, Read, Stage, copying_stage
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.strides import WORD_BYTES
from clcoop.stencils.planning.boundaries import MIRRORS, Sides

Margins = tuple[tuple[int, int], ...]  # the cells below and above, along each of three axes
NO_MARGINS: Margins = ((0, 0),) * 3
_FREE_STEPS = ("load", "scalar", "literal", "negative", "absolute")
_SIMPLE_STEPS = ("add", "subtract", "multiply", "fma", "where", "cast", "less", "greater", "equal")
_OTHER_STEP_COST = 8


@dataclass(frozen=True)
class Scheme:
    stages: tuple[Stage, ...]
    rank: int
    dtypes: tuple[DType, ...]  # of the inputs: the fields, then the coefficients
    sides: tuple[Sides, ...]
    strided: frozenset[int] = frozenset()  # the coefficients that are not laid out as the fields
    sourced: frozenset[int] = frozenset()  # the fields that have sources
    probed: frozenset[int] = frozenset()

    @property
    def dtype(self) -> DType:
        return self.dtypes[0]

    @property
    def fields(self) -> int:
        return len(self.stages)

    @property
    def inputs(self) -> int:
        return len(self.dtypes)

    @property
    def pointed(self) -> frozenset[int]:
        return self.sourced | self.probed

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        """It keys caches at every call, and may have thousands of steps."""
        return hash(tuple(getattr(self, each.name) for each in dataclasses.fields(self)))

    @functools.cached_property
    def array_dtypes(self) -> tuple[DType, ...]:
        return self.dtypes + self.dtypes[: self.fields]

    @functools.cached_property
    def scalars(self) -> ScalarStruct:
        steps = dict.fromkeys(step for stage in self.stages for step in stage.steps)
        return ScalarStruct(dict(enumerate(steps)))

    @functools.cached_property
    def streamed_stages(self) -> tuple[Stage, ...]:
        """Sources come after the whole step, so a field that later stages read gets a copy."""
        read = {each.array for stage in self.stages for each in stage.reads}
        copied = [field for field in sorted(self.sourced) if self.inputs + field in read]
        return self.stages + tuple(copying_stage(f, self.inputs + f, self.dtype) for f in copied)

    @functools.cached_property
    def footprints(self) -> list[list[Read]]:
        """For each streamed stage: its reads, those that stand in for them beside a side, and the
        value that a cell may keep."""
        return [
            sorted(
                {Read(stage.field, CENTRE)}.union(
                    Read(array, (plane, row, column))
                    for array, offset in stage.reads
                    for plane, row, column in itertools.product(*self._stand_ins(array, offset))
                )
            )
            for stage in self.streamed_stages
        ]

    def _stand_ins(self, array: int, offset: Offset) -> Iterator[range]:
        is_coefficient = self.fields <= array < self.inputs
        for move, sides in zip(offset, self.sides, strict=True):
            if set(sides) & set(MIRRORS):
                yield range(-abs(move), abs(move) + 1)
            elif "edge" in sides or ("constant" in sides and is_coefficient):
                yield range(min(move, 0), max(move, 0) + 1)
            else:
                yield range(move, move + 1)

    @functools.cached_property
    def radii(self) -> list[int]:
        offsets = [read.offset for stage in self.stages for read in stage.reads]
        return [max((abs(offset[axis]) for offset in offsets), default=0) for axis in range(3)]

    @functools.cached_property
    def reaches(self) -> list[Margins]:
        """For each field, how far away the cells lie that one step reads, through all stages."""
        return self._reaches(through_stages=True)

    def _reaches(self, through_stages: bool) -> list[Margins]:
        reach = dict[int, Margins]()
        for stage in self.stages:
            margins = NO_MARGINS
            for array, offset in stage.reads:
                further = reach.get(array, NO_MARGINS) if through_stages else NO_MARGINS
                margins = widened(margins, further, offset)
            reach[self.inputs + stage.field] = margins
        return [reach[self.inputs + field] for field in range(self.fields)]

    @functools.cached_property
    def kept(self) -> npt.NDArray[np.int64]:
        """By field, axis and side: how many cells there keep their values."""
        is_fixed, is_interior = (np.array(self.sides) == rule for rule in ("fixed", "interior"))
        own = np.array(self._reaches(through_stages=False))
        kept: npt.NDArray[np.int64] = np.array(self.reaches) * is_fixed + own * is_interior
        return kept

    @functools.cached_property
    def frozen_fields(self) -> list[int]:
        """Those of which "fixed" keeps more cells than "interior" would."""
        return [
            field
            for field, own in enumerate(self._reaches(through_stages=False))
            if (self.kept[field] > np.array(own)).any()
        ]

    @functools.cached_property
    def moves(self) -> dict[int, int]:
        """The fields that just take another's old values, as an older level of time does, each
        with that other. After a single step they can have its very memory."""
        takers = {
            stage.reads[0].array: stage.field
            for stage in self.stages
            if stage.steps[stage.result].op == "load" and stage.field not in self.pointed
            if stage.reads[0].array < self.fields and stage.reads[0].offset == CENTRE
        }
        return {field: source for source, field in takers.items()}

    @functools.cached_property
    def overwritable(self) -> frozenset[int]:
        """The fields that move, and whose old value only the same cell of their source needs. A
        single step can put that source's new values in their place, unless a later stage reads
        those: another tile might then compute them again."""
        sources = set(self.moves.values())
        read = {each.array for stage in self.stages for each in stage.reads}
        return frozenset(
            field
            for field, source in self.moves.items()
            if field not in sources and source not in self.moves
            if self.inputs + source not in read
            if all(
                stage.field == source and offset == CENTRE
                for stage in self.stages
                for array, offset in stage.reads
                if array == field
            )
        )

    def operations(self, double_cost: float = 1) -> float:
        """About how many instructions the arithmetic of one cell's step takes."""
        return self._operations[False] + double_cost * self._operations[True]

    @functools.cached_property
    def _operations(self) -> Counter[bool]:
        counts: Counter[bool] = Counter()
        for step in (step for stage in self.stages for step in stage.steps):
            if step.op not in _FREE_STEPS:
                cost = 1 if step.op in _SIMPLE_STEPS else _OTHER_STEP_COST
                counts[step.dtype == np.float64] += cost
        return counts

    @functools.cached_property
    def reads(self) -> int:
        return sum(len(stage.reads) for stage in self.stages)

    @functools.cached_property
    def bytes_read(self) -> int:
        return sum(each.itemsize for n, each in enumerate(self.dtypes) if n not in self.strided)

    def bytes_written(self, depth: int) -> int:
        return (self.fields - len(self.moves) * (depth == 1)) * self.dtype.itemsize

    @property
    def word_items(self) -> int:
        """That a GPU's work-item loads or stores at once, where they are aligned."""
        return min(WORD_BYTES // self.dtype.itemsize, 4)

    @functools.cached_property
    def phases(self) -> list[tuple[Stage, ...]]:
        """Runs of stages in which none reads another's new values."""
        phases: list[tuple[Stage, ...]] = [()]
        for stage in self.stages:
            written = {self.inputs + each.field for each in phases[-1]}
            if any(read.array in written for read in stage.reads):
                phases.append(())
            phases[-1] += (stage,)
        return phases


scheme_of = functools.lru_cache(maxsize=256)(Scheme)  # one object, which keeps what it works out


def words_of(dtype: np.dtype[np.generic]) -> int:
    return -(-dtype.itemsize // 4)


def widened(margins: Margins, others: Margins, offset: tuple[int, ...]) -> Margins:
    """`margins`, grown to hold `others` moved by `offset`."""
    return tuple(
        (max(low, other_low - move), max(high, other_high + move))
        for (low, high), (other_low, other_high), move in zip(margins, others, offset, strict=True)
    )
