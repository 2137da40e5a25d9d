"""The command line and the examples, run as a user runs them."""

import itertools

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from helpers import ROOT, run_python

from clcoop.cli.main import main
from clcoop.measure import contest
from clcoop.runtime.device import probes

pytestmark = pytest.mark.large
TRIANGLES = ROOT / "examples/triangles.py"


def test_devices_shows_the_path(queue):
    result = run_python("-m", "clcoop", "devices", CLCOOP_PORTABLE="1")
    assert result.returncode == 0
    assert f"Default: {queue.device.name}" in result.stdout
    assert "portable, forced by CLCOOP_PORTABLE" in result.stdout
    assert "one group, since the portable path has no fence" in result.stdout


@pytest.mark.host
def test_an_error_is_one_message_and_a_status():
    result = run_python("-m", "clcoop", "demo", PYOPENCL_CTX="nothing")
    assert result.returncode == 1
    assert result.stderr.startswith("clcoop: PYOPENCL_CTX=nothing matches no device")


@pytest.mark.host
def test_demo_checks_each_way(queue, capsys, monkeypatch):
    monkeypatch.setattr("clcoop.measure.contests.spreading.CELLS", 32)
    assert main(["demo"]) == 0
    output = capsys.readouterr().out
    assert f"path {probes.path_of(queue.device)}" in output
    for way in (
        "atomic_inc",
        "coop_push",
        "staged",
        "select",
        "scan",
        "reduce",
        "Grid",
        "Loop",
        "Ragged",
        "Heap",
    ):
        assert any(way in line and "right" in line for line in output.splitlines())


@pytest.mark.host
def test_demo_fails_on_a_wrong_result(capsys, monkeypatch):
    make = contest.ContestJob.__init__

    def make_with_other_items(job, queue, size, density):
        make(job, queue, 4096, density)
        job.device.set(job.host // 2)

    monkeypatch.setattr(contest.ContestJob, "__init__", make_with_other_items)
    assert main(["demo"]) == 1
    assert capsys.readouterr().out.count("WRONG") == 7


def test_triangles_of_a_directed_graph_with_loops_repeats_and_zeros(tmp_path):
    rng, size = np.random.default_rng(0), 40
    rows, columns = rng.integers(0, size, (2, 900))
    entries = (rng.integers(-1, 2, 900).astype(float), (rows, columns))
    scipy.io.mmwrite(tmp_path / "g.mtx", scipy.sparse.coo_array(entries, shape=(size, size)))
    edges = {frozenset(edge) for edge in zip(rows.tolist(), columns.tolist(), strict=True)}
    expected = [
        list(corners)
        for corners in itertools.combinations(range(size), 3)
        if all(frozenset(pair) in edges for pair in itertools.combinations(corners, 2))
    ]
    assert len(expected) > len(edges)  # so the list has to grow
    result = run_python(TRIANGLES, tmp_path / "g.mtx", "--out", tmp_path / "found.npy")
    assert (result.stdout, result.stderr) == (f"{len(expected)} triangles\n", "")
    assert sorted(np.load(tmp_path / "found.npy").tolist()) == expected


@pytest.mark.host
@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("coordinate pattern general\n3 3 0\n", 0, "0 triangles"),
        ("array real general\n3 3\n" + "1\n" * 9, 0, "1 triangles"),
        ("coordinate pattern general\n2 3 1\n1 3\n", 1, "square matrix"),
        ("coordinate pattern general\n3 3 2\n1 2\n", 1, "cannot read"),
        ("coordinate pattern general\n3 3 1\n1 4\n", 1, "cannot read"),
    ],
)
def test_triangles_of_odd_files(tmp_path, text, status, message):
    (tmp_path / "g.mtx").write_text(f"%%MatrixMarket matrix {text}")
    result = run_python(TRIANGLES, tmp_path / "g.mtx")
    assert result.returncode == status
    assert message in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def test_mandelbrot(tmp_path):
    result = run_python(ROOT / "examples/mandelbrot.py", "--side", 128, "--out", tmp_path / "m.npy")
    assert result.stderr == ""
    assert float(result.stdout.split()[1].rstrip(",")) == pytest.approx(1.51, abs=0.02)
    cover = np.load(tmp_path / "m.npy")
    assert (cover[64, 90], cover[0, 0]) == (1, 0)
    assert 300 < ((cover > 0) & (cover < 1)).sum() < 1000
