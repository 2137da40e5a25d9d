"""All that a stencil's kernels depend on, apart from their tiling."""

import dataclasses
import functools
import itertools
from collections import Counter
from dataclasses import dataclass

import numpy as np

from clcoop.expr.tracer.code import ScalarStruct
from clcoop.expr.tracer.stages import CENTRE, Read, Stage, copying_stage
from clcoop.runtime.dtypes import DType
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

    def footprint(self, stage: Stage) -> list[Read]:
        """Its reads, their mirror images where it has any, and the value that a cell may keep."""
        signs = [(1, -1) if set(sides) & set(MIRRORS) else (1,) for sides in self.sides]
        images = {
            Read(array, (z * plane, y * row, x * column))
            for array, (plane, row, column) in stage.reads
            for z, y, x in itertools.product(*signs)
        }
        return sorted(images | {Read(stage.field, CENTRE)})

    @functools.cached_property
    def radii(self) -> list[int]:
        offsets = [read.offset for stage in self.stages for read in stage.reads]
        return [max((abs(offset[axis]) for offset in offsets), default=0) for axis in range(3)]

    @functools.cached_property
    def reaches(self) -> list[Margins]:
        """For each field, how far away the cells lie that one step reads, through all stages."""
        reach = dict.fromkeys(range(self.inputs), NO_MARGINS)
        for stage in self.stages:
            margins = NO_MARGINS
            for array, offset in stage.reads:
                margins = widened(margins, reach[array], offset)
            reach[self.inputs + stage.field] = margins
        return [reach[self.inputs + field] for field in range(self.fields)]

    @functools.cached_property
    def kept(self) -> list[Margins]:
        """For each field, the cells at fixed sides whose step would need a cell beyond them."""
        return [
            tuple(
                (low * (below == "fixed"), high * (above == "fixed"))
                for (low, high), (below, above) in zip(margins, self.sides, strict=True)
            )
            for margins in self.reaches
        ]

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

    @property
    def bytes_written(self) -> int:
        return self.fields * self.dtype.itemsize


scheme_of = functools.lru_cache(maxsize=256)(Scheme)  # one object, which keeps what it works out


def words_of(dtype: np.dtype[np.generic]) -> int:
    return -(-dtype.itemsize // 4)


def widened(margins: Margins, others: Margins, offset: tuple[int, ...]) -> Margins:
    """`margins`, grown to hold `others` moved by `offset`."""
    return tuple(
        (max(low, other_low - move), max(high, other_high + move))
        for (low, high), (other_low, other_high), move in zip(margins, others, offset, strict=True)
    )
