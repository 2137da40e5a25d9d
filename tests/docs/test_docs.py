"""The manual's snippets run, its links lead somewhere, and its reference is complete."""

import dataclasses
import doctest
import inspect
import re
import runpy

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from helpers import ROOT, needs_mpi
from manual import C_NAME, c_names, pages_in, pages_with_snippets, run_snippets

import clcoop

pytestmark = [pytest.mark.host, pytest.mark.large, pytest.mark.variety]
PAGES = pages_in(ROOT)
REFERENCE = (ROOT / "docs/reference.md").read_text()
PYTHON_REFERENCE = (ROOT / "docs/python.md").read_text(encoding="utf-8")
REFERENCES = ("reference.md", "python.md")
SECTIONS = "Args|Attributes|Returns|Raises|Example"
# Classes whose instances come from clcoop: their constructors are not public.
MADE_BY_CLCOOP = {"ArenaMark", "Fused", "Kernel", "Program", "Stencil"}
MADE_BY_CLCOOP |= {"HeapStatistics", "LoopResult", "Roofline"}


def documented(name):
    """A public name and its methods and properties, inherited ones too, by their full names."""
    thing = getattr(clcoop, name)
    found = {name: thing}
    for base in getattr(thing, "__mro__", ()):
        for member, value in vars(base).items() if base.__module__.startswith("clcoop") else ():
            is_public = not member.startswith("_") or member in ("__call__", "__len__")
            if is_public and (inspect.isfunction(value) or isinstance(value, property)):
                found.setdefault(f"{name}.{member}", value)
    return found


def with_examples():
    """Each docstring that has examples, once, under the first name that leads to it."""
    names = {}
    for name in clcoop.__all__:
        for full_name, thing in documented(name).items():
            if ">>>" in (thing.__doc__ or ""):
                names.setdefault(thing, full_name)
    return [
        pytest.param(name, thing.__doc__, id=name, marks=[needs_mpi] * ("Partition" in name))
        for thing, name in names.items()
    ]


@pytest.mark.parametrize("page", pages_with_snippets(ROOT))
def test_snippets_run(page, queue, tmp_path):
    run_snippets(page, queue, tmp_path)


@pytest.mark.parametrize(("name", "docstring"), with_examples())
def test_docstring_examples_run(name, docstring, queue):
    names = {"np": np, "cl": cl, "cla": cla, "clcoop": clcoop, "queue": queue}
    examples, report = doctest.DocTestParser().get_doctest(docstring, names, name, None, 0), []
    outcome = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert not outcome.failed, "".join(report)


def is_called_by_users(name, thing):
    is_exception = inspect.isclass(thing) and issubclass(thing, BaseException)
    return name not in MADE_BY_CLCOOP and not is_exception


def faults_of(name, thing):
    """What a docstring lacks."""
    if not thing.__doc__:
        return [f"{name} has no docstring"]
    if isinstance(thing, property):
        return []
    text = inspect.getdoc(thing) + "\n"
    found = list(re.finditer(rf"^({SECTIONS}):\n((?: .*\n|\n)*)", text, re.M))
    sections, faults, parameters = dict(each.groups() for each in found), [], []
    if found and "".join(each[0] for each in found) != text[found[0].start() :]:
        faults.append(f"{name} has text between or after its sections, which the reference drops")
    if is_called_by_users(name, thing):
        for each in inspect.signature(thing).parameters.values():
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
            parameters += [stars + each.name] * (each.name != "self")
        if re.findall(r"^    ([*\w]+):", sections.get("Args", ""), re.M) != parameters:
            faults.append(f"{name}: Args must be {parameters}")
    if not inspect.isclass(thing):
        returns = inspect.signature(thing).return_annotation not in (None, "None")
        if returns != ("Returns" in sections):
            faults.append(f"{name} must have {'a' if returns else 'no'} Returns")
    if ">>>" not in sections.get("Example", ""):
        faults.append(f"{name} has no Example")
    return faults


