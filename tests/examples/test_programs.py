"""The three whole programs, run as a user runs them."""

import csv
import importlib

import numpy as np
import pyopencl as cl
import pytest
from helpers import ROOT, release, run_python
from PIL import Image

pytestmark = [pytest.mark.large, pytest.mark.host, pytest.mark.variety]


@pytest.fixture
def run_program(tmp_path):
    def run(name, *arguments):
        return run_python(ROOT / f"examples/{name}.py", *arguments, cwd=tmp_path)

    return run


def test_particles_give_the_same_bits(run_program, tmp_path):
    first, second = (run_program("particles", "--count", 2000, "--steps", 300) for _ in range(2))
    assert (first.stderr, first.stdout.splitlines()[1]) == ("", "SciPy agrees")
    assert first.stdout == second.stdout
    assert (tmp_path / "particles.png").stat().st_size


def test_a_step_does_not_wait(queue, gate, monkeypatch):
    """The queue is blocked while steps are enqueued, so a wait would never end."""
    monkeypatch.syspath_prepend(ROOT / "examples")
    particles = importlib.import_module("particles")
    given = particles.channel(2000)

    def steps():
        yield from range(2)
        cl.enqueue_barrier(queue, wait_for=[gate])
        yield from range(2, 5)
        release(gate)

    expected = particles.simulate(*given, range(5))
    np.testing.assert_array_equal(particles.simulate(*given, steps()), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_regions_of_a_file(run_program, tmp_path, dtype):
    """A U, whose arms join only at its foot, and two pixels that share only a corner."""
    pixels = np.zeros((20, 31), dtype)
    pixels[2:7, [3, 7]] = pixels[6, 3:8] = 100
    pixels[10, 20], pixels[11, 21] = np.iinfo(dtype).max, 50
    Image.fromarray(pixels).save(tmp_path / "a, b.png")
    result = run_program("regions", "a, b.png", "--sigma", 0.1, "--quantile", 0.5)
    _, *rows = csv.reader(result.stdout.splitlines())
    assert (result.stderr, {row[0] for row in rows}) == ("", {"a, b.png"})
    expected = [[2, 1, 10, 20, pixels.max()], [1, 13, 58 / 13, 5, 100], [3, 1, 11, 21, 50]]
    np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float), expected)


def test_regions_of_stars_and_of_nothing(run_program, tmp_path):
    assert run_program("regions", "-k", 3).stdout.count("\nstars,") == 3
    Image.new("RGB", (5, 1)).save(tmp_path / "black.png")
    assert run_program("regions", "black.png").stdout == "file,label,area,row,column,peak\n"


def test_regions_of_several_pages(run_program, tmp_path):
    page = Image.new("L", (5, 5))
    page.save(tmp_path / "a.tif", save_all=True, append_images=[page])
    assert "several pages" in run_program("regions", "a.tif").stderr


def test_voxels_on_a_map(run_program, tmp_path):
    """Two voxels that share a corner, and one alone."""
    corner = np.array([-431_000, 5_400_000, 0])
    points = corner + np.array([[0.1, 0.2, 0.3], [0.3, 0.4, 0.5], [1.5, 1.5, 1.5], [9, 0, 0]])
    np.save(tmp_path / "a.npy", points[:1])
    np.savetxt(tmp_path / "b.csv", np.c_[points[1:], [7] * 3], delimiter=",", encoding="utf-8-sig")
    result = run_program("voxels", "a.npy", "b.csv", "--least", 1, "--out", "out.npy")
    assert (result.stderr, result.stdout) == ("", "4 points give 2 centroids, and NumPy agrees\n")
    centroids = np.load(tmp_path / "out.npy") - corner
    np.testing.assert_allclose(centroids, [[0.2, 0.3, 0.4], [1.5] * 3], atol=1e-6)


def test_voxels_of_hills(run_program):
    assert run_program("voxels").stdout.endswith("NumPy agrees\n")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("regions", "no image", "cannot read bad.txt"),
        ("voxels", "", "cannot read bad.txt"),
        ("voxels", "x y z\n1 2 3", "'x'"),
        ("voxels", "#N/A 2 3\n1 2 3", "'#N/A'"),
        ("voxels", "1 2 nan", "finite"),
        ("voxels", "0 0 0\n0 0 2e6", "--size"),
    ],
)
def test_bad_files(run_program, tmp_path, name, text, words):
    (tmp_path / "bad.txt").write_text(text)
    result = run_program(name, "bad.txt")
    assert (result.returncode, result.stderr.count("\n"), words in result.stderr) == (1, 1, True)
