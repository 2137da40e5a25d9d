"""The examples of HashSet, run as a user runs them."""

import pytest
from helpers import ROOT, run_python

pytestmark = [pytest.mark.large, pytest.mark.host, pytest.mark.variety]


def test_weld():
    result = run_python(ROOT / "examples/weld.py", "--side", 60)
    expected = "21600 corners became 3600 vertices\nthey give the torus back\n"
    assert (result.stderr, result.stdout) == ("", expected)


def test_puzzle():
    result = run_python(ROOT / "examples/puzzle.py")
    expected = "181440 boards, of which 2 need the most moves: 31\n"
    assert (result.stderr, result.stdout) == ("", expected)
