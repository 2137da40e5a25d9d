"""Turns a compiler's log into messages at the user's own lines."""

import re
from dataclasses import dataclass, field

from clcoop.errors import BuildError
from clcoop.runtime.source import Origin, Source

_PLACE = r"(?P<file>.*?):(?P<line>\d+):(?P<column>\d+)"
_LEVEL = r"(?:fatal )?(?P<level>error|warning|note)"
_FORMATS = (
    re.compile(
        rf"{_LEVEL}: {_PLACE}(?: <Spelling=.*?:(?P<spelled>\d+):\d+>)?: (?P<text>.*)"
    ),  # PoCL
    re.compile(rf"{_PLACE}: {_LEVEL}: (?P<text>.*)"),
)
_HIDDEN_NAME = re.compile(r"undeclared identifier 'coop__(LIST|STAGE)__[A-Z]+__(\w+)'.*")
_HIDDEN_NAME_ADVICE = {
    "LIST": "is not a list here: declare it as a parameter, COOP_LIST(type, {0})",
    "STAGE": "has no stage here: declare one with COOP_STAGE_BEGIN(type, {0}, slots)",
}
_POINTER_MISMATCH = re.compile(r"incompatible pointer|discards qualifiers|different sign")


@dataclass
class Diagnostic:
    level: str
    text: str
    column: int
    origins: list[Origin] = field(default_factory=list)  # its own, then those of its notes

    @property
    def is_error(self) -> bool:
        """Compilers only warn of a list that is passed to a helper as the wrong type."""
        involves_clcoop = any(origin.elsewhere.startswith("clcoop/") for origin in self.origins)
        mismatch = involves_clcoop and _POINTER_MISMATCH.search(self.text) is not None
        return self.level == "error" or mismatch

    @property
    def user_line(self) -> int | None:
        """The best line to show: one that the user wrote, or failing that their #include."""
        own = (origin.user_line for origin in self.origins if not origin.elsewhere)
        return next(own, self.origins[0].user_line if self.origins else None)

    def render(self, source: Source) -> str:
        text = self.text
        if hidden := _HIDDEN_NAME.search(text):
            text = f"'{hidden[2]}' " + _HIDDEN_NAME_ADVICE[hidden[1]].format(hidden[2])
        if "'coop__STAGE__SLOTS__" in text and "negative size" in text:
            text = "a stage needs at least one slot, and must fit in local memory"
        places = [origin.elsewhere for origin in self.origins]
        define = next((place for place in places if place.startswith("defines")), "")
        if place := define or (places[0] if places else ""):
            text += f" (in {place})"
        line = self.user_line
        if line is None:
            return text
        code = source.user_lines[line - 1]
        shown = f"line {line}: {text}\n    {code.strip()}"
        if not places[0]:
            indent = len(code) - len(code.lstrip())
            shown += "\n    " + " " * (self.column - 1 - indent) + "^"
        return shown


def parse(log: str, source: Source) -> list[Diagnostic]:
    """The errors and warnings in `log`, in order."""
    found: list[Diagnostic] = []
    for line in log.splitlines():
        match = next(filter(None, (form.fullmatch(line) for form in _FORMATS)), None)
        if match is None:
            continue
        text, numbers = match["text"], [match["line"], match.groupdict().get("spelled")]
        if match["file"].endswith((".h", ".inc")) or _is_users_file(match["file"], source):
            text, numbers = f"{match['file']}:{match['line']}: {text}", []
        last = len(source.origins)
        origins = [source.origins[min(int(number), last) - 1] for number in numbers if number]
        if match["level"] != "note":
            found.append(Diagnostic(match["level"], text, int(match["column"]), origins))
        elif found and found[-1].origins:
            found[-1].origins.extend(origins)
    return found


def _is_users_file(file: str, source: Source) -> bool:
    """Whether the user's source includes `file`, whose line numbers are then its own."""
    name = re.escape(re.split(r"[/\\]", file)[-1])
    return re.search(rf'#\s*include\s*[<"](.*/)?{name}[>"]', source.text) is not None


def build_error(log: str, source: Source) -> BuildError:
    """The exception for a failed build."""
    first = next((entry for entry in parse(log, source) if entry.is_error), None)
    if first is not None:
        return BuildError(first.render(source), first.user_line, log)
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    telling = [line for line in lines if re.search(r"error|fatal|cannot|unresolved", line, re.I)]
    return BuildError("\n".join((telling or lines)[:3]) or "the build failed", None, log)
