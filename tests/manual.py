"""Reads and runs a manual: the checkout's, or the released one."""

import contextlib
import os
import re
import sys
from pathlib import Path

import pytest
from helpers import MPI_SETTINGS, c_settings, needs_c, needs_mpi, run

import clcoop
from clcoop.runtime.build.lexing import blank_comments

PLAIN_BUILDS = pytest.mark.filterwarnings("ignore:Non-empty compiler output")
NEEDS = {"mpi.md": needs_mpi, "c-host.md": needs_c, "adopting.md": PLAIN_BUILDS}
C_NAME = r"(?:coop|COOP)_(?!_)\w+"


def pages_in(root):
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def pages_with_snippets(root):
    """python.md has only signatures, and the docstrings' examples, which run as doctests."""
    return [
        pytest.param(page, id=page.name, marks=NEEDS.get(page.name, ()))
        for page in pages_in(root)
        if snippets(page) and page.name != "python.md"
    ]


def snippets(page):
    """Each block's language and code. Text is output, and .ci/run runs the README's commands."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [
        each for each in blocks if each[0] != "text" and (page.name, each[0]) != ("README.md", "sh")
    ]


def run_snippets(page, queue, folder, has_sycl=False):
    """They assert their own results. One that begins with a file's name is for a later command.
    Commands that need a SYCL compiler are left to .ci/sycl."""
    names, unused = {}, set()
    settings = MPI_SETTINGS | c_settings(queue) | {"CLCOOP_CACHE_DIR": os.fspath(folder)}
    settings["PATH"] = os.pathsep.join([os.fspath(Path(sys.executable).parent), os.environ["PATH"]])
    for language, code in snippets(page):
        if file := re.match(r"(?:#|//) (\w+\.(?:py|c|cpp))\n", code):
            (folder / file[1]).write_text(code)
            unused.add(file[1])
        elif language == "sh":
            if has_sycl or "-fsycl" not in code:
                result = run("bash", "-ec", code, cwd=folder, **settings)
                assert result.returncode == 0, result.stdout + result.stderr
            unused -= set(code.split())
        else:
            assert language == "python"
            with contextlib.chdir(folder):
                exec(code, names)
    assert not unused
    if page.name == "README.md":
        hits = (names["x"].get() > 0.99).nonzero()[0]
        assert sorted(names["out"].get()) == hits.tolist()


def c_names():
    """The public names that the headers have."""
    code = "".join(file.read_text() for file in Path(clcoop.get_include()).rglob("*.h"))
    return set(re.findall(rf"\b{C_NAME}", blank_comments(code)))
