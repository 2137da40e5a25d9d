"""Turns a compiler's log into messages at the user's own lines."""

import re
from dataclasses import dataclass, field

from clcoop.errors import BuildError
from clcoop.runtime.build import advice
from clcoop.runtime.build.source import Origin, SplicedSource

_PLACE = r"(?P<file>.*?):(?P<line>\d+):(?P<column>\d+)"
_LEVEL = r"(?:fatal )?(?P<level>error|warning|note)"
_PASTED = Origin(None, "clcoop/*.h")  # a name that was joined together with ##
_FORMATS = (  # PoCL's, and everyone else's
    re.compile(rf"{_LEVEL}: {_PLACE}(?: <Spelling=.*?:(?P<spelled>\d+):\d+>)?: (?P<text>.*)"),
    re.compile(rf"{_PLACE}: {_LEVEL}: (?P<text>.*)"),
)


@dataclass
class Diagnostic:
    level: str
    text: str
    column: int
    origins: list[Origin] = field(default_factory=list)  # its own, then those of its notes
    macros: str = ""  # text that names those within which it arose

    def is_error(self, source: SplicedSource) -> bool:
        """Not if only the prelude made it one, and it concerns the user's own code."""
        in_header = any(origin.elsewhere.startswith("clcoop/") for origin in self.origins)
        return self.level == "error" and (
            not advice.STRICTNESS.search(self.text)
            or advice.drops_a_value(self.text, self.macros)
            or advice.is_misuse(self.text, self._code(source), in_header)
        )

    def _code(self, source: SplicedSource) -> str:
        return "" if self.user_line is None else source.user_lines[self.user_line - 1]

    @property
    def user_line(self) -> int | None:
        """The best line to show: one that the user wrote, or failing that their #include."""
        own = (origin.user_line for origin in self.origins if not origin.elsewhere)
        return next(own, self.origins[0].user_line if self.origins else None)

    def render(self, source: SplicedSource) -> str:
        code = self._code(source)
        text = advice.reword(self.text, code, "\n".join(source.user_lines))
        if advice.drops_a_value(self.text, self.macros):
            text += f": {advice.FOR_DROPPED_VALUE}"
        places = [origin.elsewhere for origin in self.origins]
        define = next((place for place in places if place.startswith("defines")), "")
        if place := define or (places[0] if places else ""):
            text += f" (in {place})"
        line = self.user_line
        if line is None:
            return text
        number, file = source.place_of(line)
        shown = f"{f'{file}:' if file else 'line '}{number}: {text}\n    {code.strip()}"
        if not places[0] and self.column <= len(code) + 1:
            indent = len(code) - len(code.lstrip())
            shown += "\n    " + " " * (self.column - 1 - indent) + "^"
        return shown


def parse(log: str, source: SplicedSource) -> list[Diagnostic]:
    """The errors and warnings in `log`, in order."""
    found: list[Diagnostic] = []
    for line in log.splitlines():
        match = next(filter(None, (form.fullmatch(line) for form in _FORMATS)), None)
        if match is None:
            continue
        text = re.sub(r" \[(-Werror,)?-W[\w#-]+\]$", "", match["text"])  # Mesa adds the option
        numbers = [match["line"], match.groupdict().get("spelled")]
        if match["file"].endswith((".h", ".inc")) or _is_users_file(match["file"], source):
            text, numbers = f"{match['file']}:{match['line']}: {text}", []
        last = len(source.origins)
        origins = [source.origins[min(int(number), last) - 1] for number in numbers if number]
        if origins and "<scratch space>" in line and "COOP__PLATFORM_H" in source.text:
            origins[-1] = _PASTED  # its number counts the compiler's own lines, not the source's
        if match["level"] != "note":
            found.append(Diagnostic(match["level"], text, int(match["column"]), origins))
            if len(origins) > 1:  # PoCL has no notes, and gives the outermost macro's line
                found[-1].macros = found[-1]._code(source)
        elif found and found[-1].origins:
            found[-1].origins.extend(origins)
            found[-1].macros += text * text.startswith("expanded from")
    return found


def _is_users_file(file: str, source: SplicedSource) -> bool:
    """Whether the user's source includes `file`, whose line numbers are then its own."""
    name = re.escape(re.split(r"[/\\]", file)[-1])
    return re.search(rf'#\s*include\s*[<"](.*/)?{name}[>"]', source.text) is not None


def is_too_strict(log: str, source: SplicedSource) -> bool:
    """Whether a build failed only for what the prelude made errors of, and none is a misuse."""
    has_error = any(entry.is_error(source) for entry in parse(log, source))
    return not has_error and advice.STRICTNESS.search(log) is not None


def build_error(log: str, source: SplicedSource) -> BuildError:
    """The exception for a failed build."""
    errors = [entry for entry in parse(log, source) if entry.level == "error"]
    first = max(errors, key=lambda entry: entry.is_error(source), default=None)
    if first is not None:
        place = first.user_line and source.place_of(first.user_line)
        line = place.line if place and place.file is None else None
        return BuildError(first.render(source), line, log)
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    telling = [line for line in lines if re.search(r"error|fatal|cannot|unresolved", line, re.I)]
    return BuildError("\n".join((telling or lines)[:3]) or "the build failed", None, log)
