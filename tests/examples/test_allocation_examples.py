"""The examples of Ragged and Heap, run as a user runs them."""

import numpy as np
import pytest
import scipy.sparse
import scipy.spatial
from helpers import ROOT, run_python

pytestmark = [pytest.mark.large, pytest.mark.host, pytest.mark.variety]
NEIGHBOURS, GRAPH = ROOT / "examples/neighbours.py", ROOT / "examples/dynamic_graph.py"


def test_neighbours_on_a_flat_lattice_with_repeated_points(tmp_path):
    points = np.random.default_rng(0).integers(-9, 9, (1500, 3)) * [1, 1, 0]
    np.save(tmp_path / "cloud.npy", points)
    result = run_python(NEIGHBOURS, tmp_path / "cloud.npy", "--radius", 2, "--out", tmp_path / "n")
    assert (result.stderr, result.stdout.splitlines()[1]) == ("", "cKDTree agrees")
    expected = scipy.spatial.cKDTree(points).query_ball_point(points, 2)
    found = scipy.sparse.load_npz(tmp_path / "n.npz").tolil().rows
    assert [sorted([i, *row]) for i, row in enumerate(found)] == expected.tolist()


@pytest.mark.parametrize("cloud", [np.zeros((4, 2)), np.full((4, 3), np.nan), None])
def test_neighbours_of_odd_files(tmp_path, cloud):
    np.save(tmp_path / "cloud.npy", cloud)
    result = run_python(NEIGHBOURS, tmp_path / "cloud.npy")
    assert (result.returncode, result.stderr.count("\n"), "cloud.npy" in result.stderr) == (
        1,
        1,
        True,
    )


def test_dynamic_graph():
    result = run_python(GRAPH, "--vertices", 3000, "--megabytes", 2, "--debug")
    assert (result.stderr, result.stdout.count("as NumPy has them")) == ("", 5)
    assert result.stdout.splitlines()[-1].startswith("0 bytes are in use")
