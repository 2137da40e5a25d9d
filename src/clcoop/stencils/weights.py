"""Small arrays of weights. The function gets them as NumPy arrays, and its kernels as numbers."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import warn_caller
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
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ValueError(f"{name} must be numbers in the shape of an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {dtypes.describe(array.dtype)}")
    kind = ConstantKind(array.dtype, array.shape, array.tobytes())
    return Weights(kind, isinstance(given, (list, tuple)))


@contextlib.contextmanager
def explained(names: Sequence[str], args: Sequence[Any]) -> Iterator[None]:
    """For tracing, which may fail because weights and coefficients were taken for one another."""
    try:
        yield
    except (TypeError, IndexError) as error:
        for name, arg in zip(names[1:], args[1:], strict=True):
            if isinstance(arg, Weights):
                cure = "must pick their items by plain numbers, as in w[0] * u[-1]"
                if not arg.is_list:
                    misfit = arrays.misfit(name, arg.kind.shape, args[0].shape)
                    message = f"{misfit}. If it holds weights, the function {cure}: {error}"
                    raise ValueError(message) from error
                error.add_note(f"{name} is a list, so it holds weights, and the function {cure}")
            elif isinstance(arg, cla.Array) and arg.ndim and _is_small(arg.shape):
                error.add_note(f"{name} broadcasts to the grid, and is indexed so: {_AS_LIST}")
        raise


def check_kinds(names: Sequence[str], args: Sequence[Any], scheme: Scheme) -> None:
    """A coefficient of the wrong shape must not pass for weights, nor weights that happen to
    broadcast to a tiny grid for a coefficient. Only with the grid's axes can both be indexed."""
    width, number = 2 * max(scheme.radii) + 1, 0
    for name, arg in zip(names, args, strict=True):
        if isinstance(arg, Weights) and not arg.is_list:
            if len(shape := arg.kind.shape) == scheme.rank and max(shape) > width:
                raise ValueError(
                    f"{arrays.misfit(name, shape, args[0].shape)}, and it is wider than the"
                    f" {width} cells that the stencil spans: {_AS_LIST}"
                )
        elif isinstance(arg, cla.Array):
            is_small = number >= scheme.fields and arg.ndim == scheme.rank
            if is_small and max(arg.shape) <= width and _is_indexed_within(scheme, number, arg):
                message = f"{name} broadcasts to the grid, so its indices are offsets from the cell"
                warn_caller(f"{message}: {_AS_LIST}")
            number += 1


def _is_indexed_within(scheme: Scheme, number: int, array: cla.Array) -> bool:
    """Whether its offsets would all do as indices, and one is not zero."""
    reads = (read for stage in scheme.stages for read in stage.reads)
    offsets = np.reshape([read.offset for read in reads if read.array == number], (-1, 3))
    return bool(
        offsets.any() and ((offsets >= 0) & (offsets < on_three_axes(array.shape, 1))).all()
    )
