"""The manual's examples run, and its links lead somewhere."""

import re

import pytest
from helpers import ROOT

pytestmark = [pytest.mark.host, pytest.mark.large, pytest.mark.variety]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page):
    names = {}
    for block in python_blocks(page):
        exec(block, names)  # the manual's blocks assert their own results
    if page.name == "README.md":
        hits = (names["x"].get() > 0.99).nonzero()[0]
        assert sorted(names["out"].get()) == hits.tolist()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([\w/.]+\.md)#?([\w-]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert anchor in ["", *slugs]
