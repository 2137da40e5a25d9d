"""Builds clcoop's own kernels, once for each source."""

from collections.abc import Mapping
from typing import NamedTuple

from clcoop.runtime.build.cache import cached
from clcoop.runtime.build.compiler import Recipe, compile_recipe
from clcoop.runtime.launch.prepared import BareKernel, kernels_of


class Built(NamedTuple):
    kernels: Mapping[str, BareKernel]
    warnings: list[str]


@cached
def built(recipe: Recipe) -> Built:
    """Raises BuildError."""
    program, warnings = compile_recipe(recipe)
    return Built(kernels_of(program), warnings)
