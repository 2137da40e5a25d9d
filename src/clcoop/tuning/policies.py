"""The tuning that clcoop ships, as plain records. look_up.py finds a device's.

Those for NVIDIA and for CPUs were measured. Those for other GPUs were not, and so ask little:
groups that are whole waves, and few registers. AMD's and Intel's follow their compilers' reports,
which `.ci/vendors` prints. The rest need at most 32 KiB of local memory. Apple's and Arm's, which
are `mobile`, get the smallest: there a kernel with many registers fits no large group.
"""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

Policy = TypeVar("Policy")
ALL_FAMILIES: dict[str, "Family[Any]"] = {}


class Family(dict[str, Policy]):
    """The policies of one primitive. Tuning files know it by its name."""

    def __init__(self, name: str, **policies: Policy) -> None:
        super().__init__(policies)
        self.name, ALL_FAMILIES[name] = name, self


@dataclass(frozen=True)
class ListPolicy:
    stripes: int  # the most that one list uses: a power of two, at most 256
    finish_group: int  # the size of the groups that close up the stripes
    finish_groups_per_unit: int  # how many of them a compute unit gets at most
    finish_bytes: int  # the fewest bytes that are worth another group


LIST_POLICIES = Family(
    "list",
    nvidia=ListPolicy(stripes=64, finish_group=256, finish_groups_per_unit=64, finish_bytes=8192),
    cpu=ListPolicy(stripes=64, finish_group=1, finish_groups_per_unit=4, finish_bytes=2**18),
    amd=ListPolicy(stripes=64, finish_group=256, finish_groups_per_unit=16, finish_bytes=8192),
    default=ListPolicy(stripes=64, finish_group=64, finish_groups_per_unit=32, finish_bytes=8192),
)


@dataclass(frozen=True)
class TilePolicy:
    """For select, scan, reduce and fused functions."""

    group_size: int  # a power of two; 1 chooses the CPU shape
    held_bytes: int = 64  # of the items that one work-item holds
    most_items: int = 16  # and their number; select allows 32
    largest_item: int = 128  # in bytes; larger ones are not held or staged. At least 128 for scan
    serial_bytes: int = 0  # of a tile in the CPU shape, or for larger items
    fewest_serial_items: int = 128
    spans: int = 0  # the most groups that share out the tiles, in two passes
    spans_per_unit: int = 8  # the same for each compute unit, if `spans` is 0
    window_words: int = 1  # of the records that each lane reads at once when it looks back
    ordered_window_words: int = 1  # the same where totals must be combined in order
    prefetch_bytes: int = 0  # how far ahead of its own tile a group has the cache fetch items
    patience: int = 256  # readings of a record before a group stops waiting for it


_CPU_TILES = TilePolicy(group_size=1, serial_bytes=2**17, spans=256, patience=2**15)
_NVIDIA_TILES = TilePolicy(
    group_size=256, held_bytes=128, most_items=32, ordered_window_words=2, prefetch_bytes=3 * 2**20
)
_SMALL_TILES = TilePolicy(group_size=64, held_bytes=32, most_items=8)
SCAN_POLICIES = Family(
    "scan",
    nvidia=_NVIDIA_TILES,
    cpu=_CPU_TILES,
    amd=TilePolicy(group_size=256),
    mobile=_SMALL_TILES,
    default=TilePolicy(group_size=128),
)
REDUCE_POLICIES = Family(  # for operators that commute; the others use the scan's
    "reduce",
    nvidia=TilePolicy(group_size=512, held_bytes=128, most_items=32, spans=4096),
    cpu=_CPU_TILES,
    amd=TilePolicy(group_size=256),
    mobile=_SMALL_TILES,
    default=TilePolicy(group_size=128),
)
AXIS_POLICIES = Family(  # for reduce along axes; scans use the scan's
    "axis",
    nvidia=TilePolicy(group_size=512, spans_per_unit=64),
    cpu=_CPU_TILES,
    **{key: REDUCE_POLICIES[key] for key in ("amd", "mobile", "default")},
)
SEGMENT_POLICIES = Family(  # for scan and reduce over segments
    "segments",
    nvidia=replace(_NVIDIA_TILES, group_size=128, spans=16384),
    **{key: SCAN_POLICIES[key] for key in ("cpu", "mobile", "default")},
)
SELECT_POLICIES = Family(
    "select",
    nvidia=replace(_NVIDIA_TILES, largest_item=16),
    cpu=_CPU_TILES,
    amd=TilePolicy(group_size=256, largest_item=16),
    mobile=replace(_SMALL_TILES, largest_item=16),
    default=TilePolicy(group_size=128, largest_item=16),
)
_CPU_FUSED_TILES = replace(_CPU_TILES, serial_bytes=2**15)
FUSE_POLICIES = Family(
    "fuse",
    nvidia=TilePolicy(group_size=256, held_bytes=16),
    cpu=_CPU_FUSED_TILES,
    amd=TilePolicy(group_size=256, held_bytes=16),
    mobile=replace(_SMALL_TILES, held_bytes=16),
    default=TilePolicy(group_size=128, held_bytes=16),
)
FUSED_TOTAL_POLICIES = Family(  # for functions with totals of all items
    "fused-total",
    nvidia=TilePolicy(group_size=512, held_bytes=64, most_items=32, spans=4096),
    cpu=_CPU_FUSED_TILES,
    **{key: REDUCE_POLICIES[key] for key in ("amd", "mobile", "default")},
)
FUSED_ROW_POLICIES = Family(  # for rows that a group holds: the longest is its size times its items
    "fused-rows",
    nvidia=replace(_NVIDIA_TILES, group_size=512, held_bytes=256),
    cpu=replace(_CPU_FUSED_TILES, held_bytes=2**18, most_items=2**16),
    amd=TilePolicy(group_size=256, held_bytes=128, most_items=32),
    mobile=_SMALL_TILES,
    default=TilePolicy(group_size=128),
)


