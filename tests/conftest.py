"""The suite runs on clcoop.default_queue(): choose the device with PYOPENCL_CTX."""

import collections
import dataclasses
import os
from pathlib import Path

import emulation
import numpy as np
import pyopencl as cl
import pytest
import shared_builds
import shared_device
from helpers import ROOT, GuardedAllocator, Heaps, build_file, is_simulator, release

import clcoop
from clcoop.dispatch.call import SHARED_PLANS
from clcoop.runtime.build import cache, source
from clcoop.runtime.device import devices, paths, probes
from clcoop.runtime.launch import prepared
from clcoop.stencils.kernels import cells
from clcoop.stencils.planning import choice
from clcoop.structures.grid import probe as grid_probe
from clcoop.structures.grid.storage import NEVER, GridStorage
from clcoop.structures.worklist import drain
from clcoop.tuning import look_up, policies

LACKS_DOUBLE = pytest.StashKey[bool]()
# What users are shown or told to run must work without float64, so these tests are never excused.
WITHOUT_DOUBLE = [ROOT / "tests" / name for name in ("docs", "examples", "cli", "selftest")]
QUICK_TESTS = 3  # of each file
TILE_POLICIES = (
    *(policies.SCAN_POLICIES, policies.REDUCE_POLICIES, policies.SELECT_POLICIES),
    *(policies.FUSE_POLICIES, policies.FUSED_TOTAL_POLICIES),
    *(policies.AXIS_POLICIES, policies.SEGMENT_POLICIES),
)


def pytest_addoption(parser):
    parser.addoption("--shape", choices=["cpu", "gpu"], help="treat the device as this kind")
    parser.addoption(
        "--without-ptx", action="store_true", help="give NVIDIA's GPU the path of one without lanes"
    )
    parser.addoption(
        "--emulate", choices=emulation.DEVICES, help="treat a CPU as this vendor's GPU"
    )


def pytest_configure(config):
    shared_builds.share_with_new_processes(ROOT / ".pytest_cache/builds")
    shared_builds.install()
    if config.getoption("--emulate") or config.getoption("--shape") == "gpu":
        emulation.spare_the_compiler()
    if name := config.getoption("--emulate"):
        shared_device.emulate(name, config.getoption("--shape"))
    elif shape := config.getoption("--shape"):
        paths.is_cpu = lambda device: shape == "cpu"
        if shape == "gpu":  # at a width of its own choice, Intel's compiler crashes on a GPU's heap
            os.environ.setdefault("CL_CONFIG_CPU_VECTORIZER_MODE", "16")
    if config.getoption("--without-ptx"):  # its compiler builds fences that it does not report
        fenced = paths.DevicePath("gpu", ("COOP__ATOMIC64", "COOP__C11"), ("-cl-std=CL3.0",))
        paths.candidates = lambda device: [fenced, paths.PORTABLE]
    config.stash[LACKS_DOUBLE] = not clcoop.default_queue().device.double_fp_config
    grids = policies.GRID_POLICIES  # tests that need two groups must get them on a busy machine too
    grids["cpu"] = dataclasses.replace(grids["cpu"], quiet_seconds=0.25)
    if is_simulator(clcoop.default_queue().device):  # where a thousand items must fill tiles
        for table in TILE_POLICIES:
            table["cpu"] = dataclasses.replace(table["cpu"], serial_bytes=2048, spans=3)
            table["default"] = dataclasses.replace(table["default"], group_size=32, spans=3)
        grids["default"] = dataclasses.replace(grids["default"], group_size=16)
        drain._SLICE_SECONDS = 1  # one that runs a single item can take longer than is usual there
        policies.HEAP_POLICIES["default"] = policies.HeapPolicy(2, finish_groups_per_unit=2)
        rows = policies.RAGGED_POLICIES
        rows["default"] = dataclasses.replace(rows["default"], group_size=4, team=2, depth=2)
        sorts = policies.SORT_POLICIES
        sorts["cpu"] = dataclasses.replace(sorts["cpu"], window_items=128)
        sorts["default"] = policies.SortPolicy(32, 8, 8, 32, 4, survey_group_size=32)
        policies.BIN_POLICIES["default"] = policies.BinPolicy(32, 4096, 2, fewest_sorted=1000)
        policies.HASH_POLICIES["default"] = policies.HashPolicy(32, 128, 2, fewest_sorted=1000)
        stencils = policies.STENCIL_POLICIES
        stencils["cpu"] = dataclasses.replace(stencils["cpu"], ring_bytes=2**15)
        sizes = ((8,), (8,), (32,))
        stencils["default"] = dataclasses.replace(stencils["default"], group_sizes=sizes)


def pytest_report_header():
    device = clcoop.default_queue().device
    return f"device: {device.name} ({device.platform.name}), path {probes.path_of(device)}"


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """The quick run has the first case of each file's first few tests, so new files join it. It
    passes over slow tests, but takes the first from a file that has no others."""
    chosen = collections.defaultdict(dict)
    for item in items:
        tests = chosen[item.path]
        tests.setdefault(item.originalname, item)
    for tests in chosen.values():
        cheap = [each for each in tests.values() if not _is_slow(each)]
        for item in cheap[:QUICK_TESTS] or list(tests.values())[:1]:
            item.add_marker("quick")


