"""What a traced function gets in place of an array of numbers."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyopencl.array as cla

from clcoop.expr.tracer.arrays import indexing
from clcoop.expr.tracer.arrays.contents import Contents, Following
from clcoop.expr.tracer.graph import BOOL, Term
from clcoop.expr.tracer.recording import Operand, Recording
from clcoop.expr.tracer.refusals import LIST_COMES_FIRST, ArrayLike, refusal, refusal_of
from clcoop.expr.tracer.rules.composites import COMPOSITES
from clcoop.expr.tracer.rules.functions import FUNCTIONS, astype
from clcoop.expr.tracer.rules.totals import TOTALS
from clcoop.expr.tracer.scalars import NUMBERS, current
from clcoop.expr.tracer.views import Part, Shaped, Value, placed, viewed, within
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.strides import Shape

METHODS = (
    *("copy", "clip", "round", "dot", "take", "swapaxes", "squeeze"),
    *(name for name in TOTALS if hasattr(np.ndarray, name)),
)
_ON_STAND_INS = TOTALS | COMPOSITES
_REDUCTIONS = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"}
_REDUCTIONS |= {"logical_or": "any", "logical_and": "all"}
_KEEP_ARRAYS = ("copy", "astype")  # as methods; they also keep a NumPy scalar one
_MAKE_ARRAYS = ("copy", "where", "empty_like", "zeros_like", "ones_like", "full_like")
_MOST_UNPACKED = 16  # as by ``x, y, z = points.T``
_SCATTERS = "x[indices] cannot be assigned in a fused function: use clcoop.scatter_reduce"


def operand_of(run: Recording, given: object) -> Operand:
    if isinstance(given, StandIn):
        if given.run is not run:
            raise refusal("an array of an earlier call was kept, and used in this one")
        return given.value
    if type(given) is np.ndarray and given.ndim == 0:
        given = given[()]
    if isinstance(given, np.number):
        return run.weakened(given)
    if isinstance(given, NUMBERS):
        return given
    if issubclass(type(given), (np.ndarray, cla.Array)):
        raise refusal("a traced function uses an array from outside: pass it as an argument")
    raise refusal(f"a traced function computes with arrays and numbers, not with {given!r}")


def _has_others(operands: Sequence[object]) -> bool:
    """Such as vectors, which then take the call."""
    return any(isinstance(each, ArrayLike) and type(each) is not StandIn for each in operands)


class StandIn(ArrayLike):
    """An array. As in NumPy, what is assigned to it shows in each of its views."""

    def __init__(self, contents: Contents, part: Part | None = None) -> None:
        self.run, self.contents, self.part = contents.run, contents, part or contents.whole
        # Without axes, NumPy computes a scalar, which += replaces. Only some calls give an array.
        self.is_always_array = part is not None

    def holding(self, value: Value) -> "StandIn":
        """A new array."""
        return StandIn(Contents(self.run, value))

    def at(self, part: Part) -> "StandIn":
        """A view. That of a NumPy scalar is a copy."""
        whole = self.holding(self.value) if self.is_scalar else self
        return StandIn(whole.contents, Part(within(whole.part.window, part.window), part.shape))

    @property
    def is_scalar(self) -> bool:
        return not self.part.shape.lengths and not self.is_always_array

    @property
    def value(self) -> Value:
        return Value(self.contents.read(self.part), self.part.shape)

    @property
    def dtype(self) -> DType:
        return self.contents.dtype

    def __repr__(self) -> str:
        return f"<a traced array of {self.dtype}>"

    # ---- Its shape

    def shaped(self, what: str) -> Shaped:
        """For a use that `what` names, which needs more than one item."""
        self.run.need_whole_arrays(what)
        return self.part.shape

    @property
    def ndim(self) -> int:
        return len(self.shaped("an array's .ndim").lengths)

    @property
    def shape(self) -> Shape:
        shape = self.shaped("an array's .shape")
        if shape.list_position is not None:
            raise refusal(
                "a List's length is on the device, so len(x), .shape and .size cannot be traced:"
                " write x.mean() or np.ones_like(x).sum(), or pass its array()"
            )
        return shape.lengths

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no len()")
        return self.shape[0]

    def __iter__(self) -> Iterator["StandIn"]:
        if len(self) > _MOST_UNPACKED:
            raise refusal(
                f"a loop over an array cannot be traced beyond {_MOST_UNPACKED} items: write"
                " x.sum() or the like"
            )
        return map(self.__getitem__, range(len(self)))

    def transpose(self, *axes: Any) -> "StandIn":
        given, (lengths, position) = axes[0] if len(axes) == 1 else axes or None, self.part.shape
        order = np.empty(range(self.ndim), bool).transpose(given).shape  # with NumPy's errors
        if position is not None and order[0]:
            raise refusal(LIST_COMES_FIRST)
        shape = Shaped(tuple(lengths[axis] for axis in order), position)
        return self.at(placed(map(order.index, range(len(order))), shape))

    @property
    def T(self) -> "StandIn":
        return self.transpose()

    # ---- NumPy's calls

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name, outs = ufunc.__name__, options.pop("out", (None,) * ufunc.nout)
        if _has_others((*inputs, *outs)):
            return NotImplemented
        if method == "reduce" and name in _REDUCTIONS:
            options = {key: each for key, each in options.items() if key != "dtype" or each}
            return self._call(_REDUCTIONS[name], *inputs, **{"axis": 0, **options}, out=outs[0])
        if method == "__call__" and ufunc is np.matmul:
            return self._call(name, *inputs, **options, out=outs[0])
        if method != "__call__":
            raise refusal_of(f"np.{name}.{method}", method)
        dtype = options.pop("dtype", None)
        if options:
            raise refusal(f"np.{name} cannot be traced with {next(iter(options))}=: use np.where")
        operands = [operand_of(self.run, each) for each in inputs]
        if not any(type(each) is Value for each in operands):  # numbers alone, into an array
            operands[0] = astype(self.run, operands[0], np.result_type(*map(current, operands)))
        wanted = None if dtype is None else np.dtype(dtype)
        results = tuple(map(self._into, outs, self.run.results(ufunc, operands, wanted)))
        return results if ufunc.nout > 1 else results[0]

    def _into(self, out: object, value: Value) -> "StandIn":
        if out is None:
            return self.holding(value)
        if not isinstance(out, StandIn) or out.run is not self.run:
            operand_of(self.run, out)
            raise refusal("out= within a traced function must be one of its arrays")
        if out.is_scalar:
            return self.holding(value)
        if not np.can_cast(value.term.dtype, out.dtype, "same_kind"):
            raise TypeError(
                f"a result of {value.term.dtype} cannot go in place into an array of {out.dtype}:"
                " cast it with astype"
            )
        out[...] = self.holding(value)
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if name == "result_type":
            return function(*(a.dtype if isinstance(a, StandIn) else current(a) for a in args))
        if _has_others((*args, *options.values())):
            return NotImplemented
        is_numpys = getattr(np.linalg if name == "norm" else np, name, None) is function
        if not is_numpys or (name not in FUNCTIONS and name not in _ON_STAND_INS):
            raise refusal_of(f"np.{name}", name)
        result = self._call(name, *args, **options)
        if name in _MAKE_ARRAYS:
            result.is_always_array = True
        return result

    def _call(self, name: str, *args: Any, **options: Any) -> Any:
        def unwrapped(given: object) -> Any:
            is_array = isinstance(given, (StandIn, np.ndarray, cla.Array, list))
            return operand_of(self.run, given) if is_array else given

        if (out := options.pop("out", None)) is not None:
            result = self._call(name, *args, **options)
            if name in _ON_STAND_INS and isinstance(out, StandIn):
                _check_exact_out(name, result, out)
            return self._into(out, result.value)
        if name in _ON_STAND_INS:
            return _bound(name, _ON_STAND_INS[name], *args, **options)()
        named = {key: unwrapped(value) for key, value in options.items()}
        function = _bound(name, FUNCTIONS[name], self.run, *map(unwrapped, args), **named)
        is_same = name == "real" and self.dtype.kind != "c"
        if is_same or (options.get("copy") is False and np.dtype(args[-1]) == self.dtype):
            return self
        if name in ("real", "imag"):
            why = "a part of a complex array cannot be assigned: assign to the whole"
            return StandIn(Following(self.run, lambda: FUNCTIONS[name](self.run, self.value), why))
        result = self.holding(function())
        result.is_always_array = self.is_always_array and name in _KEEP_ARRAYS
        return result

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        return self._call("astype", self, dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name in METHODS:
            return functools.partial(self._call, name, self)
        if name in ("real", "imag"):
            return self._call(name, self)
        if name in ("conj", "conjugate"):
            return lambda: np.conjugate(self) if self.dtype.kind == "c" else self
        return super().__getattr__(name)

    def __pow__(self, exponent: Any) -> Any:
        is_square = self.dtype == BOOL and type(current(exponent)) is int and exponent == 2
        return np.square(self) if is_square else np.power(self, exponent)  # their dtypes differ

    # ---- Items

    def __getitem__(self, key: object) -> "StandIn":
        if self.run.sees_one_item and indexing.is_everything(key):
            return self
        if self.run.stencil_rank and not isinstance(key, StandIn):
            offsets = indexing.offsets_in(key, self.run.stencil_rank)
            return self.holding(indexing.shifted(self.value, offsets))
        parts = indexing.parts_of(key)
        part, indices = self._indexed(parts)
        is_scalar = not part.shape.lengths and not indexing.has_ellipsis(parts)
        is_copy = is_scalar or any(map(indexing.is_on_host, parts))
        if not indices:
            return self.holding(self.at(part).value) if is_copy else self.at(part)

        def gathered() -> Value:
            return Value(viewed(self.value.term, part.window, indices), part.shape)

        arrays = [each for each in parts if isinstance(each, StandIn)]
        if is_copy or not all(each.is_scalar for each in arrays):
            (copy := self.holding(gathered())).contents.limit_loads()
            return copy
        contents = Following(self.run, gathered, _SCATTERS)  # to NumPy the indices are integers
        return StandIn(contents, contents.whole)

    def _indexed(self, parts: Sequence[Any]) -> tuple[Part, list[Term]]:
        key = [operand_of(self.run, each) if isinstance(each, StandIn) else each for each in parts]
        return indexing.indexed(self.run, self.shaped("indexing"), key)

    def _mask_in(self, parts: Sequence[Any]) -> Value | None:
        """That of a key such as ``mask`` or ``:, mask``, with an axis for each of the array's."""
        places = [n for n, each in enumerate(parts) if not indexing.is_everything(each)]
        if len(places) != 1 or not isinstance(mask := parts[places[0]], StandIn):
            return None
        value = operand_of(self.run, mask)
        if mask.dtype != BOOL or self.run.sees_one_item:
            return value if mask.dtype == BOOL else None
        lengths, position = self.part.shape
        after = len(parts) - 1 - places[0]
        if not indexing.has_ellipsis(parts[: places[0]]):
            after = len(lengths) - places[0] - mask.ndim
        own = lengths[max(len(lengths) - after - mask.ndim, 0) : len(lengths) - after]
        skipped = position is not None and mask.ndim + after == len(lengths)  # the device compares
        if after < 0 or len(own) != mask.ndim or own[skipped:] != value.shape.lengths[skipped:]:
            raise IndexError(f"a mask of shape {value.shape.lengths} does not fit shape {lengths}")
        spread: Value = mask[(..., *[None] * after)].value
        return spread

    def __setitem__(self, key: object, given: object) -> None:
        run, new, target = self.run, operand_of(self.run, given), self
        term, shape = run.term(new, self.dtype), run.shape_of(new)
        is_number = type(new) is not Value or not (shape.lengths or run.sees_one_item)
        if is_number and (mask := self._mask_in(indexing.parts_of(key))):
            term, shape = mask.term.choose(term, self.value.term), mask.shape
        elif run.sees_one_item:
            if self[key].value.term.number != self.value.term.number:
                raise refusal("a stencil can assign to a cell itself, but not to its neighbours")
        else:
            part, indices = self._indexed(indexing.parts_of(key))
            if indices or any(map(indexing.is_on_host, indexing.parts_of(key))):
                raise refusal(_SCATTERS)
            target = self.at(part)
        run.check_fit(shape, target.part.shape, "an array that it is assigned to")
        self.contents.write(target.part, term)


def _check_exact_out(name: str, result: StandIn, out: StandIn) -> None:
    """NumPy would add up in the type of `out`, and does not broadcast a total to it."""
    if out.dtype != result.dtype:
        raise refusal(
            f"np.{name} gives {result.dtype}, and cannot be traced with an out of {out.dtype}:"
            " pass dtype=, or assign the result"
        )
    if out.part.shape.lengths != result.part.shape.lengths:
        shapes = result.part.shape.lengths, out.part.shape.lengths
        raise ValueError("np.{} gives shape {}, and out has shape {}".format(name, *shapes))


def _bound(name: str, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    try:
        inspect.signature(function).bind(*args, **options)
    except TypeError as error:
        raise refusal(f"np.{name} cannot be traced with these arguments: {error}") from None
    return functools.partial(function, *args, **options)
