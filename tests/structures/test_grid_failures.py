"""Syncs that cannot complete, misused grids, and devices that fail their probes."""

import time

import numpy as np
import pyopencl as cl
import pytest
from helpers import build_file, ordered, zeros

import clcoop
from clcoop.cli.main import main
from clcoop.runtime.build import source
from clcoop.runtime.device import probes
from clcoop.structures.grid import probe as grid_probe

NOBODY = 2**31


@pytest.fixture
def several_groups(queue):
    if clcoop.Grid(queue).groups == 1:
        pytest.skip("a grid is one group here")


@pytest.fixture
def own_profile(own_cache):
    grid_probe._profile.cache_clear()
    yield own_cache
    grid_probe._profile.cache_clear()


def desert(queue, grids, grid, deserter):
    counts, out = zeros(queue, 3), clcoop.List(queue, np.int32, 1000)
    grids.desert(queue, None, None, grid, deserter, counts, out)
    return counts, out


@pytest.mark.parametrize("deserter", [0, 1])
def test_a_missing_group_releases_the_others(queue, grids, several_groups, new_grid, deserter):
    grid = new_grid(timeout=0.2)
    desert(queue, grids, new_grid(), NOBODY)[1].check()  # builds all that the launch needs
    start = time.perf_counter()
    counts, out = desert(queue, grids, grid, deserter)
    skipped, later_out = desert(queue, grids, grid, NOBODY)
    with pytest.raises(clcoop.SyncTimeout, match=r"gave up after 0\.2 s.*reach every sync"):
        grid.check()
    assert time.perf_counter() - start >= 0.2
    assert counts.get().tolist() == [0, 0, grid.groups - 1]
    assert not skipped.get().any()
    for items in (out, later_out):
        with pytest.raises(clcoop.SyncTimeout, match="this list is incomplete"):
            items.get()

    counts, out = desert(queue, grids, grid, NOBODY)
    assert counts.get().tolist()[1:] == [1000, grid.groups]
    assert ordered(out) == list(range(1000))


def test_a_long_phase_is_waited_for(queue, grids, several_groups, new_grid):
    grid, result, steps = new_grid(timeout=60), zeros(queue, 1, np.uint32), 10**7
    grids.straggle(queue, None, None, grid, steps, result)
    grid.check()
    assert result.get()[0] == steps


def test_part_of_a_group_returns(queue):
    if probes.path_of(queue.device).name != "nvidia":
        pytest.skip("only NVIDIA defines what happens")
    code = """#include <clcoop/grid.h>
    kernel void split(COOP_GRID(grid), int early) {
        if ((early && coop_is_leader()) || !coop_grid_join(grid) || coop_is_leader()) return;
        coop_grid_sync(grid);
    }"""
    grid, kernel = clcoop.Grid(queue), clcoop.build(queue, code).split
    for early in (0, 1):
        kernel(queue, None, None, grid, early)
        with pytest.raises(clcoop.SyncTimeout, match="part of a group had returned"):
            grid.check()


@pytest.mark.parametrize(("name", "text"), [("never_join", "not joined"), ("join_twice", "twice")])
def test_a_kernel_must_join_once(queue, grids, guarded, name, text):
    grid, visits = clcoop.Grid(queue, allocator=guarded), zeros(queue, 1)
    desert(queue, grids, grid, NOBODY)  # leaves a record in local memory
    getattr(grids, name)(queue, None, None, grid, visits)
    with pytest.raises(clcoop.DeviceError, match=text):
        grid.check()
    assert visits.get()[0] == 0
    assert len(desert(queue, grids, grid, NOBODY)[1]) == 1000


# ---- Stale reads


