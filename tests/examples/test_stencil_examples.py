"""The examples of rings and stencils, run as a user runs them."""

import re

import matplotlib.image
import pytest
import scipy.io
import scipy.sparse
from helpers import ROOT, run_python

pytestmark = [pytest.mark.large, pytest.mark.host]
variety = pytest.mark.variety


def output_of(example, *arguments):
    result = run_python(ROOT / "examples" / example, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_gauss_seidel(queue, tmp_path):
    lines = output_of("gauss_seidel.py", "--cubes", 3, "--picture", tmp_path / "a.svg").splitlines()
    assert lines[0].endswith(f"in groups of {min(1024, queue.device.max_work_group_size)}")
    assert lines[1] == "A serial sweep agrees"
    assert "52 steps" in (tmp_path / "a.svg").read_text()


@variety
def test_triangular_solve(tmp_path):
    assert output_of("triangular_solve.py").endswith("SciPy agrees\n")
    for density in (0, 0.05):
        scipy.io.mmwrite(
            tmp_path / "a.mtx", scipy.sparse.random_array((90, 90), density=density, rng=0)
        )
        assert output_of("triangular_solve.py", tmp_path / "a.mtx").endswith("SciPy agrees\n")


@variety
def test_heat(tmp_path):
    output = output_of("heat.py", "--side", 48, "--picture", tmp_path / "a.png")
    means = list(map(float, re.findall(r"temperature (.*)", output)))
    assert 0 < means[0] < means[1] < means[2] < means[3] < 50
    assert matplotlib.image.imread(tmp_path / "a.png").std() > 0.1


@variety
def test_the_cavity_rings_within_a_percent_of_theory(tmp_path):
    output = output_of("cavity.py", "--picture", tmp_path / "a.png")
    errors = list(map(float, re.findall(r"(\S+)%", output)))
    assert len(errors) == 8
    assert max(map(abs, errors)) < 1
    assert matplotlib.image.imread(tmp_path / "a.png").std() > 0.1