@dataclass(frozen=True)
class SortPolicy:
    """Tiles shrink to fit the local memory, so wide items get fewer than these numbers."""

    group_size: int  # of a radix pass: a power of two; 1 chooses the CPU shape
    most_items: int = 16  # of a work-item there
    pair_items: int = 16  # the same with values
    short_group_size: int = 128  # of a group that sorts short segments by itself
    short_items: int = 16
    local_bytes: int = 2**15  # the most for a group
    sharers: int = 1  # the groups that should find room in that together
    registers: tuple[int, int] = (128, 64)  # of a work-item in each of the two, on NVIDIA
    survey_group_size: int = 256  # of the read that counts all digits
    table_share: int = 27  # the tiles' counts may take this part of the items' memory
    free_bytes: int = 2**18  # or else this much
    prefetch_bytes: int = 0
    patience: int = 256
    digit_bits: int = 8  # the most in one pass, in the CPU shape
    window_items: int = 2**14  # there, of the segments that a group takes
    sampled_items: int = 0  # the longest single row that takes the sample sort; at most 2^15


_NVIDIA_SORTS = replace(
    SortPolicy(256, 56, 56, 512, 16, 48 * 2**10),
    survey_group_size=1024,
    prefetch_bytes=2**21,
    sampled_items=2**15,
)
# Short segments spill on Intel's GPUs with 16 items, and take over 256 of AMD's registers. Three
# such groups fit the 128 KiB of a pair of RDNA's compute units.
_WIDE_SORTS = SortPolicy(256, short_group_size=256, short_items=8, local_bytes=42 * 2**10)
SORT_POLICIES = Family(
    "sort",
    sm_90=replace(_NVIDIA_SORTS, local_bytes=226 * 2**10, sharers=2),
    sm_80=replace(_NVIDIA_SORTS, local_bytes=162 * 2**10, sharers=2),
    nvidia=replace(_NVIDIA_SORTS, short_group_size=256),
    cpu=SortPolicy(group_size=1, digit_bits=10),
    amd=_WIDE_SORTS,
    intel=replace(_WIDE_SORTS, most_items=8, pair_items=8),  # passes spill on Arc with 12
    mobile=SortPolicy(64, 8, 8, 64, 8, survey_group_size=64),
    default=SortPolicy(group_size=128),
)


@dataclass(frozen=True)
class BinPolicy:
    """For bincount, histogram and scatter_reduce."""

    group_size: int  # a power of two; 1 chooses the CPU shape
    local_bytes: int = 21 * 2**10  # of a group's slots
    groups_per_unit: int = 4
    held_bytes: int = 32  # of the keys and values that one work-item loads at once
    most_windows: int = 4  # the readings of the keys that are quicker than a sort
    fewest_sorted: int = 2**22  # fewer keys take global atomics instead
    turns: int = 4  # in the CPU shape, the parts of each of few totals, which take keys in turn


_NVIDIA_BINS = BinPolicy(1024, 48 * 2**10, groups_per_unit=1, held_bytes=128)
BIN_POLICIES = Family(
    "bins",
    sm_90=replace(_NVIDIA_BINS, local_bytes=194 * 2**10),
    sm_80=replace(_NVIDIA_BINS, local_bytes=130 * 2**10),
    nvidia=_NVIDIA_BINS,
    cpu=BinPolicy(group_size=1),
    mobile=BinPolicy(group_size=64, groups_per_unit=16),
    default=BinPolicy(group_size=256),
)


@dataclass(frozen=True)
class GridPolicy:
    """For Grid, Worklist and Loop."""

    group_size: int  # unless the launch names one
    items_per_unit: int  # the most work-items that a compute unit may hold at once
    groups_per_unit: int  # and the most groups
    quiet_seconds: float  # discovery ends when no group has turned up for this long
    longest_range: int  # of an inner loop that one wave keeps for itself
    deferred_per_unit: int = 256  # room for longer ones
    stage_bytes: int = 0  # of local memory for a worklist's pushes, in the CPU shape
    loop_spans_per_unit: int = 8  # the most parts that a Loop cuts a phase into
    loop_span_items: int = 1  # the fewest items that are worth a part, for each work-item
    loop_quick_seconds: float = 2e-4  # beside a slower phase a launch is cheap, and balances better
    may_wait: bool = True  # whether a running group can be trusted to go on while others spin


