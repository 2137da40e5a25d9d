"""A build that comes from the tests' own cache cannot be told from the compiler's."""

import os

import numpy as np
import pyopencl as cl
import pytest
import shared_builds
from helpers import run_python, zeros

import clcoop
from clcoop.runtime.device import workarounds

pytestmark = pytest.mark.host
SOURCE = """
#warning careful
kernel void set(global int *x) { *x = VALUE; }"""
PROGRAM = f"import clcoop; clcoop.build(clcoop.default_queue(), {SOURCE!r}, defines={{'VALUE': 1}})"


@pytest.fixture
def folder(queue, tmp_path, monkeypatch):
    if not workarounds.is_intel_cpu(queue.device) or os.name != "posix":
        pytest.skip("only the builds of Intel's runtime are shared")
    clcoop.build(queue, "")  # so that the probes are over
    monkeypatch.setenv(shared_builds.VARIABLE, os.fspath(tmp_path))
    return tmp_path


def is_compiled(queue, value):
    """Builds, and tries the log, the kernel and its argument information."""
    with pytest.warns(cl.CompilerWarning, match="careful"):
        kernel = clcoop.build(queue, SOURCE, defines={"VALUE": value}).set
    kernel(queue, 1, None, out := zeros(queue, 1))
    assert out.get()[0] == value
    with pytest.raises(TypeError, match="float32"):
        kernel(queue, 1, None, zeros(queue, 1, np.float32))
    return bool(kernel._bare.program.get_info(cl.program_info.SOURCE))


def test_each_source_is_compiled_once(queue, folder):
    assert [is_compiled(queue, value) for value in (1, 1, 2, 1)] == [True, False, True, False]


def test_another_process_shares_its_builds(request, queue, folder):
    if request.config.getoption("--shape") or request.config.getoption("--emulate"):
        pytest.skip("another process sees the device as it is")
    assert run_python("-c", PROGRAM).returncode == 0
    assert not is_compiled(queue, 1)


def test_other_settings_of_the_compiler_are_another_build(queue, folder, monkeypatch):
    assert is_compiled(queue, 1)
    monkeypatch.setenv("CL_CONFIG_USE_VTUNE", "False")
    assert is_compiled(queue, 1)


def test_a_damaged_record_is_replaced(queue, folder):
    is_compiled(queue, 1)
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert [is_compiled(queue, 1) for _ in range(2)] == [True, False]
