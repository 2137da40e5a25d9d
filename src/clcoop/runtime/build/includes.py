"""Splices a user's own headers into their source, ahead of all else that a build does.

So these may include clcoop's, a change to one is a change to the source that every cache sees, and
later builds of the program, as for its type checks, read no file again.
"""

import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clcoop.runtime.build.lexing import LogicalLine, logical_lines, plain_newlines


class Place(NamedTuple):
    line: int
    file: Path | None = None  # None for the source itself


class Gathered(NamedTuple):
    text: str
    places: tuple[Place, ...]  # of each line
    is_whole: bool  # if not, the compiler may have to find headers itself


def gather(source: str, folders: Sequence[Path]) -> Gathered:
    """`folders` are absolute. A header in quotes is first looked for beside the file that includes
    it, which for `source` means in the current folder."""
    gatherer = _Gatherer(folders)
    gatherer.add(list(logical_lines(plain_newlines(source))), ())
    texts, places = zip(*gatherer.lines, strict=True)
    return Gathered("\n".join(texts), places, gatherer.is_whole)


class _Gatherer:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._guards: dict[Path, str] = {}  # the macros of the guarded headers met so far
        self.lines: list[tuple[str, Place]] = []
        self.is_whole = True

    def add(self, lines: list[LogicalLine], open_files: tuple[Path, ...]) -> None:
        file = open_files[-1] if open_files else None
        for line in lines:
            if header := self._find(line, file):
                self._include(header, Place(line.number, file), open_files)
            elif not (file and _is_once(line)):
                numbered = enumerate(line.lines, line.number)
                self.lines += [(text, Place(number, file)) for number, text in numbered]
            if line.directive == "include" and line.header is None:
                # Only the compiler can tell which file a macro names, so no cache may answer.
                self._write(Place(line.number, file), f"// {secrets.token_hex()}")

    def _find(self, line: LogicalLine, file: Path | None) -> Path | None:
        name = line.header
        if line.directive != "include" or (name or "").startswith("clcoop/"):
            return None
        beside = [file.parent if file else Path()] * line.operand.startswith('"')
        for folder in [*beside, *self._folders]:
            if name and (folder / name).is_file():
                return (folder / name).absolute()
        self.is_whole = False
        return None

    def _include(self, header: Path, place: Place, open_files: tuple[Path, ...]) -> None:
        # A guarded header is spliced once, or headers that include one another would multiply. If
        # that was in a branch that is not taken, the compiler reads it here.
        real = header.resolve()
        if guard := self._guards.get(real):
            self._write(place, f"#ifndef {guard}", f'#include "{header.as_posix()}"', "#endif")
            self.is_whole = False
        elif real in map(Path.resolve, open_files):
            self._write(place, f'#include "{header.as_posix()}"')
            self.is_whole = False
        else:
            self._splice(header, real, place, open_files)

    def _splice(self, header: Path, real: Path, place: Place, open_files: tuple[Path, ...]) -> None:
        text = header.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise ValueError(f"{header} holds a NUL character: save it as UTF-8")
        lines = list(logical_lines(f"{text}\n"))
        if any(map(_is_once, lines)):
            self._guards[real] = guard = f"COOP__ONCE_{len(self._guards)}"
            self._write(place, f"#define {guard}")
        elif guard := _guard_of(lines):
            self._guards[real] = guard
        self.add(lines, (*open_files, header))

    def _write(self, place: Place, *texts: str) -> None:
        self.lines += [(text, place) for text in texts]


def _is_once(line: LogicalLine) -> bool:
    return (line.directive, line.operand) == ("pragma", "once")


def _guard_of(lines: list[LogicalLine]) -> str:
    """The macro of an ``#ifndef`` that holds the whole file, and that begins by defining it."""
    code = [line for line in lines if line.code.strip()]
    if len(code) < 3:
        return ""
    test = re.fullmatch(
        r"ifndef (\w+)|if ! *defined[ (]+(\w+)[ )]*", f"{code[0].directive} {code[0].operand}"
    )
    macro, depth = (test[1] or test[2] if test else ""), 0
    for line in code[:-1]:
        depth += (line.directive in ("if", "ifdef", "ifndef")) - (line.directive == "endif")
        if depth == 0 or (depth == 1 and line.directive in ("else", "elif")):
            return ""
    return macro if (code[1].directive, *code[1].operand.split()[:1]) == ("define", macro) else ""
