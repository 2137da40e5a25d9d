"""Sorts items of one word, with a value of one word or with their indices."""

import functools

from clcoop.algorithms.sort import cpu, gpu
from clcoop.algorithms.sort.job import Columns, Flag, Job
from clcoop.algorithms.sort.keys import Keys, as_words, index_dtype
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.segments import Segments
from clcoop.runtime.dtypes import DType, unsigned
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SORT_POLICIES


class WordSorter:
    """Adds sorts to a plan. They share their scratch, so all must have words of the same sizes."""

    def __init__(self, plan: Plan, keys: Keys, segments: Segments, descending: bool) -> None:
        self._plan, self._keys, self._segments = plan, keys, segments
        self._flags = Flag.DESCENDS if descending else Flag(0)
        self._policy = look_up(SORT_POLICIES, plan.target.device)
        self._scratch = functools.cache(self._new_scratch)

    def sort(self, source: Columns, sorted_: Columns) -> None:
        """In place, give the same columns twice. Otherwise they may not overlap."""
        flags = self._flags | (Flag.REPLACES_SOURCE if source == sorted_ else 0)
        source, sorted_ = (
            Columns(*(view and as_words(view) for view in each)) for each in (source, sorted_)
        )
        value_dtype = source.values.dtype if source.values else None
        self._launch(
            Job(self._plan, self._keys, self._segments, flags, value_dtype, None, source, sorted_)
        )

    def argsort(self, x: Operand, indices: Operand, sorted_: Operand | None = None) -> None:
        """`indices` must be all of some new memory, which also serves as scratch."""
        flags = self._flags | Flag.SOURCE_IS_UNNUMBERED | (0 if sorted_ else Flag.DROPS_KEYS)
        value_dtype = unsigned(
            min(index_dtype(self._segments.row_length).itemsize, indices.dtype.itemsize)
        )
        columns = Columns(as_words(x)), Columns(sorted_ and as_words(sorted_))
        self._launch(
            Job(self._plan, self._keys, self._segments, flags, value_dtype, indices, *columns)
        )

    def _launch(self, job: Job) -> None:
        if not job.segments.size:
            return
        if (
            self._policy.group_size == 1
            or self._plan.target.device.max_work_group_size < gpu.SMALLEST_GROUP
        ):
            cpu.launch_sort(job, self._policy, self._scratch)
        else:
            gpu.launch_sort(job, self._policy, self._scratch)

    def _new_scratch(self, name: str, size: int, dtype: DType) -> Operand:
        return self._plan.scratch_array((size,), dtype)
