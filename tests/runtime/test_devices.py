"""Finding, probing and remembering devices."""

import json
import os
import sys
from types import SimpleNamespace

import pyopencl as cl
import pytest
from helpers import run_python

import clcoop
from clcoop.runtime.device import devices, intel_wheel, paths, probes
from clcoop.runtime.device.paths import PORTABLE, DevicePath

pytestmark = [pytest.mark.host, pytest.mark.large]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="depends on Linux's loader")
needs_intel = pytest.mark.skipif(not intel_wheel.find_library(), reason="needs the cpu extra")


@pytest.fixture
def probe_runs(own_cache, monkeypatch):
    """Stands in for the probe, and lists the paths that it is asked about."""
    runs = []
    monkeypatch.setattr(probes, "crash_in", lambda *probe: "")
    monkeypatch.setattr(probes, "_passes", lambda context, source, path: runs.append(path) or True)
    return runs


def examine_afresh(device):
    probes._examine.cache_clear()
    return probes.examine(device)


def test_the_default_queue_is_shared(queue):
    assert clcoop.default_queue() is queue


def test_a_choice_that_matches_nothing_lists_the_devices(queue, monkeypatch):
    monkeypatch.setenv("PYOPENCL_CTX", "no such platform")
    with pytest.raises(clcoop.DeviceError, match="matches no device") as caught:
        clcoop.default_queue()
    assert queue.device.name in str(caught.value)


def test_the_order_of_preference():
    def device(name, runtime, kind, units):
        return SimpleNamespace(
            name=name,
            platform=SimpleNamespace(name=runtime),
            type=kind,
            host_unified_memory=True,
            max_compute_units=units,
            max_clock_frequency=1000,
        )

    worst_first = [
        device("llvmpipe (LLVM 19.1.7, 256 bits)", "rusticl", cl.device_type.CPU, 32),
        device("pthread-skylake", "Portable Computing Language", cl.device_type.CPU, 16),
        device("AMD EPYC", "Intel(R) OpenCL", cl.device_type.CPU, 8),
        device("AMD Radeon Graphics", "rusticl", cl.device_type.GPU, 4),
    ]
    ranks = list(map(devices._preference, worst_first))
    assert ranks == sorted(set(ranks))


def test_portable_can_be_forced(queue, monkeypatch, probe_runs):
    monkeypatch.setenv("CLCOOP_PORTABLE", "1")
    assert probes.path_of(queue.device) == PORTABLE
    monkeypatch.setenv("CLCOOP_PORTABLE", "yes please")
    with pytest.raises(ValueError, match="0 or 1"):
        probes.path_of(queue.device)


def test_a_path_that_does_not_build_falls_back(queue, own_cache, monkeypatch):
    monkeypatch.delenv("CLCOOP_PORTABLE", raising=False)
    broken = DevicePath("broken", options=("-Dcoop_group_size=1",))
    monkeypatch.setattr(paths, "candidates", lambda device: [broken, PORTABLE])
    for _ in range(2):  # the second answer comes from disk
        probed = examine_afresh(queue.device)
        assert probed.path == PORTABLE
        assert probed.failures[0].startswith("broken did not build")


def test_a_device_that_computes_wrongly_is_passed_over(queue, own_cache, monkeypatch):
    source = probes._probe_source().replace("prefix.inclusive", "prefix.exclusive")
    monkeypatch.setattr(probes, "_probe_source", lambda: source)
    monkeypatch.setattr(devices, "all_devices", lambda: {queue.device: "0:0"})
    monkeypatch.delenv("PYOPENCL_CTX", raising=False)
    monkeypatch.setenv("CLCOOP_PORTABLE", "1")
    with pytest.raises(clcoop.DeviceError, match=r"No OpenCL device works:\n.*wrong results"):
        clcoop.default_queue()
    with pytest.raises(clcoop.DeviceError, match="does not work"):
        clcoop.build(queue, "")
    assert not list(own_cache.glob("*.json"))


