"""clcoop's own kernels on a GPU that has less room for them than its own limits suggest."""

import itertools
import re

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import clcoop
from clcoop.measure.contest import ContestJob
from clcoop.measure.contests.append import Appenders
from clcoop.measure.limits import Copier
from clcoop.runtime.build import compiler
from clcoop.runtime.device import paths, probes
from clcoop.runtime.launch import fitting
from clcoop.selftest.trials import TRIALS
from clcoop.stencils.run import Run

pytestmark = pytest.mark.large
INFO = cl.kernel_work_group_info
X = np.random.default_rng(0).integers(0, 1000, 20_011, np.int32)
# The trials of those that size their groups, each in its own way.
SIZED = ("list", "heap", "ragged", "hash", "loop", "stencil", "axis", "bins", "sort", "fuse")
SIZED += ("group", "sparse", "arena", "tile")  # whose groups the trial itself chooses


class Driver:
    """Gives kernels other limits, refuses launches beyond them, and notes the others."""

    def __init__(self, monkeypatch):
        self.most_items, self.local_factor, self.launches = None, 1, []
        self.refusal, self.builds = lambda source: None, []
        ask, enqueue = cl.Kernel.get_work_group_info, cl.enqueue_nd_range_kernel
        build = compiler.build_program

        def answer(kernel, what, device):
            real = ask(kernel, what, device)
            if what == INFO.WORK_GROUP_SIZE:
                return min(real, self.most_items or real)
            return real * self.local_factor if what == INFO.LOCAL_MEM_SIZE else real

        def launch(queue, kernel, size, group, *args, **options):
            items = int(np.prod(group or 1))
            assert items <= answer(kernel, INFO.WORK_GROUP_SIZE, queue.device)
            assert answer(kernel, INFO.LOCAL_MEM_SIZE, queue.device) <= queue.device.local_mem_size
            self.launches.append(items)
            return enqueue(queue, kernel, size, group, *args, **options)

        def compile_source(context, device, source, options):
            self.builds.append(source)
            if log := self.refusal(source):
                _, _, failure = build(context, device, "#error refused", options)
                return None, log, failure
            return build(context, device, source, options)

        monkeypatch.setattr(cl.Kernel, "get_work_group_info", answer)
        monkeypatch.setattr(cl, "enqueue_nd_range_kernel", launch)
        monkeypatch.setattr(compiler, "build_program", compile_source)


@pytest.fixture
def driver(gpu, monkeypatch):
    return Driver(monkeypatch)


@pytest.fixture
def in_gpu_shape(request):
    """For tests of many builds, which a CPU's compiler is set up for only in such a run."""
    if not (request.config.getoption("--emulate") or request.config.getoption("--shape") == "gpu"):
        pytest.skip("it needs --emulate or --shape gpu")


def group_size_in(source):
    found = re.search(r"#define (?:GROUP_SIZE|COOP__FINISH_GROUP) (\d+)", source)
    return int(found[1]) if found else 0


@pytest.mark.parametrize(("most", "taken"), [(48, 32), (64, 64), (16, 16)])
def test_a_scan_in_place_takes_groups_that_fit_and_runs_once(gpu, driver, most, taken):
    driver.most_items = most
    x = cla.to_device(gpu, X)
    np.testing.assert_array_equal(clcoop.scan(x, out=x).get(), X.cumsum(dtype=np.int32))
    assert set(driver.launches) == {taken}
    built = len(driver.builds)
    clcoop.scan(x, out=x)
    assert len(driver.builds) == built


def test_smaller_groups_sum_floats_as_well(gpu, driver):
    driver.most_items, tenths = 16, np.full(2**26, 0.1, np.float32)
    assert clcoop.reduce(tenths, queue=gpu).get() == pytest.approx(2**26 * 0.1, rel=3e-6)
    running = clcoop.scan(tenths, queue=gpu).get()[::1001]
    np.testing.assert_allclose(running, np.arange(1, 2**26 + 1, 1001) * 0.1, 1.2e-5)


