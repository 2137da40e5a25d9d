"""The items of a traced array, which all of its views share."""

from collections.abc import Callable

from clcoop.expr.tracer.formula import Assembly, Result
from clcoop.expr.tracer.graph import ArraySource, Term
from clcoop.expr.tracer.recording import Recording
from clcoop.expr.tracer.refusals import refusal
from clcoop.expr.tracer.views import Part, Value, may_meet, viewed, whole

_MOST_LOADS = 8


class Contents:
    """A value, and the parts that have been assigned since. Those of an argument have a source."""

    def __init__(self, run: Recording, value: Value, source: ArraySource | None = None) -> None:
        self.run, self.source, self.dtype = run, source, value.term.dtype
        self.whole, self._base = whole(value.shape), value.term
        self._patches: dict[Part, Term] = {}  # that the base lacks
        self._writes: dict[Part, Term] = {}

    def read(self, part: Part) -> Term:
        for other in reversed(self._patches):
            if other == part:
                return self._patches[part]
            if may_meet(other, part):
                self._assemble()
                break
        if part == self.whole:
            return self._base
        self.limit_loads()
        return viewed(self._base, part.window)

    def limit_loads(self) -> None:
        """Each view computes a value again, so those of views of views would pile up."""
        if len(self._base.sources()) > _MOST_LOADS:
            self._assemble()

    def write(self, part: Part, term: Term) -> None:
        if part == self.whole:
            self._base, self._patches, self._writes = term, {}, {part: term}
            return
        for parts in (self._patches, self._writes):
            parts.pop(part, None)  # so that it comes last
            parts[part] = term

    def assignments(self) -> tuple[Result, ...]:
        return _results(self._writes, self.source) if self.source else ()

    def _assemble(self) -> None:
        writes = _results({self.whole: self._base, **self._patches}, ArraySource(-1))
        self._base, self._patches = self.run.keep(Assembly(writes, self.dtype)).term, {}


def _results(writes: dict[Part, Term], source: ArraySource) -> tuple[Result, ...]:
    return tuple(
        Result(term.number, part.shape, source._replace(window=part.window))
        for part, term in writes.items()
    )


class Following(Contents):
    """Of a view that no window describes, such as ``z.real``. It shows later changes."""

    def __init__(self, run: Recording, latest: Callable[[], Value], why_not_assigned: str) -> None:
        super().__init__(run, latest())
        self._latest, self._why_not_assigned = latest, why_not_assigned

    def read(self, part: Part) -> Term:
        self._base = self._latest().term
        return super().read(part)

    def write(self, part: Part, term: Term) -> None:
        raise refusal(self._why_not_assigned)
