"""The kernel that takes chunks of items each by itself, and may total them all. See chunks.cl."""

import math
from pathlib import Path

from clcoop.algorithms.fuse.kernels import rows
from clcoop.algorithms.fuse.kernels.layout import (
    VECTOR_LANES,
    Layout,
    Placed,
    guide_among,
    in_memory_order,
    merged,
)
from clcoop.algorithms.fuse.kernels.program import (
    POINTER_BYTES,
    Binder,
    Form,
    Job,
    Launcher,
    Places,
    binder,
    form_of,
    generated,
    has_vectors,
)
from clcoop.dispatch.plan import PASSING_RULE, Plan
from clcoop.dispatch.tiling import (
    Tiled,
    TileShape,
    Totals,
    build_tiled,
    reducing_passes,
)
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.launch.fitting import group_size_for
from clcoop.runtime.memory.strides import LINE_BYTES, SECTOR_BYTES, WORD_BYTES
from clcoop.runtime.powers import power_above, power_below
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import FUSE_POLICIES, FUSED_TOTAL_POLICIES

_MOST_BATCH_ROWS = 4  # each is one more copy of the function's code
_FEWEST_ROW_CHUNKS = {False: 256, True: 8}  # on a GPU and on a CPU, or too many are partly empty
_STAGE_BYTES = {False: 2**14, True: 2**16}  # likewise
_NARROWEST_TILE = 32  # in items. The cache serves a transpose of shorter rows
_MOST_TILED = 24  # arrays. More may leave no room for a tile's arguments
_PASSING_BYTES = PASSING_RULE.size + 2 * POINTER_BYTES


def launcher(target: Target, job: Job) -> Launcher:
    chunks = _Chunks(target, job)
    if chunks.suits_rows:
        return rows.launcher(target, job, chunks.layout)
    tiled, size, arguments = chunks.build()

    def launch(plan: Plan, places: Places) -> None:
        if job.work.totals:
            reducing_passes(plan, tiled, size, *arguments(plan, places))
        else:
            kernel, tiles = tiled.kernels["map_tiles"], tiled.tiles(size)
            passing = plan.passing() if job.has_list else ()
            plan.launch(kernel, tiles, tiled.group_size, *arguments(plan, places), *passing)

    return launch


