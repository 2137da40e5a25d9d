"""The arguments and programs of one sort of words. See job.cl."""

import enum
from pathlib import Path
from typing import NamedTuple

from clcoop.algorithms.sort.keys import Keys
from clcoop.dispatch.operands import Operand, Side, dense_side, null_view
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import Kernels, Settings
from clcoop.dispatch.segments import Segments
from clcoop.dispatch.tiling import TileShape, build_plain
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType, unsigned, word_of
from clcoop.runtime.memory.strides import Form, Shape, with_rank


class Flag(enum.IntFlag):
    DESCENDS = 1
    REPLACES_SOURCE = 2
    DROPS_KEYS = 4
    SOURCE_IS_UNNUMBERED = 8


class Columns(NamedTuple):
    """Views of words. A kernel that has no use for one gets a null."""

    keys: Operand | None = None
    values: Operand | None = None


class Job(NamedTuple):
    plan: Plan
    keys: Keys
    segments: Segments
    flags: Flag
    value_dtype: DType | None
    indices: Operand | None
    source: Columns
    sorted: Columns
    spare: Columns = Columns()

    @property
    def value_bytes(self) -> int:
        return 0 if self.value_dtype is None else self.value_dtype.itemsize

    @property
    def views(self) -> dict[str, Side]:
        keys, values = zip(self.source, self.sorted, self.spare, strict=True)
        return {
            "offsets": self.segments.side,
            "keys": _shared_side(unsigned(self.keys.item_bytes), keys),
            "values": _shared_side(word_of(self.value_bytes or 1), values),
            "indices": self.indices.side if self.indices else dense_side(unsigned(1)),
        }

    @property
    def arguments(self) -> list[object]:
        """The SORT_PARAMETERS."""
        arguments, views = list(self.segments.arguments), self.views
        for keys, values in (self.source, self.sorted, self.spare):
            arguments += _view_arguments(keys, views["keys"])
            arguments += _view_arguments(values, views["values"]) if self.value_bytes else ()
        return [*arguments, *_view_arguments(self.indices, views["indices"]), int(self.flags)]

    def scratch(self, name: str, size: int, dtype: DType) -> Operand:
        """A plan's sorts follow each other, so they share it."""
        return self.plan.scratch_array((size,), dtype, name)

    def with_spare(self, index_strides: Shape | None = None) -> "Job":
        """With the columns that passes need. On their way, indices lie in their result's memory:
        in its shape with `index_strides`, or else side by side."""
        size, word, (keys, values) = self.segments.size, unsigned(self.keys.item_bytes), self.sorted
        spare = Columns(self.scratch("spare keys", size, word))
        if self.value_dtype is not None:
            spare = spare._replace(values=self.scratch("spare values", size, self.value_dtype))
            if self.indices:
                layout = (
                    (self.indices.shape, index_strides)
                    if index_strides
                    else ((size,), (self.value_bytes,))
                )
                values = self.indices.restrided(self.value_dtype, *layout)
        return self._replace(
            sorted=Columns(keys or self.scratch("keys", size, word), values), spare=spare
        )

    def build(
        self, entry: str, tiling: TileShape, settings: Settings, registers: int = 0
    ) -> Kernels:
        target, views = self.plan.target, self.views
        shared = {
            "HAS_OFFSETS": self.segments.offsets is not None,
            "HAS_VALUES": self.value_bytes > 0,
            "HAS_INDICES": self.indices is not None,
            "VALUE_WORD": dtypes.c_name(views["values"].dtype),
        }
        registers = min(registers, 2**16 // tiling.group_size)  # which a compute unit has
        options = (f"-cl-nv-maxrregcount={registers}",) * (target.path.name == "nvidia")
        file = Path(__file__).parent / entry
        return build_plain(
            target, file, tiling, views, {**shared, **settings}, self.keys.code, options
        )


def _shared_side(dtype: DType, views: tuple[Operand | None, ...]) -> Side:
    forms = [dense_side(dtype).form, *(view.kind.form for view in views if view)]
    rank, alignment = max(form.rank for form in forms), min(form.alignment for form in forms)
    return Side(dtype, Form(rank, alignment, is_word_aligned=False))


def _view_arguments(view: Operand | None, side: Side) -> tuple[object, ...]:
    if view is None:
        return null_view(side.form.rank)
    return (view.viewed(with_rank(view.kind, side.form.rank)),)
