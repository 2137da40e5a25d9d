"""Splices clcoop's headers into kernel source, and remembers where each line came from.

Compilers cannot be left to do this: some fail on include paths with spaces, some caches miss a
changed header, and NVIDIA's ignores ``#line``.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from clcoop.runtime.build.includes import Place
from clcoop.runtime.build.lexing import blank_comments, logical_lines, plain_newlines

_INCLUDE_FOLDER = Path(__file__).resolve().parents[2] / "include"
_OWN_INCLUDE = re.compile(r'^#include (?:"(.*?)"|<(clcoop/private/tiles/.*?)>).*', re.MULTILINE)
_OBJECT_MACRO = re.compile(r"^\s*#\s*define\s+(\w+)\b(?!\()", re.MULTILINE)
_EXPANDS_USERS_CODE = re.compile(
    r"[^#/]*(\b(COOP_GROUP_(TYPE|VALUE_TYPE|SIZE|KEY)|COOP__SCAN_(OP|IDENTITY))\b"
    r"| \(?COOP_TILE_\w+| \(?COOP_BINS_(?!NAME)\w+)"
)

# Without this, older compilers only warn, and then fail at link time with no line number.
_PRELUDE = '#pragma clang diagnostic error "-Wimplicit-function-declaration"'
# These may show a misused structure. As errors they reach every log, which warnings do not.
STRICT = " ".join(
    f'_Pragma("clang diagnostic error \\"-W{group}\\"")'
    for group in ("incompatible-pointer-types", "pointer-sign", "int-conversion", "unused-value")
)
_QUIET_IF_NO_FUNCTION = '#pragma clang diagnostic ignored "-Wpragma-clang-attribute"'
_INLINE_FROM_HERE = (
    "#pragma clang attribute push(__attribute__((always_inline)), apply_to=function)"
)
_INLINE_TO_HERE = "#pragma clang attribute pop"


def get_include() -> str:
    """Give the folder of clcoop's headers, for the include path of a compiler.

    `build` finds the headers by itself. You need the folder to build kernels with PyOpenCL alone,
    or to compile a host program in C or SYCL.

    Returns:
        The path of the folder that holds `clcoop/list.h` and the other headers.

    Example:
        >>> from pathlib import Path
        >>> Path(clcoop.get_include(), "clcoop", "list.h").is_file()
        True
    """
    return str(_INCLUDE_FOLDER)


@dataclass(frozen=True, slots=True)
class Origin:
    """Where one line of spliced source came from."""

    user_line: int | None  # the user's line, or the one whose #include brought this in
    elsewhere: str = ""  # the header and line, or the define, unless the line is the user's


@dataclass(frozen=True)
class SplicedSource:
    text: str
    origins: tuple[Origin, ...]
    user_lines: tuple[str, ...]
    places: tuple[Place, ...] = ()  # of those, if they come from several files

    def place_of(self, user_line: int) -> Place:
        return self.places[user_line - 1] if user_line <= len(self.places) else Place(user_line)


def splice(
    user_source: str,
    defines: Mapping[str, str],
    *,
    other_macros: Iterable[str] = (),
    inline_all: bool = False,
) -> SplicedSource:
    """One self-contained source, with `defines` ahead of the user's code. `other_macros` are those
    that the compiler's options define."""
    user_source = plain_newlines(user_source)
    prelude = [_PRELUDE, STRICT, *[_QUIET_IF_NO_FUNCTION, _INLINE_FROM_HERE] * inline_all]
    lines = [(text, Origin(None, "clcoop's prelude")) for text in prelude]
    for name, value in defines.items():
        lines.append((f"#define {name} {value}", Origin(None, f"defines[{name!r}]")))
    user_macros = {*defines, *other_macros, *_OBJECT_MACRO.findall(blank_comments(user_source))}
    clashes = sorted(user_macros & _header_variables())
    for number, (line, header) in enumerate(_find_includes(user_source), start=1):
        if header is not None:
            lines += _included_lines(header, number, clashes)
        lines.append((line, Origin(number)))
    if inline_all:
        lines += [(text, Origin(number)) for text in ("", _INLINE_TO_HERE)]
    texts, origins = zip(*lines, strict=True)
    return SplicedSource("\n".join(texts) + "\n", origins, tuple(user_source.split("\n")))


def _included_lines(header: str, number: int, clashes: list[str]) -> list[tuple[str, Origin]]:
    """The lines for an include on line `number`, with the user's clashing macros hidden."""
    if header not in headers():
        public = ", ".join(name for name in headers() if "/private/" not in name)
        return [(f"#error there is no header {header}; clcoop has {public}", Origin(number))]
    origin = Origin(number, header)
    hide = [(f'#pragma push_macro("{name}")', origin) for name in clashes]
    hide += [(f"#undef {name}", origin) for name in clashes]
    restore = [(f'#pragma pop_macro("{name}")', origin) for name in clashes]
    lines = list(hide)
    for text, place in _expand(header):
        line = (text, Origin(number, place))
        lines += [*restore, line, *hide] if clashes and _EXPANDS_USERS_CODE.match(text) else [line]
    return lines + restore


@functools.cache
def headers() -> dict[str, str]:
    """Each header's text, by the name that includes it. Those of tiles are for `assemble` alone."""
    return {
        file.relative_to(_INCLUDE_FOLDER).as_posix(): read_kernels(file)
        for file in sorted(_INCLUDE_FOLDER.rglob("*.h"))
        if file.name != "host.h" and file.parent.name != "tiles"  # host.h is for C programs
    }


def assemble(file: Path, generated: Mapping[str, str]) -> str:
    """One of clcoop's kernel files, with the neighbours, headers of tiles and `generated` files
    that it includes. `splice` does the other headers."""

    def included(match: re.Match[str]) -> str:
        name, header = match.groups()
        if name in generated:
            return generated[name]
        return assemble(file.parent / name if name else _INCLUDE_FOLDER / header, generated)

    return _OWN_INCLUDE.sub(included, read_kernels(file))


@functools.cache
def read_kernels(file: Path) -> str:
    return file.read_text(encoding="utf-8")


def private_kernels(name: str) -> str:
    """A file of kernels that lies among the headers, so that C hosts have it too."""
    return read_kernels(_INCLUDE_FOLDER / "clcoop" / "private" / name)


@functools.cache
def _header_variables() -> frozenset[str]:
    """Lower-case words in the headers' code. A user's macro of such a name is hidden from them."""
    code = blank_comments("".join(headers().values()))
    code = re.sub(r"^#define(.*\\\n)*.*", "", code, flags=re.MULTILINE)
    return frozenset(re.findall(r"\b(?!coop_)[a-z][a-z0-9_]*\b(?!\()", code))


def _find_includes(code: str) -> Iterator[tuple[str, str | None]]:
    """Each line and the clcoop header that it includes, with that directive taken out."""
    for line in logical_lines(code):
        if (line.header or "").startswith("clcoop/"):
            yield from [("", None)] * (len(line.lines) - 1)
            yield "", line.header
        else:
            yield from ((text, None) for text in line.lines)


@functools.cache
def _expand(header: str) -> tuple[tuple[str, str], ...]:
    """A header's lines, with those that it includes, each beside its place."""
    lines: list[tuple[str, str]] = []
    for number, (line, inner) in enumerate(_find_includes(headers()[header]), start=1):
        lines.extend([(line, f"{header}:{number}")] if inner is None else _expand(inner))
    return tuple(lines)
