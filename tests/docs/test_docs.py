"""The manual's snippets run, its links lead somewhere, and its reference is complete."""

import dataclasses
import inspect
import os
import re
import sys
from pathlib import Path

import pytest
from helpers import MPI_SETTINGS, ROOT, c_settings, needs_c, needs_mpi, run

import clcoop
from clcoop.runtime.build.source import blank_comments

pytestmark = [pytest.mark.host, pytest.mark.large, pytest.mark.variety]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {"mpi.md": needs_mpi, "c-host.md": needs_c}
REFERENCE = (ROOT / "docs/reference.md").read_text()


def snippets(page):
    """Each block's language and code. Text is output, and .ci/run runs the README's commands."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [
        each for each in blocks if each[0] != "text" and (page.name, each[0]) != ("README.md", "sh")
    ]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=NEEDS.get(page.name, ()))
        for page in PAGES
        if snippets(page)
    ],
)
def test_snippets_run(page, queue, tmp_path):
    """They assert their own results. One that begins with a file's name is for a later command."""
    names, unused = {}, set()
    settings = MPI_SETTINGS | c_settings(queue) | {"CLCOOP_CACHE_DIR": os.fspath(tmp_path)}
    settings["PATH"] = os.pathsep.join([os.fspath(Path(sys.executable).parent), os.environ["PATH"]])
    for language, code in snippets(page):
        if file := re.match(r"(?:#|//) (\w+\.(?:py|c))\n", code):
            (tmp_path / file[1]).write_text(code)
            unused.add(file[1])
        elif language == "sh":
            result = run("bash", "-ec", code, cwd=tmp_path, **settings)
            assert result.returncode == 0, result.stdout + result.stderr
            unused -= set(code.split())
        else:
            assert language == "python"
            exec(code, names)
    assert not unused
    if page.name == "README.md":
        hits = (names["x"].get() > 0.99).nonzero()[0]
        assert sorted(names["out"].get()) == hits.tolist()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w/.-]+\.md)#?([\w-]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert anchor in ["", *slugs]


def signature_of(function, without=("self",)):
    whole = inspect.signature(function)
    kept = [each.replace(annotation=each.empty) for each in whole.parameters.values()]
    kept = [each for each in kept if each.name not in without]
    return str(whole.replace(parameters=kept, return_annotation=whole.empty))


@pytest.mark.parametrize("name", clcoop.__all__)
def test_the_reference_has_each_python_name_as_it_is(name):
    thing = getattr(clcoop, name)
    arguments, row = re.search(rf"^\| \[`{name}(\(.*\))?`\](.*)", REFERENCE, re.MULTILINE).groups()
    if arguments or not inspect.isclass(thing):
        assert arguments == signature_of(thing)
    if not inspect.isclass(thing) or issubclass(thing, BaseException):
        return
    members = {each for each in dir(thing) if not each.startswith("_")}
    if dataclasses.is_dataclass(thing):
        members |= {field.name for field in dataclasses.fields(thing)}
    assert set(re.findall(r"`\.(\w+)", row)) == members
    for member, given in re.findall(r"`\.(\w+)(\(.*?\))`", row):
        method = getattr(thing, member)
        assert given in (signature_of(method), signature_of(method, ("self", "queue", "wait_for")))
    if "__call__" in vars(thing):
        assert signature_of(thing.__call__) in row


def test_the_reference_has_each_c_name_and_the_manual_explains_it():
    code = "".join(file.read_text() for file in Path(clcoop.get_include()).rglob("*.h"))
    names = set(re.findall(r"\b(?:coop|COOP)_(?!_)\w+", blank_comments(code)))
    assert set(re.findall(r"`((?:coop|COOP)_(?!_)\w+)`", REFERENCE)) == names
    manual = "".join(page.read_text() for page in PAGES if page.name != "reference.md")
    short_forms = r"(64|_[13]D|_[YZ])$"  # which the pages give as endings
    assert [name for name in names if re.sub(short_forms, "", name) not in manual] == []
