"""One field: shapes, boundaries, radii and depths."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from helpers import is_simulator, upload
from stencil_oracle import (
    agrees,
    box,
    close,
    corners,
    fill_for,
    grid_shape,
    heat,
    lopsided,
    noise,
    star,
    stepped,
)

import clcoop

variety, large = pytest.mark.variety, pytest.mark.large
RULES = ["fixed", "periodic", "constant", "edge", "reflect", "symmetric"]


def depths_that_fit(kernel, *args, depths, **options):
    """The results at each of `depths` until one is refused."""
    for depth in depths:
        try:
            yield kernel(*args, depth=depth, **options)
        except ValueError as error:
            if "does not fit" not in str(error) or depth <= 2:
                raise
            return


def test_a_known_value(queue):
    u = np.zeros((3, 5), np.float32)
    u[1, 1], u[0, 3] = 8, 16
    expected = [[0, 0, 0, 16, 0], [0, 2.125, 1.25, 3.125, 0], [0] * 5]
    assert clcoop.stencil(heat)(upload(queue, u), 0.125, steps=2).get().tolist() == expected


@pytest.mark.parametrize("boundary", RULES)
@pytest.mark.parametrize(
    "rank", [pytest.param(1, marks=variety), 2, pytest.param(3, marks=[variety, large])]
)
def test_boundaries(queue, rank, boundary):
    field, fill = noise(grid_shape(queue, rank)), fill_for(boundary)
    agrees(queue, corners(rank), field, steps=3, depth=2, boundary=boundary, fill=fill)


@pytest.mark.parametrize(
    "boundary",
    [
        (("constant", "reflect"), "periodic", ("edge", "interior")),
        pytest.param(
            ("periodic", ("fixed", "constant"), ("reflect", "symmetric")), marks=[variety, large]
        ),
        pytest.param((("symmetric", "fixed"), "reflect", "constant"), marks=[variety, large]),
    ],
    ids=str,
)
def test_each_side_has_its_own_rule(queue, boundary):
    field = noise(grid_shape(queue, 3, is_aligned=False))
    agrees(queue, corners(3), field, steps=4, depth=2, boundary=boundary, fill=0.75)


@variety
@large
@pytest.mark.parametrize(
    ("make", "rank", "radius", "dtype", "boundary"),
    [
        (star, 1, 4, np.float64, "reflect"),
        (star, 2, 3, np.float32, "symmetric"),
        (star, 2, 4, np.float64, "fixed"),
        (star, 3, 2, np.float64, "periodic"),
        (star, 3, 4, np.float32, "fixed"),
        (box, 2, 2, np.float64, "constant"),
        (box, 2, 4, np.float32, "reflect"),
        (box, 3, 1, np.float32, "symmetric"),
        (box, 3, 2, np.float32, "periodic"),
        (star, 3, 3, np.float32, "edge"),
        (box, 2, 2, np.float32, "edge"),
        (box, 3, 4, np.float64, "fixed"),
    ],
)
def test_radii(queue, make, rank, radius, dtype, boundary):
    shape = (21, 45, 70) if rank == 3 else grid_shape(queue, rank, is_aligned=radius % 2)
    options = {"boundary": boundary, "kept": radius, "fill": fill_for(boundary)}
    agrees(queue, make(rank, radius), noise(shape, dtype), steps=5, **options)


@large
@pytest.mark.parametrize(
    "rank", [pytest.param(1, marks=variety), 2, pytest.param(3, marks=[variety, large])]
)
def test_every_depth_gives_the_same_bits(queue, rank):
    field, function = noise(grid_shape(queue, rank)), star(rank, 1)
    kernel, given = clcoop.stencil(function), upload(queue, field)
    chosen = kernel(given, steps=13).get()
    close(chosen, stepped(function, field, steps=13))
    for result in depths_that_fit(kernel, given, depths=(1, 2, 3, 4, 7, 16), steps=13):
        np.testing.assert_array_equal(result.get(), chosen)


def test_any_number_of_steps(queue):
    field = noise((5, 8) if is_simulator(queue.device) else (9, 20))
    for steps in range(8):
        agrees(queue, heat, field, 0.2, steps=steps, depth=3)


@variety
@large
@pytest.mark.parametrize("boundary", RULES)
def test_grids_smaller_than_the_halo(queue, boundary):
    options = {"boundary": boundary, "kept": 2, "fill": fill_for(boundary)}
    for shape in [(1, 1), (1, 7), (2, 3), (3, 2), (6, 1), (5, 5)]:
        agrees(queue, star(2, 2), noise(shape), steps=4, depth=2, **options)


@variety
@large
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 300, 3), (300, 2, 5), (3, 3, 3000), (40, 50, 64)])
@pytest.mark.parametrize("boundary", ["fixed", "periodic"])
def test_odd_solids(queue, shape, boundary):
    agrees(queue, star(3, 1), noise(shape), steps=7, boundary=boundary)


@variety
def test_a_fixed_side_keeps_only_the_cells_that_reach_past_it(queue):
    upwind = lopsided([(0, 0), (-2, 0), (0, 1)])
    agrees(queue, upwind, noise(grid_shape(queue, 2)), steps=5, depth=2, kept=[(2, 0), (0, 1)])


@variety
@pytest.mark.parametrize("boundary", ["periodic", "reflect"])
def test_a_stencil_that_only_moves_cells(queue, boundary):
    field = noise(grid_shape(queue, 2))
    agrees(queue, lambda u: u[1, -1], field, steps=5, depth=2, boundary=boundary)


@variety
def test_a_cell_that_is_not_finite_spreads_no_further_than_the_stencil(queue):
    field = noise(grid_shape(queue, 2))
    field[4, 0], field[0, 30], field[-2, -2] = np.nan, np.inf, np.nan
    agrees(queue, star(2, 1), field, steps=2, depth=2)


@variety
def test_equal_products_cancel(queue):
    slope = clcoop.stencil(lambda u: np.sqrt(u[1] * u[1] - u * u), boundary="periodic")
    assert slope(upload(queue, np.full(6, 0.3, np.float32))).get().tolist() == [0] * 6


@variety
def test_other_arithmetic(queue):
    def rough(u, limit):
        slope = np.clip(u[1, 0] - u[-1, 0], -limit, limit)
        return np.where(u[0, 1] > 2, 0, np.sin(u[0, -1]) ** 2 / (1 + abs(slope)))

    agrees(queue, rough, noise(grid_shape(queue, 2)), 0.25, steps=3, depth=2)


@pytest.mark.parametrize(
    "boundary", [["fixed"], ["constant", "reflect"], ["symmetric", "periodic", "constant"]], ids=str
)
def test_without_a_ring(queue, cell_by_cell, boundary):
    field = noise(grid_shape(queue, len(boundary), is_aligned=False))
    options = {"boundary": boundary, "fill": fill_for(boundary)}
    agrees(queue, corners(len(boundary)), field, steps=2, **options)


def test_the_depth_follows_the_device_and_the_work(queue):
    if is_simulator(queue.device):
        pytest.skip("its tiles are made too small to gain")
    u = upload(queue, np.zeros((2000, 2000), np.float32))
    kernel = clcoop.stencil(heat)
    assert kernel.depth_for(u, 0.1, steps=1000) >= 4
    assert kernel.depth_for(u, 0.1, steps=1) == 1
    cube = upload(queue, np.zeros((100, 100, 100), np.float32))
    assert clcoop.stencil(box(3, 4)).depth_for(cube, steps=1000) == 1


@large
@variety
@pytest.mark.parametrize("shape", [(2**31 + 40,), (2**16 + 8, 2**15), (2**11 + 8, 2**10, 2**10)])
def test_more_cells_than_31_bits_count(queue, shape):
    device = queue.device
    if device.type & cl.device_type.CPU or device.global_mem_size < 2**36:
        pytest.skip("it needs a GPU with 64 GiB")
    last, ahead = (-1,) * len(shape), (1,) * len(shape)
    u = clcoop.fuse(lambda x: x)(np.zeros(1, np.float32), out=cla.empty(queue, shape, np.float32))
    probe = clcoop.Probe([(-2,) * len(shape), (-4,) * len(shape)])
    move = clcoop.stencil(lambda u: u[ahead], boundary="periodic")
    move(u, steps=4, sources=clcoop.Source([last], [1, 2, 4, 8]), probes=probe, out=u)
    assert probe.get().tolist() == [[0, 0], [1, 0], [2, 0], [4, 1]]
    assert clcoop.reduce(u).get() == 15
    del u
    clcoop.free_held()