@pytest.mark.quick
@pytest.mark.parametrize("name", clcoop.__all__)
def test_docstrings_are_complete(name):
    faults = [fault for each in documented(name).items() for fault in faults_of(*each)]
    assert not faults, "\n".join(faults)


@pytest.mark.quick
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w/.-]+\.md)#?([\w-]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert anchor in ["", *slugs]


@pytest.mark.quick
def test_the_python_reference_is_up_to_date():
    is_current = runpy.run_path(str(ROOT / "docs/generate.py"))["page"]() == PYTHON_REFERENCE
    assert is_current, "docs/python.md is stale: run `python docs/generate.py`"


def signature_of(function):
    whole = inspect.signature(function)
    kept = [each.replace(annotation=each.empty) for each in whole.parameters.values()]
    kept = [each for each in kept if each.name != "self"]
    text = str(whole.replace(parameters=kept, return_annotation=whole.empty))
    return re.sub(r"<class 'numpy\.(\w+)'>", r"np.\1", text)


def attributes_of(thing):
    """Every public member of a class that is no method."""
    members = set(dir(thing)) - set(dir(BaseException))
    if dataclasses.is_dataclass(thing):
        members |= {field.name for field in dataclasses.fields(thing)}
    if issubclass(thing, BaseException) and "__init__" in vars(thing):
        members |= set(inspect.signature(thing).parameters) - {"message"}
    methods = {each for each in members if inspect.isfunction(getattr(thing, each, None))}
    return {each for each in members - methods if not each.startswith("_")}


@pytest.mark.quick
@pytest.mark.parametrize("name", clcoop.__all__)
def test_the_reference_has_each_python_name_as_it_is(name):
    """Reads the page as a user does, so that what the generator leaves out is noticed."""
    entries = re.findall(
        r"^###+ `(?:class )?([\w.]+)`\n([\s\S]*?)(?=^##|\Z)", PYTHON_REFERENCE, re.M
    )
    entries = {full_name: text for full_name, text in entries if full_name.split(".")[0] == name}
    things = {key: each for key, each in documented(name).items() if not isinstance(each, property)}
    assert entries.keys() == things.keys()
    for full_name, thing in things.items():
        shown = re.findall(r"^```python\n(.*?)^```", entries[full_name], re.M | re.DOTALL)
        expected = [full_name + signature_of(thing)] if is_called_by_users(full_name, thing) else []
        assert [" ".join(each.split()) for each in shown] == expected
    if inspect.isclass(things[name]):
        listed = re.search(r"\*\*Attributes\*\*\n\n((?:.+\n)+)|\Z", entries[name])[1] or ""
        listed = set(re.findall(r"^- `(\w+)`", listed, re.M))
        assert listed - {"__wrapped__"} == attributes_of(things[name])  # only instances have that


@pytest.mark.quick
def test_the_reference_has_each_c_name_and_the_manual_explains_it():
    names = c_names()
    assert set(re.findall(f"`({C_NAME})`", REFERENCE)) == names
    manual = "".join(page.read_text() for page in PAGES if page.name not in REFERENCES)
    short_forms = r"(64|_[13]D|_[YZ])$"  # which the pages give as endings
    assert [name for name in names if re.sub(short_forms, "", name) not in manual] == []


@pytest.mark.quick
def test_the_first_page_lists_every_other_in_the_order_of_the_site():
    listed = re.findall(r"^\| \[.*?\]\(([\w-]+\.md)\)", (ROOT / "docs/index.md").read_text(), re.M)
    navigation = (ROOT / "mkdocs.yml").read_text().partition("\nnav:")[2]
    assert ["index.md", *listed] == re.findall(r"[\w-]+\.md", navigation)
    assert {"index.md", *listed} == {page.name for page in (ROOT / "docs").glob("*.md")}
