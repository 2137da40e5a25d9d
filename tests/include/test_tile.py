"""tile.h, against np.pad."""

import functools
import itertools

import numpy as np
import pyopencl.array as cla
import pytest
from helpers import build_file, is_simulator, random_items, same, upload, zeros

import clcoop

MODES = ("constant", "edge", "wrap", "reflect", "symmetric")  # in coop_boundary's order
FILL = 99
variety = pytest.mark.variety
TILES = [  # the dtype, and the sides and the halos, x first
    pytest.param(("f4", (8, 4), (1, 2)), id="2D"),
    pytest.param(("u1", (32,), (3,)), id="1D"),
    pytest.param(("u1", (1, 1), (2, 0)), id="one cell", marks=pytest.mark.host),
    pytest.param(("i8", (4, 3, 2), (2, 0, 1)), id="3D", marks=variety),
    pytest.param(("i2", (5, 8), (0, 0)), id="odd", marks=variety),
]


class Tile:
    def __init__(self, queue, code, sides, halos):
        self.queue, self.dtype, self.rank = queue, np.dtype(code), len(sides)
        self.sides, self.halos = np.array([*sides, 1, 1][:3]), np.array([*halos, 0, 0][:3])
        sizes = {f"SIDE_{axis}": int(side) for axis, side in zip("XYZ", self.sides, strict=True)}
        sizes |= {f"HALO_{axis}": int(halo) for axis, halo in zip("XYZ", self.halos, strict=True)}
        self.program = build_file(queue, "tiles.cl", ITEM=self.dtype, RANK=self.rank, **sizes)

    def array(self, size, pitch):
        """The array, indexed z, y, x, and the whole of its memory."""
        whole = random_items(size[2] * size[1] * pitch, self.dtype, high=90)
        whole = whole.reshape(size[2], size[1], pitch)
        return whole[..., : size[0]], whole

    def corners(self, starts):
        """As long4s. `starts` gives those along an axis, from the tile's side."""
        axes = [starts(axis) if axis < self.rank else [0] for axis in range(3)]
        return np.array([(*corner, 0) for corner in itertools.product(*axes)], np.int64)

    def sizes(self):
        """With their pitches: in whole words, ragged, and smaller than the halo."""
        full = np.where(np.arange(3) < self.rank, 3 * self.sides, 1)
        ragged, tiny = np.maximum(full - 1, 1), np.minimum(full, [2, 1, 2])
        return [(full, full[0]), (ragged, full[0] + 1), (tiny, 2)]


make_tile = functools.cache(Tile)


@pytest.fixture(params=TILES)
def tile(request, queue):
    return make_tile(queue, *request.param)


@pytest.fixture(params=[(1, 1, 1), (3, 2, 2), pytest.param((128, 1, 1), marks=variety)], ids=str)
def group(request, queue):
    if request.param[0] > 3 and is_simulator(queue.device):
        pytest.skip("too large for a simulator")
    return request.param


def test_loads(queue, guarded, tile, group):
    spread = [-5, 1] if is_simulator(queue.device) else [-5, -1, 0, 1, 2, 7]
    corners = tile.corners(lambda axis: [*(tile.sides[axis] * spread), tile.sides[axis] + 1])
    box, margin = tile.sides + 2 * tile.halos, 9 * tile.sides
    launch = (queue, (group[0] * len(corners), *group[1:]), group)
    for (size, pitch), (rule, mode) in itertools.product(tile.sizes(), enumerate(MODES)):
        if is_simulator(queue.device) and tile.rank == 3 and rule not in (0, 3):
            continue
        array, whole = tile.array(size, pitch)
        seen = zeros(queue, (len(corners), *box[::-1]), tile.dtype)
        memory = cla.to_device(queue, whole, allocator=guarded)
        tile.program.look(*launch, memory, (*size, pitch), corners, rule, seen)
        options = {"constant_values": FILL} if mode == "constant" else {}
        padded = np.pad(array, margin[::-1, None], mode, **options)
        starts = corners[:, :3] + margin - tile.halos
        windows = np.lib.stride_tricks.sliding_window_view(padded, box[::-1])
        same(seen, windows[starts[:, 2], starts[:, 1], starts[:, 0]])


