"""Sorts items of one word, with a value of one word or with their indices."""

from clcoop.algorithms.sort.cpu import launches as cpu
from clcoop.algorithms.sort.gpu import launches as gpu
from clcoop.algorithms.sort.gpu import samples
from clcoop.algorithms.sort.job import Columns, Flag, Job
from clcoop.algorithms.sort.keys import Keys, as_words, index_dtype
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.segments import Segments
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import unsigned
from clcoop.runtime.launch.fitting import largest_group, local_bytes
from clcoop.runtime.memory.strides import WORD_BYTES
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SORT_POLICIES


class WordSorter:
    """Adds sorts to a plan."""

    def __init__(self, plan: Plan, keys: Keys, segments: Segments, descending: bool) -> None:
        self._shared = plan, keys, segments
        self._flags = Flag.DESCENDS if descending else Flag(0)
        self._index_bytes = index_dtype(segments.row_length).itemsize

    def sort(self, source: Columns, sorted_: Columns) -> None:
        """In place, give the same columns twice. Otherwise they may not overlap."""
        flags = self._flags | (Flag.REPLACES_SOURCE if source == sorted_ else 0)
        source, sorted_ = (
            Columns(*(view and as_words(view) for view in each)) for each in (source, sorted_)
        )
        value_dtype = source.values.dtype if source.values else None
        _launch(Job(*self._shared, flags, value_dtype, None, source, sorted_))

    def argsort(self, x: Operand, indices: Operand, sorted_: Operand | None = None) -> None:
        """`indices` must be all of some new memory, which also serves as scratch."""
        flags = self._flags | Flag.SOURCE_IS_UNNUMBERED | (0 if sorted_ else Flag.DROPS_KEYS)
        value_dtype = unsigned(min(self._index_bytes, indices.dtype.itemsize))
        columns = Columns(as_words(x)), Columns(sorted_ and as_words(sorted_))
        _launch(Job(*self._shared, flags, value_dtype, indices, *columns))


def rows_as_words(
    target: Target, segments: Segments, values: Operand, out: Operand
) -> tuple[Operand, Operand] | None:
    """Both, if a sort of the `segments` can move each row as one word. The first axis of `out`
    counts the rows, and it is new memory."""
    rows, out_rows = (each.as_rows(len(out.shape) - 1) for each in (values, out))
    if not rows or not out_rows:
        return None
    nbytes, alignment = rows.dtype.itemsize, rows.kind.form.alignment
    is_wide_word = nbytes == alignment == WORD_BYTES and samples.suits(target, segments)
    return (rows, out_rows) if nbytes in (1, 2, 4, 8) or is_wide_word else None


def sorts_serially(target: Target) -> bool:
    """Whether it takes the CPU shape."""
    is_small = (
        largest_group(target) < gpu.SMALLEST_GROUP or local_bytes(target) < gpu.FEWEST_LOCAL_BYTES
    )
    return is_small or look_up(SORT_POLICIES, target.device).group_size == 1


def _launch(job: Job) -> None:
    target = job.plan.target
    if not job.segments.size:
        return
    if not job.flags & Flag.REPLACES_SOURCE and samples.suits(target, job.segments):
        samples.launch_sort(job)
    else:
        shape = cpu if sorts_serially(target) else gpu
        shape.launch_sort(job, look_up(SORT_POLICIES, target.device))