def stale_reads(queue, program, grid, reads):
    """The most that one work-item met."""
    share = 16384 if queue.device.type & cl.device_type.CPU else 1024
    groups, stale, done = grid.groups, zeros(queue, 1, np.uint32), 0
    words, rounds = zeros(queue, grid.max_groups * share, np.uint32), -(-reads // (groups * share))
    for _ in range(20):  # a busy machine may give a launch fewer groups
        counts = zeros(queue, grid.max_groups, np.uint32)
        program.pass_messages(queue, None, None, grid, words, share, rounds, stale, counts)
        if (done := done + int(counts.get().sum()) * (grid.groups > 1)) >= reads:
            return stale.get()[0]
    pytest.fail("groups did not run together")


def test_no_read_is_stale(queue, grids, several_groups, any_grid):
    assert (
        stale_reads(
            queue, grids, any_grid, 10**7 if queue.device.type & cl.device_type.CPU else 10**9
        )
        == 0
    )


@pytest.fixture
def weak_fences(queue, monkeypatch):
    """Headers whose releases and acquires reach only their own group, as mem_fence does."""
    if probes.path_of(queue.device).name != "nvidia":
        pytest.skip("a CPU orders these accesses by itself")
    name = "clcoop/private/platform/atomics.h"
    text = source.headers()[name]
    for strong, opcode in [("ld.acquire", "ld"), ("st.release", "st"), ("atom.acq_rel", "atom")]:
        assert f"{strong}.gpu" in text
        text = text.replace(f"{strong}.gpu", f"membar.cta; {opcode}.relaxed.gpu")

    def weaken():
        monkeypatch.setitem(source.headers(), name, text)
        source._expand.cache_clear()

    yield weaken
    source._expand.cache_clear()


def test_reads_are_stale_with_weak_fences(queue, several_groups, any_grid, weak_fences):
    weak_fences()
    assert stale_reads(queue, build_file(queue, "grids.cl"), any_grid, 10**9) > 0


def test_the_probe_notices_weak_fences(queue, weak_fences, own_profile):
    weak_fences()
    assert "visibility" in grid_probe.profile_of(queue.device).obstacle


# ---- Probes


@pytest.mark.host
@pytest.mark.parametrize(
    ("right", "wrong", "probe", "stored"),
    [
        ("!= message_of(round,", "!= message_of(round - 1,", "visibility", 1),
        ("round < rounds &&", "round < rounds - rank % 2 &&", "progress", 0),
    ],
)
def test_a_device_that_fails_a_probe_runs_one_group(
    queue, grids, several_groups, own_profile, monkeypatch, capsys, right, wrong, probe, stored
):
    code = grid_probe.probe_source()
    assert right in code
    monkeypatch.setattr(grid_probe, "probe_source", lambda: code.replace(right, wrong))
    monkeypatch.setattr(grid_probe, "_TIMEOUT", 0.1 if probe == "progress" else 1)
    monkeypatch.setattr(grid_probe, "_ATTEMPTS", 1 if probe == "progress" else 3)
    monkeypatch.setattr("clcoop.cli.devices.all_devices", lambda: {queue.device: "0"})
    grid = clcoop.Grid(queue)
    assert ordered(desert(queue, grids, grid, NOBODY)[1]) == list(range(1000))
    assert (grid.groups, grid.max_groups) == (1, 1)
    assert len(list(own_profile.glob("grid-*"))) == stored
    assert main(["devices"]) == 0
    assert f"one group, since its groups failed the {probe} probe" in capsys.readouterr().out


@pytest.mark.host
def test_the_probe_runs_once_unless_its_record_is_damaged(queue, several_groups, own_profile):
    first = grid_probe.profile_of(queue.device)
    grid_probe._profile.cache_clear()
    assert grid_probe.profile_of(queue.device) == first  # a new clock rate would differ
    (file,) = own_profile.glob("grid-*")
    file.write_text(file.read_text().replace(repr(first.ticks_per_second), '"fast"'))
    grid_probe._profile.cache_clear()
    assert grid_probe.profile_of(queue.device).ticks_per_second > 0


# ---- Bad arguments and code


@pytest.mark.host
@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"timeout": 0}, ValueError, "positive"),
        ({"timeout": np.nan}, ValueError, "positive"),
        ({"timeout": np.inf}, ValueError, "finite"),
        ({"timeout": None}, TypeError, "seconds"),
        ({"max_groups": 0}, ValueError, "at least 1"),
        ({"max_groups": 2.0}, TypeError, "integer"),
        ({"allocator": 1}, TypeError, "callable"),
    ],
)
def test_bad_options(queue, options, error, text):
    with pytest.raises(error, match=text):
        clcoop.Grid(queue, **options)


@pytest.mark.host
def test_bad_launches(queue, grids, lists):
    grid = clcoop.Grid(queue, timeout=1e300)
    with pytest.raises(ValueError, match=r"COOP_GRID\(grid\).*global_size=None"):
        grids.ignore(queue, 64, None, grid)
    with pytest.raises(TypeError, match=r"pass a clcoop\.Grid"):
        grids.ignore(queue, None, None, clcoop.Worklist(queue, np.int32, 1))
    with pytest.raises(ValueError, match="does not suit"):
        grids.ignore(queue, None, 0, grid)
    with pytest.raises(ValueError, match="requires local_size"):
        grids.fixed(queue, None, 6, grid, None)
    plain = clcoop.build(queue, "kernel void plain(int x) {}").plain
    with pytest.raises(TypeError, match="takes no grid"):
        plain(queue, None, None, 1)
    grids.ignore(queue, None, None, grid)
    grid.check()


HEADERS = "#include <clcoop/worklist.h>\n#include <clcoop/sparse.h>\n"


@pytest.mark.host
@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("kernel void k(COOP_GRID(g)) {}", "add #include <clcoop/grid.h>"),
        (HEADERS + "kernel void k(COOP_GRID(g), COOP_WORKLIST(int, w)) {}", "one grid or one"),
        (HEADERS + "kernel void k(COOP_GRID(g)) { coop_grid_sync(h); }", "'h' is not a grid"),
        (HEADERS + "kernel void k(COOP_GRID(g)) { coop_worklist_next(g); }", "not a worklist"),
        (HEADERS + "kernel void k(COOP_GRID(g)) { COOP_SPARSE_DECLARE(s, 8); }", "use COOP_FOR"),
        (HEADERS + "kernel void k(COOP_WORKLIST(int, w)) { COOP_DRAIN(w, v) {} }", "`int v`"),
        (HEADERS + "kernel void k(COOP_GRID(g)) { coop_grid_join(g); }", "must return"),
        (HEADERS + "kernel void k(COOP_GRID(g)) { COOP_FOR(g, int i, 2); }", "name alone"),
        *(
            (HEADERS + f"kernel void k(COOP_WORKLIST(int, w)) {{ {outer} {inner}; }}", "whole grid")
            for outer, inner in [
                ("COOP_FOR(w, i, 2)", "COOP_FOR(w, j, 2)"),
                ("COOP_FOR(w, i, 2)", "coop_worklist_next(w)"),
                ("COOP_DRAIN(w, int v)", "coop_grid_sync(w)"),
                ("COOP_DRAIN(w, int v)", "COOP_FOR_NESTED(w, i, 2, j, 0, v)"),
            ]
        ),
        (HEADERS + "void f(int x) {} kernel void k(COOP_GRID(g)) { f(g); }", r"GRID_ARG\(g\)"),
        (
            "typedef struct { int a[33]; } big;\n#define COOP_GRID_NAME large\n"
            "#define COOP_GRID_TYPE big\n#include <clcoop/grid.h>",
            "at most 128 bytes",
        ),
    ],
)
def test_code_that_does_not_build(queue, code, text):
    with pytest.raises(clcoop.BuildError, match=text):
        clcoop.build(queue, code)