def test_a_function_is_traced_once_however_often_it_is_planned(gpu, driver):
    driver.most_items, counter = 48, itertools.count(1)
    scaled = clcoop.fuse(lambda x: x * next(counter))
    for factor in (1, 2):
        np.testing.assert_array_equal(scaled(X, queue=gpu).get(), X * factor)
    assert set(driver.launches) == {32}


def test_depth_for_tells_the_depth_that_fits(gpu, driver, monkeypatch):
    smooth = clcoop.stencil(lambda u: (u[-3, 0] + u[3, 0] + u[0, -3] + u[0, 3]) / 4)
    field, taken, take = cla.zeros(gpu, (1024, 1024), np.float32), [], Run.take
    monkeypatch.setattr(Run, "take", lambda *args: taken.append(args[1].depth) or take(*args))
    driver.most_items = 16
    told = smooth.depth_for(field, steps=100)
    smooth(field, steps=100)
    assert taken == [told]


def test_a_users_mistake_is_compiled_once(gpu, driver):
    mistake = clcoop.Op("a + /* too many registers */ registers_exceed(b)", 0)
    with pytest.raises(clcoop.BuildError, match="registers_exceed"):
        clcoop.reduce(X, mistake, queue=gpu)
    assert len(driver.builds) == 1


@pytest.mark.parametrize(
    "log",
    [
        "error: local memory (70000) exceeds limit (65536) in function 'scan'",
        "error: too many registers for the required work-group size",
    ],
)
def test_a_build_that_is_refused_for_its_size_is_made_smaller(gpu, driver, log):
    driver.refusal = lambda source: log if group_size_in(source) > 32 else None
    for _ in range(2):
        np.testing.assert_array_equal(clcoop.scan(X, queue=gpu).get(), X.cumsum())
    assert list(map(group_size_in, driver.builds)) == [128, 64, 32]


def test_a_kernel_that_never_fits_is_an_error_that_writes_nothing(gpu, driver):
    driver.refusal = lambda source: "error: local memory limit exceeded (98304) in scan"
    x = cla.to_device(gpu, X)
    with pytest.raises(clcoop.DeviceError, match=r"limit exceeded.*cannot be built any smaller"):
        clcoop.scan(x, out=x)
    assert list(map(group_size_in, driver.builds)) == [128, 64, 32, 16]
    assert not driver.launches
    np.testing.assert_array_equal(x.get(), X)


def test_a_gpu_of_nvidias_keeps_its_sizes(gpu, driver, monkeypatch):
    """It reports 256 work-items for kernels that run with 1,024."""
    driver.most_items = 32
    kernel = clcoop.build(gpu, "kernel void idle(global int *x) {}").idle._bare
    target = probes.target_of(gpu)
    with pytest.raises(fitting.Misfit):
        fitting.check_fit(target, kernel, 64)
    monkeypatch.setattr(paths, "compute_capability", lambda device: 90)
    fitting.check_fit(target, kernel, 64)


@pytest.mark.usefixtures("in_gpu_shape")
@pytest.mark.parametrize("name", SIZED)
def test_each_primitive_in_small_groups(gpu, driver, name):
    driver.most_items = 48
    TRIALS[name](gpu)
    assert driver.launches


@pytest.mark.usefixtures("in_gpu_shape")
def test_counting_and_sorting_with_too_little_local_memory(gpu, driver):
    driver.local_factor = gpu.device.local_mem_size // 2**14  # as if it had 16 KiB
    np.testing.assert_array_equal(clcoop.bincount(X, size=1000, queue=gpu).get(), np.bincount(X))
    assert max(driver.launches) < 256
    np.testing.assert_array_equal(clcoop.sort(X, queue=gpu).get(), np.sort(X))


@pytest.mark.usefixtures("in_gpu_shape")
def test_measurements_in_small_groups(gpu, driver):
    driver.most_items = 48
    copier = Copier(probes.target_of(gpu), gpu, 2**16)
    copier.ways["a kernel"]()
    source, copy = np.zeros((2, 2**16), np.uint8)
    cl.enqueue_copy(gpu, source, copier.source)
    cl.enqueue_copy(gpu, copy, copier.copy)
    assert source.any()
    np.testing.assert_array_equal(copy, source)
    assert Appenders(gpu).staged(ContestJob(gpu, 10_000, 0.5)).contender().is_right()
