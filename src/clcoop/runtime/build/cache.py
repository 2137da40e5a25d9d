"""The one cache of clcoop's own programs, and of what holds them. A user's `Program` is theirs."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar, cast

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MOST_ENTRIES = 2048  # a program has one for its source, and one for each record that holds it


@functools.lru_cache(maxsize=MOST_ENTRIES)
def _entry(make: Callable[..., object], *args: Hashable, **options: Hashable) -> object:
    return make(*args, **options)


def cached(make: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep what `make` gives for each set of arguments, until it is the longest unused."""
    keeper: Any = functools.update_wrapper(functools.partial(_entry, make), make)
    return cast(Callable[Arguments, Result], keeper)
