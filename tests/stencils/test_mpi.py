"""Stencils on partitions, under a real mpiexec."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, mpiexec, needs_mpi, run_python

import clcoop
from clcoop.runtime.device import workarounds
from clcoop.stencils.mpi import partition

pytestmark = [pytest.mark.large, pytest.mark.host, pytest.mark.variety]
PROGRAMS = ROOT / "tests/mpi_programs"
CASES = {
    1: ["points"],
    2: ["boundaries", "one_axis", "points", "calls"],  # periodic, both neighbours are one rank
    3: ["boundaries", "several_fields", "coefficients", "points"],
}


@needs_mpi
@pytest.mark.parametrize("ranks", CASES)
def test_the_ranks_give_the_bits_of_one_device(queue, ranks):
    result = mpiexec(ranks, PROGRAMS / "equal_to_one_device.py", *CASES[ranks])
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [
        queue.device.name,
        *(f"{case} agrees" for case in CASES[ranks]),
    ]


@needs_mpi
def test_so_does_the_code_for_gpus(queue):
    if not workarounds.is_intel_cpu(queue.device):
        pytest.skip("only Intel's runtime can emulate a GPU")
    program = PROGRAMS / "equal_to_one_device.py"
    result = mpiexec(2, program, "points", CLCOOP_TEST_EMULATE="no-sub-groups")
    assert (result.returncode, result.stdout) == (0, f"{queue.device.name}\npoints agrees\n"), (
        result.stderr
    )


@needs_mpi
@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("between calls", "OSError: the mesh file is missing"),
        ("within", "RuntimeError: the disk is full"),
        ("arguments", "u has shape (4, 8), and this rank's part (10, 8)"),
        ("exit", "rank 1 has ended its program"),
    ],
)
def test_an_error_on_one_rank_ends_the_job_with_its_message(way, message):
    result = mpiexec(3, PROGRAMS / "failing.py", way)
    assert result.returncode != 0
    assert message in result.stderr
    assert "finished" not in result.stdout


@needs_mpi
def test_every_rank_can_catch_a_refusal():
    result = mpiexec(2, PROGRAMS / "failing.py", "caught")
    assert (result.returncode, result.stdout) == (0, "finished\n"), result.stderr


def test_ranks_take_the_best_devices_in_turn(monkeypatch):
    class Device(SimpleNamespace):
        __hash__, __eq__ = object.__hash__, object.__eq__

    cpu, weak, *best = (Device(platform=name[0], name=name) for name in ("cpu", "g1", "g2", "g2"))
    monkeypatch.setattr(partition, "all_devices", lambda: [cpu, weak, *best])
    monkeypatch.setattr(partition, "default_device", lambda: best[0])
    monkeypatch.setattr(partition.probes, "path_of", lambda device: None)
    monkeypatch.setattr(partition, "chosen_device", lambda: None)
    assert [partition.device_in_turn(turn) for turn in range(3)] == [*best, best[0]]
    monkeypatch.setattr(partition, "chosen_device", lambda: best[0])
    assert partition.device_in_turn(1) is best[0]


def test_without_mpi4py_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ImportError, match="mpi extra"):
        clcoop.Partition(10)


def test_importing_clcoop_does_not_start_mpi():
    assert (
        run_python("-c", "import clcoop, sys; print('mpi4py' in sys.modules)").stdout == "False\n"
    )


def test_a_partition_must_be_one():
    with pytest.raises(TypeError, match=r"clcoop\.Partition"):
        clcoop.stencil(lambda u: u[1])(np.ones(4), partition=2)