def test_a_passing_failure_is_not_remembered(queue, own_cache, probe_runs, monkeypatch):
    def short_of_memory(context, source, path):
        if path != PORTABLE:
            raise clcoop.DeviceError("out of memory")
        return True

    monkeypatch.delenv("CLCOOP_PORTABLE", raising=False)
    monkeypatch.setattr(probes, "_passes", short_of_memory)
    assert probes.path_of(queue.device) == PORTABLE
    assert not list(own_cache.glob("*.json"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: "",
        lambda record: "\udcff",
        lambda record: "[]",
        lambda record: json.dumps({**record, "format": 99}),
        lambda record: json.dumps({**record, "key": "another driver"}),
        lambda record: json.dumps({**record, "value": ["?"] * 9}),
    ],
)
def test_probes_run_once_unless_the_record_is_damaged(queue, own_cache, probe_runs, damage):
    first = examine_afresh(queue.device)
    assert (examine_afresh(queue.device), len(probe_runs)) == (first, 1)
    (file,) = own_cache.iterdir()
    file.write_text(damage(json.loads(file.read_text())), errors="surrogateescape")
    assert (examine_afresh(queue.device), len(probe_runs)) == (first, 2)


def test_a_cache_that_cannot_be_written(queue, own_cache, probe_runs, monkeypatch):
    (own_cache / "file").touch()
    monkeypatch.setenv("CLCOOP_CACHE_DIR", os.fspath(own_cache / "file" / "folder"))
    assert probes.path_of(queue.device) == probe_runs[0]


def test_no_device_says_what_to_install(own_cache, monkeypatch):
    monkeypatch.setattr(cl, "get_platforms", list)
    monkeypatch.setattr(intel_wheel, "find_library", lambda: None)
    with pytest.raises(clcoop.DeviceError, match=r"No OpenCL device was found\.\n.*nstall"):
        clcoop.default_queue()


@pytest.mark.parametrize(
    ("system", "machine", "intel", "pocl"),
    [
        ("linux", "x86_64", True, True),
        ("linux", "aarch64", False, True),
        ("win32", "AMD64", True, False),
        ("darwin", "x86_64", False, True),
    ],
)
def test_the_advice_suits_the_platform(system, machine, intel, pocl):
    advice = devices.installation_advice(system, machine)
    assert ("intel-opencl-rt" in advice, "PoCL" in advice) == (intel, pocl)


@linux_only
@needs_intel
def test_importing_too_late_is_explained(tmp_path):
    code = """
import contextlib, pyopencl
with contextlib.suppress(pyopencl.Error):
    pyopencl.get_platforms()
import clcoop
clcoop.default_queue()
"""
    result = run_python("-c", code, OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="")
    assert "Import clcoop before" in result.stderr


@linux_only
@needs_intel
def test_a_list_of_runtimes_that_another_loader_has_cut_short(tmp_path):
    code = (
        "import os, clcoop; os.putenv('OCL_ICD_FILENAMES', 'x.so'); print(clcoop.default_queue())"
    )
    result = run_python("-c", code, OCL_ICD_VENDORS=str(tmp_path), PYOPENCL_CTX="")
    assert (result.returncode, result.stderr) == (0, "")


@needs_intel
def test_other_runtimes_stay_listed(monkeypatch):
    monkeypatch.setenv("OCL_ICD_FILENAMES", "other.so")
    intel_wheel.register()
    intel_wheel.register()
    other, intel = os.environ["OCL_ICD_FILENAMES"].split(os.pathsep)
    assert (other, "intelocl" in intel) == ("other.so", True)


@linux_only
def test_a_runtime_under_a_path_with_a_space_is_mirrored(own_cache):
    folder = own_cache / "my env"
    folder.mkdir()
    for name in ("libintelocl.so", "cl.cfg"):
        (folder / name).write_text(name)
    mirrored = intel_wheel.mirror_without_spaces(folder / "libintelocl.so")
    assert " " not in str(mirrored.resolve())
    assert mirrored.with_name("cl.cfg").read_text() == "cl.cfg"
    assert intel_wheel.mirror_without_spaces(folder / "libintelocl.so") == mirrored
