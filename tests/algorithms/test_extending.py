"""The manual's example of a new algorithm, and what else the headers of tiles promise."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, many, random_items, same, sizes, upload, zeros

import clcoop
from clcoop.dispatch.call import call
from clcoop.dispatch.tiling import HEADER_BYTES, Totals, build_tiled, tiling_for
from clcoop.runtime.device import probes
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SCAN_POLICIES

EXAMPLE = ROOT / "docs/extending/running_mean.py"
running_mean = runpy.run_path(str(EXAMPLE))["running_mean"]


def check(results, values, weights):
    """The sums are whole numbers that float32 holds, so only the division rounds."""
    means, masses = results
    mass = weights.cumsum(dtype=np.float32).reshape(values.shape)
    same(masses, mass)
    sums = (values * weights).cumsum(dtype=np.float32).reshape(values.shape)
    np.testing.assert_allclose(means.get(), sums / mass, rtol=1e-6, strict=True)


def test_the_example_is_short():
    files = (EXAMPLE, EXAMPLE.with_suffix(".cl"))
    assert sum(len(file.read_text().splitlines()) for file in files) < 200


def test_sizes_around_a_tile(queue, guarded):
    for size in sizes(queue):
        values, weights = random_items(size, np.float32), random_items(size, low=1, high=4)[::-1]
        given = upload(queue, values), upload(queue, weights.copy())
        check(running_mean(*given, allocator=guarded), values, weights)


def test_views(queue):
    columns = many(queue) // 7
    values = random_items(14 * columns, np.float32).reshape(7, -1)
    weights = random_items(7 * columns, np.uint8, 1, 4).reshape(-1, 7)
    results = running_mean(upload(queue, values)[::-1, 1::2], upload(queue, weights).T)
    check(results, values[::-1, 1::2], weights.T)


@pytest.mark.parametrize("position", [0, 1])
def test_a_failed_input_passes_its_error_on(queue, new_list, position):
    full = clcoop.select(upload(queue, np.ones(9, np.int32)), "x > 0", out=new_list(4))
    given = [upload(queue, np.ones(4, np.int32))] * 2
    given[position] = clcoop.scan(full, out=zeros(queue, 4))
    for result in running_mean(*given):
        with pytest.raises(clcoop.CapacityError):
            result.get()


def test_bad_arguments(queue):
    with pytest.raises(ValueError, match="weights has shape"):
        running_mean(zeros(queue, 3), zeros(queue, 4))
    with pytest.raises(TypeError, match="weights must be"):
        running_mean(zeros(queue, 3), None)


def plan_two_look_backs(plan, x):
    sums, peaks = plan.new_array(x.shape, np.dtype(np.int64)), plan.new_array(x.shape, x.dtype)
    tiling = tiling_for(plan.target, look_up(SCAN_POLICIES, plan.target.device), 4, held_bytes=16)
    views = {"x": plan.read(x).side, "sums": sums.side, "peaks": peaks.side}
    operators = {"adding": Totals(8, True, True), "topping": Totals(4, False, False)}
    entry = Path(__file__).with_name("two_look_backs.cl")
    tiled = build_tiled(plan.target, entry, "", tiling, views, operators)
    tiles = tiled.tiles(x.size)
    records = plan.stamped_scratch(HEADER_BYTES + 16 * (2 + 1) * tiles)
    plan.launch(tiled.kernels["both"], tiles, tiled.group_size, x.size, x, sums, peaks, *records)
    return sums, peaks


def test_two_look_backs_in_one_kernel(queue):
    path = probes.path_of(queue.device)
    if not (path.has_fence and path.has_atomic64):
        pytest.skip("no tile looks back here")
    x = random_items(many(queue), high=10**9)
    sums, peaks = call(plan_two_look_backs, (), ("x",), (x,), queue, None, None)
    same(sums, x.cumsum(dtype=np.int64))
    same(peaks, np.maximum.accumulate(x))