@pytest.mark.parametrize("shift", [0, -1])
def test_stores(queue, guarded, tile, group, shift):
    for size, pitch in tile.sizes():
        array, whole = tile.array(size, pitch)
        corners = tile.corners(lambda axis: np.arange(4) * tile.sides[axis] + shift)
        out = cla.to_device(queue, whole, allocator=guarded)
        transposed = cla.to_device(queue, array[0].T.copy(), allocator=guarded)
        arguments = (upload(queue, whole), (*size, pitch), corners, len(corners), out, transposed)
        tile.program.bump(queue, group, group, *arguments)
        array += 1
        same(out, whole)
        if tile.rank == 2:
            same(transposed, array[0].T)


def test_striped_and_blocked(queue, guarded, tile, group):
    count = int(np.prod(group))
    for size, first in ((32 * count, 16), (32 * count, 3), (16 * count - 5, 0), (9, -2)):
        array = random_items(size, tile.dtype, 1, 90)
        striped, blocked = (zeros(queue, 16 * count, tile.dtype) for _ in range(2))
        copies = cla.to_device(queue, np.zeros((2, size), tile.dtype), allocator=guarded)
        tile.program.spread(queue, group, group, array, size, first, striped, blocked, copies)
        run = np.pad(array, (2, 32 * count), constant_values=FILL)[first + 2 :][: 16 * count]
        same(striped, run.reshape(16, count).T.ravel())
        same(blocked, run.reshape(count, 16).T.ravel())
        is_moved = (np.arange(size) >= first) & (np.arange(size) < first + 16 * count)
        same(copies, np.tile(array * is_moved, (2, 1)))


@variety
def test_structs_and_the_users_own_names(queue):
    source = """
        typedef struct { int a, b, c; } triple;
        #define COOP_TILE_NAME cross
        #define COOP_TILE_TYPE triple
        #define COOP_TILE_WIDTH width
        #define COOP_TILE_HALO 1
        #include <clcoop/tile.h>
        kernel void rotate_left(global triple *array) {
            COOP_LOCAL cross_tile tile;
            triple none = {0, 0, 0};
            cross_load(&tile, array, coop_extent_1d(width), 0, COOP_BOUNDARY_PERIODIC, none);
            COOP_FOR_TILE_1D(cross, x) array[x] = *cross_at(&tile, x + 1);
        }"""
    host = np.arange(30, dtype=np.int32).view([(name, "i4") for name in "abc"])
    array = upload(queue, host)
    clcoop.build(queue, source, defines={"width": 10}).rotate_left(queue, 4, 4, array)
    same(array, np.roll(host, -1))


@pytest.mark.host
@pytest.mark.parametrize(
    ("macros", "code", "message"),
    [
        ("HALO 1", "", "define COOP_TILE_WIDTH or"),
        ("WIDTH 4,DEPTH 4", "", "needs COOP_TILE_HEIGHT"),
        ("WIDTH 4,HALO_Y 1", "", "an axis that it lacks"),
        ("WIDTH 0", "", "sides_must_be_positive"),
        ("WIDTH 4,HALO -1", "", "halo_must_not_be_negative"),
        ("WIDTH 4,HEIGHT 4", "void f(void) { COOP_FOR_TILE_1D(t, x) {} }", "width_in_1d"),
    ],
)
def test_wrong_definitions(queue, macros, code, message):
    lines = [f"#define COOP_TILE_{macro}" for macro in ["NAME t", "TYPE int", *macros.split(",")]]
    with pytest.raises(clcoop.BuildError, match=message):
        clcoop.build(queue, "\n".join([*lines, "#include <clcoop/tile.h>", code]))
