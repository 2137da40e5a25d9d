"""Small arrays of weights. The function gets them as NumPy arrays, and its kernels as numbers."""

import contextlib
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.expr.tracer.stages import LARGEST_RADIUS, on_three_axes
from clcoop.expr.tracer.tracer import ConstantKind
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import refuse_masked
from clcoop.runtime.memory.strides import Shape
from clcoop.stencils import arrays
from clcoop.stencils.planning.scheme import Scheme
from clcoop.stencils.run import copy_array

_AS_LIST = "if it holds weights, pass it as a list, with tolist()"


class Weights(NamedTuple):
    kind: ConstantKind
    is_list: bool  # or else only its shape tells it from a coefficient


def are_weights(given: object, field: object) -> bool:
    """A list, or a small array that cannot be a coefficient."""
    kinds = (np.ndarray, cla.Array)
    if not isinstance(field, kinds):
        return False
    if isinstance(given, kinds):
        return _is_small(given.shape) and not arrays.broadcasts(given.shape, field.shape)
    return isinstance(given, (list, tuple))


def _is_small(shape: Shape) -> bool:
    return all(side <= 2 * LARGEST_RADIUS + 1 for side in shape)


def weights_of(name: str, given: Any, queue: cl.CommandQueue, wait_for: Any) -> Weights:
    """Those on the device are read back, which waits for them."""
    refuse_masked(name, given)
    if isinstance(given, cla.Array):
        given = copy_array(given, queue=queue, wait_for=wait_for).get()
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {dtypes.describe(array.dtype)}")
    kind = ConstantKind(array.dtype, array.shape, array.tobytes())
    return Weights(kind, isinstance(given, (list, tuple)))


def _by_shape(names: Sequence[str], args: Sequence[Any]) -> Iterator[tuple[str, Shape]]:
    for name, arg in zip(names, args, strict=True):
        if isinstance(arg, Weights) and not arg.is_list:
            yield name, arg.kind.shape


@contextlib.contextmanager
def explained(names: Sequence[str], args: Sequence[Any]) -> Iterator[None]:
    """For tracing, which may fail because weights and coefficients were taken for one another."""
    try:
        yield
    except (TypeError, IndexError) as error:
        for name, shape in _by_shape(names, args):
            misfit = arrays.misfit(name, shape, args[0].shape)
            raise ValueError(f"{misfit}, and with it as weights: {error}") from error
        for name, arg in zip(names[1:], args[1:], strict=True):
            if isinstance(arg, cla.Array) and arg.ndim and _is_small(arg.shape):
                error.add_note(f"{name} broadcasts to the grid, and is indexed so: {_AS_LIST}")
        raise


def check_kinds(names: Sequence[str], args: Sequence[Any], scheme: Scheme) -> None:
    """A coefficient of the wrong shape must not pass for weights, nor weights that happen to
    broadcast to a tiny grid for a coefficient."""
    cells = (2 * max(scheme.radii) + 1) ** scheme.rank
    for name, shape in _by_shape(names, args):
        if math.prod(shape) > cells:
            raise ValueError(
                f"{arrays.misfit(name, shape, args[0].shape)}, and it has more items than the"
                f" {cells} cells within the stencil's radius: {_AS_LIST}"
            )
    inputs = [pair for pair in zip(names, args, strict=True) if isinstance(pair[1], cla.Array)]
    for number, (name, array) in enumerate(inputs[scheme.fields :], scheme.fields):
        if array.ndim == scheme.rank and 1 < array.size <= cells:
            reads = (read for stage in scheme.stages for read in stage.reads)
            indices = itertools.product(*map(range, on_three_axes(array.shape, 1)))
            if {read.offset for read in reads if read.array == number} == set(indices):
                message = f"{name} broadcasts to the grid, so its indices are offsets from the cell"
                warnings.warn(f"{message}: {_AS_LIST}", RuntimeWarning, stacklevel=2)
