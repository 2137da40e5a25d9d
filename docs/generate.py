"""Writes docs/python.md from the docstrings. Run `python docs/generate.py` after changing one."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docstring_parser import Docstring
from docstring_parser.google import GoogleParser, Section, SectionType

import clcoop

PAGE = Path(__file__).with_name("python.md")
INTRODUCTION = """\
<!-- Generated from the docstrings by `python docs/generate.py`. Do not edit. -->

# Python reference

This page describes every public function, class and method of `clcoop`. `help()` shows the same
text. The rules that all array calls share are in [Arrays](arrays.md). If you know the name from
NumPy, CuPy, CUB or PyOpenCL, look it up in the [equivalents](equivalents.md).

The examples assume these names:

```python
import numpy as np, pyopencl as cl, pyopencl.array as cla, clcoop

queue = clcoop.default_queue()
```

The names follow these conventions:

- A class that is shown without a signature is made by clcoop. You do not call its constructor.
- Array results are instances of a private subclass of PyOpenCL's `Array`.
- `get` returns NumPy arrays, and `array` or `arrays` returns arrays on the device.
- `clear` empties a container of items, and `reset` empties an allocator.
- A `capacity` counts items, and `nbytes` counts bytes.
- Methods that wait for a structure or change it take `queue=None` and `wait_for=None`.
- `clcoop.__version__` is the version, as a `str`."""
# Each topic's title, and its names in the order of the page.
TOPICS = {
    "Making arrays": "asarray empty zeros full",
    "Filtering, prefix sums and reductions": "select scan reduce argmin argmax Op",
    "Sorting, searching and gathering": (
        "sort argsort sort_by_key top_k quantile searchsorted unique take"
    ),
    "Counting and grouping": "bincount histogram scatter_reduce group_by runs",
    "Kernel fusion and bandwidth": "fuse Fused roofline Roofline",
    "Devices, programs and kernels": (
        "default_queue build Program Kernel bind get_include free_held"
    ),
    "Lists and ragged rows": "List collect append Ragged",
    "Hash tables": "HashSet HashMap",
    "Global barriers, work queues and loops": "Grid Worklist drain Loop Phase LoopResult",
    "Dynamic allocation": "Heap HeapStatistics Arena ArenaMark",
    "Stencils and rings": "stencil Stencil Source Probe Partition plan_ring RingPlan",
    "Exceptions": "Error BuildError CapacityError DeviceError SyncTimeout Interrupted",
}
PARSER = GoogleParser()
PARSER.add_section(Section("Returns", "returns", SectionType.SINGULAR))  # never a type and a colon


def members_of(thing: Any) -> dict[str, Any]:
    """A class's public methods and properties, its own before those that it inherits."""
    found: dict[str, Any] = {}
    for base in getattr(thing, "__mro__", ()):
        for name, value in vars(base).items() if base.__module__.startswith("clcoop") else ():
            is_public = not name.startswith("_") or name in ("__call__", "__len__")
            if is_public and (inspect.isfunction(value) or isinstance(value, property)):
                found.setdefault(name, value)
    return found


def heading_of(name: str) -> str:
    return f"class {name}" if inspect.isclass(getattr(clcoop, name)) else name


def link(text: str, heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[{text}](#{anchor})"


def signature(name: str, thing: Any) -> str:
    """Without annotations, whose text depends on the versions of Python and NumPy."""
    whole = inspect.signature(thing)
    kept = [each.replace(annotation=each.empty) for each in whole.parameters.values()]
    kept = [each for each in kept if each.name != "self"]
    text = name + str(whole.replace(parameters=kept, return_annotation=whole.empty))
    text = re.sub(r"<class 'numpy\.(\w+)'>", r"np.\1", text)
    return f"```python\n{textwrap.fill(text, 88, subsequent_indent='    ')}\n```"


def entries(parsed: Docstring, kind: str) -> list[tuple[str, str]]:
    return [(each.args[-1], each.description or "") for each in parsed.meta if each.args[0] == kind]


def listing(title: str, items: list[tuple[str, str]]) -> Iterator[str]:
    """Each item is one paragraph, since on the site a second one would swallow the next item."""
    if items:
        yield f"**{title}**"
        yield "\n".join(f"- `{name}`: " + re.sub(r"\n+", "\n    ", text) for name, text in items)


def description(name: str, thing: Any) -> Iterator[str]:
    """The paragraphs for one docstring. A class without arguments has no public constructor."""
    parsed = PARSER.parse(thing.__doc__)
    arguments, attributes = entries(parsed, "param"), entries(parsed, "attribute")
    for member, value in members_of(thing).items():
        if isinstance(value, property) and member not in dict(attributes):
            attributes.append((member, inspect.cleandoc(value.__doc__ or "")))
    if arguments or not inspect.isclass(thing):
        yield signature(name, thing)
    gap = "\n\n" if parsed.blank_after_short_description else "\n"
    yield gap.join(filter(None, [parsed.short_description, parsed.long_description]))
    yield from listing("Arguments", arguments)
    yield from listing("Attributes", attributes)
    yield from (f"**Returns:** {text}" for _, text in entries(parsed, "returns"))
    yield from listing("Raises", entries(parsed, "raises"))
    yield from (f"```pycon\n{text}\n```" for _, text in entries(parsed, "examples"))


def summary(thing: Any) -> str:
    return " ".join(inspect.cleandoc(thing.__doc__ or "").split("\n\n")[0].split())


def paragraphs() -> Iterator[str]:
    yield INTRODUCTION
    yield "## Index"
    for topic, names in TOPICS.items():
        yield f"**{link(topic, topic)}**"
        yield "\n".join(
            f"- {link(f'`{name}`', heading_of(name))}: {summary(getattr(clcoop, name))}"
            for name in names.split()
        )
    first_names: dict[Any, str] = {}  # under which each method is written out
    for topic, names in TOPICS.items():
        yield f"## {topic}"
        for name in names.split():
            yield f"### `{heading_of(name)}`"
            yield from description(name, getattr(clcoop, name))
            for member, method in members_of(getattr(clcoop, name)).items():
                if isinstance(method, property):
                    continue
                full_name = f"{name}.{member}"
                first = first_names.setdefault(method, full_name)
                yield f"#### `{full_name}`"
                if first == full_name:
                    yield from description(full_name, method)
                else:
                    yield signature(full_name, method)
                    yield f"{summary(method)} See {link(f'`{first}`', first)}."


def page() -> str:
    return "\n\n".join(paragraphs()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
