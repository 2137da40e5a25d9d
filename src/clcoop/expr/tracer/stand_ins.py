"""What a traced function gets in place of arrays."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
import pyopencl.array as cla

from clcoop.expr.tracer import recording
from clcoop.expr.tracer.functions import FUNCTIONS, TOTALS, Total, astype
from clcoop.expr.tracer.graph import BOOL, ArraySource, Step
from clcoop.expr.tracer.recording import Operand, Recording, Value, dtype_of, shape_of
from clcoop.expr.tracer.refusals import SEES_ONE_ITEM, ArrayLike, refusal, refusal_of
from clcoop.expr.tracer.scalars import NUMBERS, current
from clcoop.runtime.dtypes import DType

_METHODS = ("copy", "clip", "round", "sum", "prod", "min", "max", "any", "all")
_REDUCTIONS = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"}
_KEEP_ARRAYS = ("copy", "astype")  # as methods; they also keep a NumPy scalar one
_MAKE_ARRAYS = ("copy", "where", "empty_like", "zeros_like", "ones_like", "full_like")


def operand_of(run: Recording, given: object) -> Operand:
    if isinstance(given, StandIn):
        if given.run is not run:
            raise refusal("an array of an earlier call was kept, and used in this one")
        return given.value
    if type(given) is np.ndarray and given.ndim == 0:
        given = given[()]
    if run.stencil_rank and isinstance(given, np.number):  # it must not widen the fields' type
        return run.tape.apply(np.generic.item, given)
    if isinstance(given, NUMBERS):
        return given
    if issubclass(type(given), (np.ndarray, cla.Array)):
        raise refusal("a traced function uses an array from outside: pass it as an argument")
    raise refusal(f"a traced function computes with arrays and numbers, not with {given!r}")


class StandIn(ArrayLike):
    """An array. As in NumPy, what is assigned to it in place shows under each of its names."""

    # Without axes, NumPy computes a scalar, which += replaces. Only some calls give an array then.
    is_always_array = False

    def __init__(self, run: Recording, value: Value | Total) -> None:
        self.run, self.held = run, value
        self.is_changed = False

    @property
    def value(self) -> Value:
        if isinstance(self.held, Total):
            raise refusal(
                "a sum, min or max must close a fused function, since no item can know it: return"
                " it, and pass it to a second fused function, which reads it on the device"
            )
        return self.held

    @property
    def dtype(self) -> DType:
        return (self.held.items if isinstance(self.held, Total) else self.held).term.dtype

    def __repr__(self) -> str:
        return f"<a traced array of {self.dtype}>"

    # ---- NumPy's calls

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method == "reduce" and name in _REDUCTIONS and options.get("axis", 0) is None:
            return self._call(_REDUCTIONS[name], *inputs, **options)
        if method != "__call__":
            raise refusal(f"np.{name}.{method} cannot be traced: close with sum, min or max")
        (out, *_), dtype = options.pop("out", (None,)), options.pop("dtype", None)
        if ufunc is np.divmod and out is None and dtype is None and not options:
            return np.floor_divide(*inputs), np.remainder(*inputs)
        if options:
            raise refusal(f"np.{name} cannot be traced with {next(iter(options))}=: use np.where")
        operands = [operand_of(self.run, each) for each in inputs]
        if not shape_of(*operands):  # numbers alone, into an array
            operands[0] = astype(self.run, operands[0], np.result_type(*map(current, operands)))
        wanted = None if dtype is None else np.dtype(dtype)
        value = self.run.ufunc(ufunc, *operands, dtype=wanted)
        return StandIn(self.run, value) if out is None else self._into(out, value)

    def _into(self, out: object, value: Value) -> "StandIn":
        target = operand_of(self.run, out)
        if not isinstance(out, StandIn):
            raise refusal("out= within a traced function must be one of its arrays")
        is_scalar = all(source.position in self.run.zero_d for source in target.shape)
        if is_scalar and not out.is_always_array:
            return StandIn(self.run, value)
        if not np.can_cast(value.term.dtype, out.dtype, "same_kind"):
            raise TypeError(
                f"a result of {value.term.dtype} cannot go in place into an array of {out.dtype}:"
                " cast it with astype"
            )
        out[...] = StandIn(self.run, value)
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if name == "result_type":
            return function(*(a.dtype if isinstance(a, StandIn) else current(a) for a in args))
        if name not in FUNCTIONS or getattr(np, name) is not function:
            raise refusal_of(f"np.{name}", name)
        result = self._call(name, *args, **options)
        result.is_always_array |= name in _MAKE_ARRAYS
        return result

    def _call(self, name: str, *args: Any, **options: Any) -> "StandIn":
        def unwrapped(given: object) -> Any:
            is_array = isinstance(given, (StandIn, np.ndarray, cla.Array, list))
            return operand_of(self.run, given) if is_array else given

        if (out := options.pop("out", None)) is not None:
            return self._into(out, self._call(name, *args, **options).value)
        if name in TOTALS and options.get("axis", (*args, None)[1]) is not None:
            raise refusal("a fused function combines all of an array's items: leave out `axis`")
        if options.get("keepdims") is False:
            del options["keepdims"]
        try:
            inspect.signature(FUNCTIONS[name]).bind(self.run, *args, **options)
        except TypeError as error:
            raise refusal(f"np.{name} cannot be traced with these arguments: {error}") from None
        is_same = name == "real" and self.dtype.kind != "c"
        if is_same or (options.get("copy") is False and np.dtype(args[-1]) == self.dtype):
            return self
        named = {key: unwrapped(value) for key, value in options.items()}
        value = FUNCTIONS[name](self.run, *map(unwrapped, args), **named)
        if name in ("real", "imag"):
            return _ComplexPart(self, name)
        result = StandIn(self.run, value)
        result.is_always_array = self.is_always_array and name in _KEEP_ARRAYS
        return result

    def __copy__(self) -> Any:
        return StandIn(self.run, self.held) if isinstance(self.held, Total) else self.copy()

    def astype(self, dtype: Any, *, copy: bool = True) -> "StandIn":
        return self._call("astype", self, dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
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
        if _is_everything(key):
            return self
        if isinstance(key, StandIn):
            raise refusal(
                "x[mask] cannot be traced: write np.where(mask, a, b), or use clcoop.select"
            )
        if self.run.stencil_rank:
            return StandIn(
                self.run,
                recording.shifted(self.value, recording.offsets_in(key, self.run.stencil_rank)),
            )
        raise refusal(
            f"indexing cannot be traced, since {SEES_ONE_ITEM}: pass slices such as x[1:] or"
            " x[:, None] as arguments"
        )

    def __setitem__(self, key: object, given: object) -> None:
        old, new = self.value, operand_of(self.run, given)
        term = self.run.term(new, self.dtype)
        if isinstance(key, StandIn) and dtype_of(key.value) == BOOL and not shape_of(new):
            mask = operand_of(self.run, key)
            self.run.fits += [(mask.shape, old.shape), (old.shape, mask.shape)]
            term = mask.term.choose(term, old.term)
        else:
            if self[key].value != old:  # which refuses most other parts of the array
                raise refusal("a stencil can assign to a cell itself, but not to its neighbours")
            self.run.fits.append((shape_of(new), old.shape))
        self.held, self.is_changed = Value(term, old.shape), True


def _is_everything(key: object) -> bool:
    if type(key) is tuple:
        return all(map(_is_everything, key))
    return key is ... or (type(key) is slice and key.start is key.stop is key.step is None)


class _ComplexPart(StandIn):
    """``z.real`` or ``z.imag``, which follows later changes to ``z``."""

    def __init__(self, whole: StandIn, name: str) -> None:
        self.run, self.is_changed = whole.run, False
        self._read: Callable[[], Any] = lambda: FUNCTIONS[name](whole.run, whole.value)

    @property
    def held(self) -> Any:
        return self._read()

    @held.setter
    def held(self, value: object) -> None:
        raise refusal("a part of a complex array cannot be assigned: assign to the whole")


class Argument(StandIn):
    """An array of numbers that the function was given."""

    is_always_array = True

    def __init__(self, run: Recording, source: ArraySource, dtype: DType) -> None:
        run.check(dtype)
        term = run.graph.add(Step("load", dtype, (), source))
        super().__init__(run, Value(term, frozenset([source])))
        self.source = source


class StructArgument(ArrayLike):
    """An array of structs that the function was given. Each field is an argument of its own."""

    def __init__(self, run: Recording, source: ArraySource, dtype: DType) -> None:
        self._run, self._source, self._dtype = run, source, dtype
        self._fields: dict[str, Argument | StructArgument] = {}

    @property
    def dtype(self) -> DType:
        return self._dtype

    def __repr__(self) -> str:
        return f"an array of structs: take a field, as in x[{(self.dtype.names or ('a',))[0]!r}]"

    def __array_ufunc__(self, *args: Any, **options: Any) -> NoReturn:
        raise refusal(f"this cannot be traced on {self!r}")

    __array_function__ = __array_ufunc__

    def __getitem__(self, name: str) -> "Argument | StructArgument":
        if not isinstance(name, str):
            self.__array_ufunc__()
        if name not in (self.dtype.names or ()):
            raise ValueError(f"{name!r} is not one of the array's fields, {self.dtype.names}")
        if name not in self._fields:
            source = ArraySource(self._source.position, (*self._source.fields, name))
            self._fields[name] = argument(self._run, source, self.dtype[name])
        return self._fields[name]

    def __setitem__(self, name: str, given: object) -> None:
        field = self[name]
        if not isinstance(field, Argument):
            raise refusal(f"{name!r} is {field!r}")
        field[...] = given

    def arguments(self) -> Iterator[Argument]:
        for field in self._fields.values():
            yield from field.arguments() if isinstance(field, StructArgument) else [field]


def argument(run: Recording, source: ArraySource, dtype: DType) -> Argument | StructArgument:
    return StructArgument(run, source, dtype) if dtype.names else Argument(run, source, dtype)