class _Chunks:
    def __init__(self, target: Target, job: Job) -> None:
        family = FUSED_TOTAL_POLICIES if job.work.totals else FUSE_POLICIES
        self._target, self._policy, self._job = target, look_up(family, target.device), job
        self._is_serial, self._inputs = self._policy.group_size == 1, len(job.inputs)
        self._outputs = [
            number
            for number, view in enumerate(job.targets[: len(job.work.outputs)], self._inputs)
            if view.array != job.faults_array
        ]
        self.layout = self._in_memory_order()
        self._crossed = self._cross()

    @property
    def suits_rows(self) -> bool:
        """Whether a CPU does better to take one row at a time."""
        return self._is_serial and self._has_short_rows() and not self._job.work.totals

    def build(self) -> tuple[Tiled, int, Binder]:
        """The kernels, the items of all their tiles, and their arguments."""
        while self._has_short_rows() and self._may_join_rows():
            self.layout = self.layout._replace(inner_rank=self.layout.inner_rank + 1)
        layout, items = self.layout, self._chunk_items()
        anchor, lead_mask = self._anchor(items)
        accesses, tiling = self._accesses(anchor, items), self._tiling(items)
        width, down, others = 0, 0, layout.row_count * items
        if self._crossed:
            tiling, width = self._square(tiling, accesses)
            lead_mask &= max(width // 4, items) - 1  # it widens the stage
            down = -(-layout.lengths[1] // (tiling.tile_items // width))
            others = down * math.prod(layout.lengths[2:]) * tiling.tile_items
        across = -(-(layout.row_items + lead_mask) // (width or items)) * bool(layout.row_items)
        other_bytes = _PASSING_BYTES if self._job.has_list else POINTER_BYTES
        tiles = lead_mask, across, down
        arguments = binder(self._target, self._job, layout, *tiles, other_bytes=other_bytes)
        form = form_of(self._job, layout, accesses, items, items if self._is_serial else 1)
        lead = lead_mask + 1 if width and lead_mask else 0
        tiled = _build(self._target, form, tiling, anchor or 0, width, lead)
        return tiled, across * others, arguments

    def _in_memory_order(self) -> Layout:
        """That of the first output. If order matters, NumPy's neighbours stay so."""
        job = self._job
        if 0 in job.shape:
            return merged((0,), [view._replace(strides=(0,)) for view in job.views], [0])
        guide = job.views[self._outputs[0]].strides if self._outputs else guide_among(job.inputs)
        pairs = zip(job.shape, guide, strict=False)
        if job.work.is_ordered and any(length > 1 and not step for length, step in pairs):
            guide = ()  # C order, as of the array that NumPy would broadcast these to
        order = in_memory_order(range(len(job.shape)), guide, job.has_list)
        return merged(job.shape, job.views, order)

    def _moving(self) -> list[Placed]:
        layout = self.layout
        arrays = [*layout.arrays[: self._inputs], *(layout.arrays[n] for n in self._outputs)]
        return [each for each in arrays if layout.moves(each)]

    def _cross(self) -> list[int]:
        """The inputs that are dense across the rows, along what becomes the second axis."""
        layout, job = self.layout, self._job
        is_small = layout.row_items <= _NARROWEST_TILE
        if job.has_list or job.work.is_ordered or is_small or len(job.views) > _MOST_TILED:
            return []
        axes = {
            number: each.strides.index(each.item_bytes)
            for number, each in enumerate(layout.arrays[: self._inputs])
            if each.item_bytes in each.strides[1:]
            and abs(each.strides[0]) > each.item_bytes
            and not each.view.index_strides
        }
        for axis in axes.values():
            self.layout = layout.swapped(1, axis)
            return [number for number, own in axes.items() if own == axis]
        return []

    def _has_short_rows(self) -> bool:
        """Which whole chunks do not suit."""
        layout, items = self.layout, self._widest_chunk()
        is_short = layout.row_items < _FEWEST_ROW_CHUNKS[self._is_serial] * items
        is_whole = not layout.row_items % items and self._chunk_items() == items
        return layout.row_count > 1 and is_short and not is_whole and not self._crossed

    def _may_join_rows(self) -> bool:
        """Chunks then run on from one to the next, in the arrays that have no gap there."""
        leaders = [self.layout.arrays[number] for number in self._outputs[:1]] or self._moving()
        return any(self.layout.is_dense(each, self.layout.inner_rank + 1) for each in leaders)

    def _widest_chunk(self) -> int:
        if self._is_serial:
            return VECTOR_LANES if has_vectors(self._target, self._job.work) else 1
        return WORD_BYTES // max((each.item_bytes for each in self._moving()), default=WORD_BYTES)

    def _chunk_items(self) -> int:
        """With one, neighbouring work-items take neighbouring items."""
        layout, items = self.layout, self._widest_chunk()
        is_dense = map(layout.is_dense, self._moving())
        if not self._is_serial and not (any if layout.inner_rank > 1 or self._crossed else all)(
            is_dense
        ):
            return 1
        is_short = layout.row_count > 1 and layout.row_items < _FEWEST_ROW_CHUNKS[True] * items
        return 1 if is_short and layout.row_items % items and not self._crossed else items

    def _anchor(self, items: int) -> tuple[int | None, int]:
        """The array whose words the chunks start on, and the mask for its place in one. It is an
        output if possible, since only loads can be shifted, and one with the largest items."""
        layout = self.layout
        numbers = [*range(self._inputs), *self._outputs]
        anchor = max(
            (number for number in numbers if layout.phases(layout.arrays[number], 1) is not None),
            key=lambda number: (number >= self._inputs, layout.arrays[number].item_bytes),
            default=None,
        )
        if anchor is None:
            return None, 0
        array = layout.arrays[anchor]
        if len(layout.lengths) == layout.inner_rank:
            return anchor, max(LINE_BYTES // array.item_bytes, items) - 1
        if self._crossed:
            items = 1 if self._is_serial else max(SECTOR_BYTES // array.item_bytes, items)
        return anchor, 0 if layout.is_aligned(array, items) else items - 1

    def _accesses(self, anchor: int | None, items: int) -> list[str]:
        layout, accesses = self.layout, []
        phases = None if anchor is None else layout.phases(layout.arrays[anchor], items)
        outputs = {_place(layout.arrays[number]) for number in self._outputs}
        for number, each in enumerate(layout.arrays):
            is_dense = layout.is_dense(each)
            is_wide = (
                is_dense if self._is_serial else phases and layout.phases(each, items) == phases
            )
            accesses.append(layout.access(each, bool(is_wide)))
            # A shifted load of an output would read items that other work-items are writing.
            may_shift = number < self._inputs and is_dense and _place(each) not in outputs
            if accesses[-1] == "narrow" and may_shift and each.item_bytes * items == WORD_BYTES:
                accesses[-1] = "shifted"
        return accesses

    def _tiling(self, items: int) -> TileShape:
        policy, layout = self._policy, self.layout
        inputs = [each for each in layout.arrays[: self._inputs] if layout.moves(each)]
        if layout.inner_rank > 1:  # the others are small, or they would have been crossed
            inputs = [each for each in inputs if layout.is_dense(each)]
        item_bytes = sum(each.item_bytes for each in inputs)
        item_bytes = item_bytes or max(each.dtype.itemsize for each in self._job.targets)
        if self._is_serial:  # floats lose digits if one lane adds up more of them
            lanes = VECTOR_LANES if self._job.work.totals else items
            return TileShape(policy, item_bytes, 1, policy.serial_bytes // (4 * lanes), items)
        held = min(policy.most_items, policy.held_bytes // item_bytes)
        batch = min(max(held // items, 1), _MOST_BATCH_ROWS)
        return TileShape(
            policy, item_bytes, group_size_for(self._target, policy.group_size), batch, items
        )

    def _square(self, tiling: TileShape, accesses: list[str]) -> tuple[TileShape, int]:
        """A tile of several rows, and its width. It stages the crossed inputs if they fit."""
        layout, least = self.layout, tiling.group_size * tiling.chunk_items
        item_bytes = sum(layout.arrays[number].item_bytes for number in self._crossed)
        area = power_below(max(_STAGE_BYTES[self._is_serial] // item_bytes, 1))
        if self._is_serial and self._job.work.totals:
            area = min(area, 2 * tiling.tile_items)
        if area < max(least, VECTOR_LANES**2) or (self._job.work.totals and not self._is_serial):
            width = min(_NARROWEST_TILE, least) if tiling.group_size > 1 else tiling.chunk_items
            return tiling, width
        for number in self._crossed:
            accesses[number] = "crossed"
        height = min(power_below(math.isqrt(area)), power_above(layout.lengths[1]))
        width = min(area // height, power_above(layout.row_items))
        return tiling._replace(rows=-(-min(area, width * layout.lengths[1]) // least)), width


def _place(array: Placed) -> tuple[object, ...]:
    return array.view.dtype, array.view.misalignment, array.strides


@cached
def _build(
    target: Target, form: Form, tiling: TileShape, anchor: int, width: int, lead: int
) -> Tiled:
    work, batch_rows = form.work, 1 if tiling.group_size == 1 else tiling.rows
    if width and batch_rows > 3:
        batch_rows = math.gcd(batch_rows, 2)
    settings = {
        "ANCHOR": anchor,
        "ANCHOR_ITEM_BYTES": form.arrays[anchor].dtype.itemsize,
        "BATCH_ROWS": batch_rows,
        "TILE_WIDTH": width,
        "TILE_LEAD": lead,
        "HAS_TOTALS": bool(work.totals),
        "IS_ORDERED": work.is_ordered,
    }
    operators = {"op": Totals(16 * max(len(work.totals), 1), not work.is_ordered, is_exact=False)}
    entry = Path(__file__).with_suffix(".cl")
    return build_tiled(target, entry, "fuse", tiling, {}, operators, settings, generated(form))
