"""The fields by which a dtype's items are ordered. See keys.cl."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clcoop.dispatch.operands import Operand
from clcoop.dispatch.programs import as_macros, for_each
from clcoop.expr.c_types import check_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType, unsigned, word_of

MOST_FIELDS = 4096  # each takes a sort of its own
_MOST_RUNS = 256  # each has code of its own
_KINDS = {"b": "UNSIGNED", "u": "UNSIGNED", "i": "SIGNED", "f": "FLOAT", "c": "COMPLEX"}


class Run(NamedTuple):
    """Like fields, side by side. A complex number has two."""

    kind: str
    field_bytes: int
    offset: int
    fields: int

    @property
    def end(self) -> int:
        return self.offset + self.fields * self.field_bytes


class Keys(NamedTuple):
    runs: tuple[Run, ...]
    item_bytes: int
    alignment: int  # of the items
    ignored_bits: int = 0  # the lowest of a word's key

    @property
    def field_bytes(self) -> list[int]:
        return [run.field_bytes for run in self.runs for _ in range(run.fields)]

    @property
    def are_words(self) -> bool:
        """Whether an item is a word, whose fields together make one key."""
        are_aligned = all(run.offset % run.field_bytes == 0 for run in self.runs)
        is_full = sum(self.field_bytes) == self.item_bytes
        return self.item_bytes in (1, 2, 4, 8) and are_aligned and is_full

    @property
    def code(self) -> str:
        rows = [(f"{run.kind}_FIELD", _word(run.field_bytes), *run[2:]) for run in self.runs]
        only_kind = self.runs[0].kind if len(self.field_bytes) == 1 else None
        settings = {
            "FIELD_COUNT": len(self.field_bytes),
            "FIELD_ALIGNMENT": math.gcd(
                self.alignment, *(run.offset for run in self.runs), *self.field_bytes
            ),
            "KEY_BYTES": self.item_bytes * self.are_words,
            "KEY_WORD": _word(self.item_bytes) if self.are_words else "void",
            "IGNORED_BITS": self.ignored_bits,
            "IS_FLOAT": only_kind == "FLOAT",
            "IS_SIGNED": only_kind == "SIGNED",
        }
        return for_each("FIELDS", rows) + as_macros(settings)


def keys_of(target: Target, x: Operand, are_rows: bool = False) -> Keys:
    """Refuses items that have no order here. Those of a dtype with a shape must be `are_rows`."""
    check_dtype(x.label, x.dtype.base if are_rows else x.dtype, target.has_double)
    if (fields := _count_fields(x.dtype)) > MOST_FIELDS:
        raise ValueError(
            f"{x.label} has {fields} fields to order by, and the most is {MOST_FIELDS}"
        )
    runs: tuple[Run, ...] = ()
    for run in _runs_in(x.dtype):
        runs = _joined(runs, run)
    if len(runs) > _MOST_RUNS:
        raise ValueError(
            f"{x.label} has {len(runs)} runs of like fields to order by, and the most is"
            f" {_MOST_RUNS}"
        )
    return Keys(runs, x.dtype.itemsize, x.kind.form.alignment)


def as_words(x: Operand) -> Operand:
    """Items of 1, 2, 4, 8 or 16 bytes, as unsigned integers or a vector of them."""
    return x.restrided(word_of(x.dtype.itemsize), x.shape, x.kind.strides)


def first_bytes(x: Operand) -> Operand:
    """A view for `field_of`, which has the same code for items of any size."""
    return x.restrided(unsigned(1), x.shape, x.kind.strides)


def _word(nbytes: int) -> str | None:
    return dtypes.c_name(unsigned(nbytes))


def _count_fields(dtype: DType) -> int:
    builtin = dtypes.builtin_of(dtype.base)
    inner = (
        builtin.width
        if builtin
        else sum(_count_fields(each) for _, each, _ in dtypes.members(dtype.base))
    )
    return inner * math.prod(dtype.shape)


def _runs_in(dtype: DType) -> Iterator[Run]:
    for start, part, (scalar, width) in dtypes.builtins_in(dtype):
        yield Run(_KINDS["c" if part.kind == "c" else scalar.kind], scalar.itemsize, start, width)


def _joined(runs: tuple[Run, ...], run: Run) -> tuple[Run, ...]:
    if runs and (last := runs[-1])[:2] == run[:2] and last.end == run.offset:
        return (*runs[:-1], last._replace(fields=last.fields + run.fields))
    return (*runs, run)


INDEX = np.dtype(np.int64)


def index_dtype(length: int) -> DType:
    """For scratch that holds indices below `length`, or that itself."""
    return unsigned(4 if length < 2**32 else 8)