def _is_slow(item):
    return item.get_closest_marker("large") or item.get_closest_marker("variety")


def pytest_runtest_setup(item):
    if item.get_closest_marker("large") and is_simulator(clcoop.default_queue().device):
        pytest.skip("too large for a simulator")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Skips tests that turn out to need what the device does not have."""
    report = yield
    is_excused = item.config.stash[LACKS_DOUBLE] and item.path.parent not in WITHOUT_DOUBLE
    if report.failed and is_excused and emulation.is_for_lack_of_double(call.excinfo.value):
        report.outcome, report.longrepr = "skipped", ("", 0, "the device has no float64")
    if (
        report.failed
        and item.config.getoption("--emulate")
        and emulation.is_beyond_the_runtime(call.excinfo.value)
    ):
        report.outcome, report.longrepr = "skipped", ("", 0, "the runtime cannot emulate this")
    return report


@pytest.fixture(scope="session")
def queue():
    return clcoop.default_queue()


@pytest.fixture
def unordered_queue(queue):
    mode = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if not queue.device.queue_properties & mode:
        pytest.skip("the device has no out-of-order queues")
    return cl.CommandQueue(queue.context, properties=mode)


@pytest.fixture
def gpu(queue, monkeypatch):
    """A queue that takes the policies of an unknown GPU, with a new context and so no plans."""
    if paths.compute_capability(queue.device):
        pytest.skip("NVIDIA's GPUs cannot stand in for others")
    monkeypatch.setattr(paths, "is_cpu", lambda device: False)
    monkeypatch.setattr(look_up, "vendor_of", lambda device: None)
    context = cl.Context([queue.device])
    own = cl.CommandQueue(context)
    probes.target_of(own)
    yield own
    own.finish()


@pytest.fixture
def guarded(queue):
    """An allocator of dirty memory, which checks afterwards that nothing wrote beside it."""
    allocator = GuardedAllocator(queue)
    yield allocator
    allocator.check()


@pytest.fixture
def new_list(queue, guarded):
    return lambda capacity, dtype=np.int32: clcoop.List(queue, dtype, capacity, allocator=guarded)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLCOOP_CACHE_DIR", os.fspath(tmp_path))
    probes._examine.cache_clear()
    devices._chosen_queue.cache_clear()
    yield tmp_path
    probes._examine.cache_clear()


@pytest.fixture(scope="session")
def lists(queue):
    return build_file(queue, "lists.cl")


@pytest.fixture
def gate(queue):
    """An event that holds back what waits for it, so that anything free to overtake does."""
    event = cl.UserEvent(queue.context)
    yield event
    if event.command_execution_status != cl.command_execution_status.COMPLETE:
        release(event)


@pytest.fixture(scope="session")
def grids(queue):
    return build_file(queue, "grids.cl")


@pytest.fixture(params=["counter", "flags"])
def new_grid(request, queue, guarded):
    """Makes grids with each barrier, whichever one the device prefers."""
    profile = grid_probe.profile_of(queue.device)
    if request.param == "flags" and profile.obstacle:
        pytest.skip("one group needs no barrier")
    profile = profile._replace(flags_from=1 if request.param == "flags" else NEVER)

    def make(timeout=10):
        grid = clcoop.Grid.__new__(clcoop.Grid)
        GridStorage.__init__(grid, queue, profile, timeout, allocator=guarded)
        return grid

    return make


@pytest.fixture(scope="session")
def heaps(queue):
    return Heaps(queue)


@pytest.fixture
def new_heap(queue, guarded):
    return lambda nbytes, debug=False: clcoop.Heap(queue, nbytes, debug=debug, allocator=guarded)


@pytest.fixture
def any_grid(new_grid):
    return new_grid()


@pytest.fixture
def change_kernels(monkeypatch):
    """Call it with a file of the package, a text that is in it once, and what replaces that."""
    read, changed, unused = source.read_kernels, {}, set()

    def read_changed(file):
        unused.discard(file)
        return changed.get(file) or read(file)

    def forget_builds():
        cache._entry.cache_clear()
        SHARED_PLANS._plans.clear()
        for each in vars(source).values():
            getattr(each, "cache_clear", int)()

    def change(name, old, new):
        file = Path(clcoop.__file__).resolve().parent / name
        assert read_changed(file).count(old) == 1
        changed[file] = read_changed(file).replace(old, new)
        unused.add(file)
        forget_builds()
        monkeypatch.setattr(source, "read_kernels", read_changed)

    yield change
    forget_builds()
    assert not unused, "no build read a changed file"


@pytest.fixture
def builds(monkeypatch):
    """Grows by one for each program that is built."""
    seen, compile_recipe = [], prepared.compile_recipe
    monkeypatch.setattr(prepared, "compile_recipe", lambda r: seen.append(r) or compile_recipe(r))
    return seen


@pytest.fixture
def cell_by_cell(monkeypatch):
    """Stencils take the kernel for those that fit no ring."""
    monkeypatch.setattr(choice, "fitting", lambda problem, depth: cells.tiling_of(problem))
    choice._quickest_for.cache_clear()
    yield
    choice._quickest_for.cache_clear()