# Apple's and Arm's GPUs have failed published tests of progress (Sorensen et al.), and a short
# probe could miss that.
_LONE_GROUP = GridPolicy(64, 2048, 16, 1e-4, longest_range=256, may_wait=False)
GRID_POLICIES = Family(
    "grid",
    nvidia=GridPolicy(256, 2048, 32, 2e-6, longest_range=256),
    cpu=GridPolicy(
        group_size=1,
        items_per_unit=2**31,
        groups_per_unit=1,
        quiet_seconds=0.02,  # a sleeping thread may have to wait for a time slice
        longest_range=8192,
        stage_bytes=16384,
        loop_spans_per_unit=4,
        loop_span_items=64,
        loop_quick_seconds=2e-3,
    ),
    intel=GridPolicy(128, 256, 2, 1e-4, longest_range=256),  # a compute unit is one execution unit
    mobile=_LONE_GROUP,
    default=GridPolicy(256, 2048, 16, 1e-4, longest_range=256),
)


@dataclass(frozen=True)
class HeapPolicy:
    finish_group: int  # the size of the groups that look over a launch's pages
    finish_groups_per_unit: int


HEAP_POLICIES = Family(
    "heap",
    nvidia=HeapPolicy(finish_group=128, finish_groups_per_unit=16),
    cpu=HeapPolicy(finish_group=1, finish_groups_per_unit=1),
    default=HeapPolicy(finish_group=64, finish_groups_per_unit=8),
)


@dataclass(frozen=True)
class RaggedPolicy:
    """For the copy from chunks to rows."""

    group_size: int
    team: int  # the work-items that share a chunk; it divides the group
    depth: int  # the words that each of them loads at once
    span: int  # the chunks that a team takes


RAGGED_POLICIES = Family(
    "ragged",
    nvidia=RaggedPolicy(group_size=256, team=8, depth=6, span=1),
    cpu=RaggedPolicy(group_size=1, team=1, depth=1, span=1024),
    mobile=RaggedPolicy(group_size=64, team=8, depth=2, span=1),
    default=RaggedPolicy(group_size=128, team=8, depth=6, span=1),
)


@dataclass(frozen=True)
class HashPolicy:
    """For a table's own kernels."""

    group_size: int  # a power of two; 1 chooses the CPU shape
    merged_items: int = 1024  # by one group
    groups_per_unit: int = 8  # that clear or purge it
    fewest_sorted: int = 2**22  # fewer keys are not sorted by their hashes first


HASH_POLICIES = Family(
    "hash",
    cpu=HashPolicy(group_size=1, merged_items=4096, groups_per_unit=1),
    mobile=HashPolicy(group_size=64),
    default=HashPolicy(group_size=256),
)


@dataclass(frozen=True)
class StencilPolicy:
    """The limits of a tiling, and the rates from which the quickest is estimated."""

    operations_per_byte: float  # that the device sustains in the time that its memory moves one
    double_cost: float  # of an operation on float64, in those on float32
    depths: tuple[int, int, int]  # the most steps in a pass, in 1D, 2D and 3D
    ring_bytes: int  # the most for a group: of local memory where it has that, or of a CPU's cache
    group_sizes: tuple[tuple[int, ...], ...] = ()  # in 1D, 2D and 3D; none chooses the CPU shape
    patch_cells: tuple[int, int, int] = (4, 4, 4)  # the most that a work-item holds of each plane
    registers: int = 128  # of a work-item
    registers_per_unit: int = 2**15
    unrolled_turns: int = 1
    prefetch_planes: tuple[int, int, int] = (0, 0, 0)  # how far ahead the cache is asked to fetch


_NVIDIA_STENCILS = StencilPolicy(
    operations_per_byte=9,
    double_cost=32,
    depths=(24, 11, 4),
    ring_bytes=96 * 2**10,
    group_sizes=((256,), (64, 128), (256, 384, 512)),
    patch_cells=(8, 4, 16),
    registers=255,
    registers_per_unit=2**16,
    unrolled_turns=3,
    prefetch_planes=(0, 3, 1),
)
_OTHER_STENCILS = StencilPolicy(
    4, 8, depths=(8, 4, 2), ring_bytes=2**15, group_sizes=((128,), (64,), (256,))
)
_CPU_STENCILS = StencilPolicy(2.5, double_cost=2, depths=(32, 16, 8), ring_bytes=2**19)
_SMALL_STENCILS = replace(_OTHER_STENCILS, registers=96, group_sizes=((64,), (64,), (64,)))
STENCIL_POLICIES = Family(
    "stencil",
    sm_90=replace(_NVIDIA_STENCILS, double_cost=2, ring_bytes=200 * 2**10),
    sm_80=replace(_NVIDIA_STENCILS, double_cost=2, ring_bytes=160 * 2**10),
    nvidia=_NVIDIA_STENCILS,
    amd_cpu=replace(_CPU_STENCILS, ring_bytes=2**21),  # whose third level of cache is quick
    cpu=_CPU_STENCILS,
    intel=_SMALL_STENCILS,
    mobile=_SMALL_STENCILS,
    default=_OTHER_STENCILS,
)
