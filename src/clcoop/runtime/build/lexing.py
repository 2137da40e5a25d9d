"""Reads OpenCL C as the preprocessor's first phases do: continued lines, comments and literals."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_CONTINUATION = r"\\[ \t]*\n"
_GAP = rf"(?:{_CONTINUATION})*"  # it may stand anywhere, even within /*
_LITERAL_OR_COMMENT = re.compile(
    # A literal that is left open, as in `#error don't`, ends with its line.
    rf"""(?P<quote>["'])(?:{_CONTINUATION}|\\{_GAP}[^\n]|(?!(?P=quote))[^\n])*+(?P=quote)?"""
    rf"|(?P<comment>/{_GAP}/(?:{_CONTINUATION}|[^\n])*+|/{_GAP}\*.*?\*{_GAP}/)",
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"\s*(?:#|%:)\s*(\w*)\s*(.*?)\s*", re.ASCII)


def plain_newlines(code: str) -> str:
    return re.sub(r"\r\n?", "\n", code.removeprefix("\ufeff"))


def blank_comments(code: str) -> str:
    """`code` with spaces for its comments, and every other character in its place."""
    return _blanked(code, r"[^\n]")


def _blanked(code: str, characters: str) -> str:
    return _LITERAL_OR_COMMENT.sub(
        lambda match: re.sub(characters, " ", match[0]) if match["comment"] else match[0], code
    )


class LogicalLine(NamedTuple):
    """One or more lines, which backslashes or comments join. No comment reaches beyond it."""

    number: int  # of the first
    lines: list[str]
    code: str  # joined, and without comments
    directive: str | None  # such as "include"
    operand: str  # the rest of a directive

    @property
    def header(self) -> str | None:
        """The name that it includes, unless a macro gives that."""
        name = self.directive == "include" and re.match(r'<([^>]+)>|"([^"]+)"', self.operand)
        return name[1] or name[2] if name else None


def logical_lines(code: str) -> Iterator[LogicalLine]:
    number, bare = 1, _blanked(code, r"[\s\S]")
    for match in re.finditer(rf"((?:{_CONTINUATION}|[^\n])*+)\n", f"{bare}\n\n"):
        if match.start() > len(code):
            return
        lines, joined = code[slice(*match.span(1))].split("\n"), re.sub(_CONTINUATION, "", match[1])
        directive = _DIRECTIVE.fullmatch(joined)
        yield LogicalLine(number, lines, joined, *(directive.groups() if directive else (None, "")))
        number += len(lines)
