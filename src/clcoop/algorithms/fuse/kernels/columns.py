"""A total along axes, by the kernels of ``reduce``. They compute its items: see columns.cl."""

from pathlib import Path

from clcoop.algorithms.axis.launches import Computed, reduce_columns
from clcoop.algorithms.fuse.kernels.layout import (
    VECTOR_LANES,
    guide_among,
    lie_along_rows,
    rows_of,
)
from clcoop.algorithms.fuse.kernels.program import (
    Job,
    Launcher,
    Places,
    binder,
    form_of,
    generated,
    has_vectors,
)
from clcoop.algorithms.scan.columns import Columns, split
from clcoop.algorithms.scan.program import Combination, finding_extreme
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import Settings
from clcoop.dispatch.tiling import TileShape
from clcoop.runtime.build.source import assemble
from clcoop.runtime.device.paths import Target
from clcoop.runtime.memory.strides import dense_strides, kind_of

_FEWEST_VECTOR_ITEMS = 32  # of a row on a CPU, whose last few each cost a whole vector
_OWN_BYTES = 256  # of the arguments that the kernels of reduce have, for a few axes


def launcher(target: Target, job: Job) -> Launcher:
    (step, op), inputs = job.work.totals[0], len(job.inputs)
    dtype, is_index = job.work.steps[step].dtype, op.startswith("arg")
    guide = () if is_index or job.work.is_ordered else guide_among(job.inputs)
    layout = rows_of(job.shape, job.axes, job.views, guide, job.has_list)
    length, count, out = layout.row_items, layout.row_count, layout.arrays[-1]
    combination = Combination(op, dtype, dtype)
    if is_index:
        combination = finding_extreme(op == "argmax", dtype, length)
    arguments = binder(target, job, layout, other_bytes=_OWN_BYTES)
    are_rows = lie_along_rows(layout, inputs)
    is_vector = are_rows and length >= _FEWEST_VECTOR_ITEMS and has_vectors(target, job.work)
    is_vector &= dtype.kind in "iuf" and not is_index and not job.work.is_ordered

    def code(tiling: TileShape) -> tuple[str, Settings]:
        is_serial = tiling.group_size == 1
        lanes = VECTOR_LANES if is_serial and is_vector else 1
        items = lanes if is_serial else tiling.chunk_items
        accesses, across = [], []
        for each in layout.arrays:
            is_wide = layout.is_dense(each) if is_serial else layout.is_aligned(each, items)
            accesses.append(layout.access(each, is_wide))
            step = (*each.strides, 0)[layout.inner_rank]
            across.append(step if is_serial and step in (0, each.item_bytes) else -1)
        text = generated(form_of(job, layout, accesses, items, lanes, across))
        settings = {"CHUNK_ITEMS": items, "op_HAS_VECTORS": lanes > 1, "FINDS_BY_VECTORS": False}
        return text + assemble(Path(__file__).with_suffix(".cl"), {}), settings

    sizes = [each.item_bytes for each in layout.arrays[:inputs] if layout.moves(each)]
    aligned_items = layout.aligned_items(layout.arrays[:inputs]) if length > 1 else 1
    while job.has_list and 0 in job.axes and length // max(job.most, 1) % aligned_items:
        aligned_items //= 2  # since the rows may end after any of the List's items
    run = (*layout.lengths, 1)[layout.inner_rank]

    def launch(plan: Plan, places: Places) -> None:
        home, given = places[out.view.array].operand, combination.given
        assert home is not None
        steps = dense_strides((count, length), given.itemsize, "C" if are_rows else "F")
        x = home.viewed(kind_of(given, (count, length), steps, 0))  # which is never read
        shape, strides = (each[layout.inner_rank :][::-1] for each in (layout.lengths, out.strides))
        totals = split(home.restrided(combination.result, shape, strides), [], range(len(shape)))
        bound = tuple(arguments(plan, places))
        computed = Computed(code, bound, max(sizes, default=4), sum(sizes), aligned_items, run)
        reduce_columns(plan, combination, Columns(split(x, [1], [0]), totals), computed)

    return launch
