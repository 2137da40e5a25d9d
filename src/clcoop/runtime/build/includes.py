"""Splices a user's own headers into their source, ahead of all else that a build does.

So these may include clcoop's, a change to one is a change to the source that every cache sees, and
later builds of the program, as for its type checks, read no file again. Where only a preprocessor
can tell what is included, all of them are left to the compiler.
"""

import itertools
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clcoop.runtime.build.lexing import LogicalLine, logical_lines, plain_newlines

_MOST_LINES = 10**6
_NEEDS_COMPILER = re.compile(r'__has_include|\b_Pragma\s*\(\s*"once')
_OPENS, _BRANCHES = ("if", "ifdef", "ifndef"), ("else", "elif", "elifdef", "elifndef")

Branches = tuple[int, ...]  # a number for each branch of an #if that a line stands in


class Place(NamedTuple):
    line: int
    file: Path | None = None  # None for the source itself


class Gathered(NamedTuple):
    text: str
    places: tuple[Place, ...]  # of each line
    is_whole: bool  # if not, the compiler must find headers itself


class _NeedsCompiler(Exception):
    pass


def gather(source: str, folders: Sequence[Path]) -> Gathered:
    """`folders` are absolute. A header in quotes is first looked for beside the file that includes
    it, which for `source` means in the current folder. That is also the last for any."""
    gatherer = _Gatherer(folders)
    try:
        gatherer.add(list(logical_lines(plain_newlines(source))), (), ())
    except _NeedsCompiler:  # no cache may answer, since some miss a changed header
        return Gathered(f"{source}\n\n// {secrets.token_hex()}", (), False)
    texts, places = zip(*gatherer.lines, strict=True)
    return Gathered("\n".join(texts), places, gatherer.is_whole)


class _Gatherer:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders, self._numbers = folders, itertools.count()
        self._guarded: dict[Path, tuple[str, list[Branches]]] = {}  # its macro, and where it stands
        self.lines: list[tuple[str, Place]] = []
        self.is_whole = True

    def add(self, lines: list[LogicalLine], files: tuple[Path, ...], outer: Branches) -> None:
        """`files` are the headers that lead to these lines, their own last."""
        file, branches = files[-1] if files else None, outer
        guard = _guard_of(lines) if file else None
        for line in lines:
            if line.directive in (*_BRANCHES, "endif") and branches != outer:
                branches = branches[:-1]
            if line.directive in (*_OPENS, *_BRANCHES) and not (guard and line is guard[1]):
                branches += (next(self._numbers),)
            if header := self._find(line, file):
                self._include(header, Place(line.number, file), files, branches)
            elif not (file and _is_once(line)):
                numbered = enumerate(line.lines, line.number)
                self.lines += [(text, Place(number, file)) for number, text in numbered]

    def _find(self, line: LogicalLine, file: Path | None) -> Path | None:
        name, is_include = line.header, (line.directive or "").startswith(("include", "import"))
        if (is_include and name is None) or _NEEDS_COMPILER.search(line.code):
            raise _NeedsCompiler
        if line.directive == "undef" and any(line.operand == m for m, _ in self._guarded.values()):
            raise _NeedsCompiler
        if name is None or name.startswith("clcoop/"):
            return None
        beside = [file.parent if file else Path()] * line.operand.startswith('"')
        for folder in [*beside, *self._folders, Path()]:
            if (folder / name).is_file():
                return (folder / name).absolute()
        self.is_whole = False
        return None

    def _include(self, header: Path, place: Place, files: tuple[Path, ...], at: Branches) -> None:
        macro, earlier = self._guarded.get(real := header.resolve(), ("", []))
        if any(at[: len(each)] == each for each in earlier):
            # Splicing it again would multiply headers that include one another. Its guard is
            # defined here, unless the user has meddled with that.
            self._write(place, f"#ifndef {macro}", f'#include "{header.as_posix()}"', "#endif")
            return
        if real in map(Path.resolve, files) or len(self.lines) > _MOST_LINES:
            raise _NeedsCompiler
        lines = _read(header)
        guard = _guard_of(lines)
        is_once = not guard and any(map(_is_once, lines))
        if guard or is_once:
            macro = guard[0] if guard else macro or f"COOP__ONCE_{next(self._numbers)}"
            self._guarded[real] = macro, [*earlier, at]
        self._write(place, *[f"#ifndef {macro}", f"#define {macro}"] * is_once)
        self.add(lines, (*files, header), at)
        self._write(place, *["#endif"] * is_once)

    def _write(self, place: Place, *texts: str) -> None:
        self.lines += [(text, place) for text in texts]


def _read(header: Path) -> list[LogicalLine]:
    """A header that means the same when it stands within other text."""
    lines = list(logical_lines(header.read_text("utf-8-sig", errors="replace") + "\n"))
    depths = _depths(lines)
    is_sometimes_once = any(
        depth and _is_once(line) for depth, line in zip(depths, lines, strict=True)
    )
    is_other_encoding = any("\ufffd" in line.code or "\0" in line.code for line in lines)
    if (
        depths[-1]
        or min(depths) < 0
        or is_other_encoding
        or (is_sometimes_once and not _guard_of(lines))
    ):
        raise _NeedsCompiler
    return lines


def _depths(lines: list[LogicalLine]) -> list[int]:
    """How many ``#if`` are open after each."""
    changes = ((line.directive in _OPENS) - (line.directive == "endif") for line in lines)
    return list(itertools.accumulate(changes))


def _is_once(line: LogicalLine) -> bool:
    return (line.directive, line.operand) == ("pragma", "once")


def _guard_of(lines: list[LogicalLine]) -> tuple[str, LogicalLine] | None:
    """The macro and line of an ``#ifndef`` that holds the whole file, and begins by defining it."""
    code = [line for line in lines if line.code.strip()]
    opening = "; ".join(f"{line.directive} {line.operand}" for line in code[:2])
    test = re.match(r"(?:ifndef |if ! *defined[ (]+)(\w+)[ )]*; define \1\b", opening)
    for depth, line in zip(_depths(code[:-1]), code, strict=False):
        if depth == 0 or (depth == 1 and line.directive in _BRANCHES):
            return None
    return (test[1], code[0]) if test else None
