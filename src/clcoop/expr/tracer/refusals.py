"""What the tracer refuses stays refused, even if the traced function catches the error.

On real arrays there would have been none, so whatever the function does instead is wrong.
"""

import contextlib
import contextvars
from collections.abc import Iterator

_raised: contextvars.ContextVar[list[TypeError]] = contextvars.ContextVar("raised")


def refusal(message: str) -> TypeError:
    """The error to raise for something that NumPy could do."""
    error = TypeError(message)
    _raised.get([]).append(error)
    return error


def is_tracing() -> bool:
    return _raised.get(None) is not None


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    raised: list[TypeError] = []
    token = _raised.set(raised)
    try:
        yield
    finally:
        _raised.reset(token)
    if raised:
        raised[0].add_note("The function caught this error, which NumPy would not have raised.")
        raise raised[0]
