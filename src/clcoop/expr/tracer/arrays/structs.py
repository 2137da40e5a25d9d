"""What a traced function gets in place of an array of structs, or of vectors such as float4."""

import functools
import re
from typing import Any, NoReturn

import numpy as np
from pyopencl import cltypes

from clcoop.expr.tracer.arrays.contents import Contents
from clcoop.expr.tracer.arrays.indexing import has_ellipsis, parts_of, with_ellipsis
from clcoop.expr.tracer.arrays.stand_ins import METHODS, StandIn
from clcoop.expr.tracer.graph import ArraySource
from clcoop.expr.tracer.recording import Recording
from clcoop.expr.tracer.refusals import ArrayLike, refusal
from clcoop.expr.tracer.rules.functions import FUNCTIONS
from clcoop.expr.tracer.rules.totals import TOTALS, axes_of
from clcoop.expr.tracer.views import Shaped
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType

_COMPONENT = re.compile(r"[xyzw]|s\d+")


def argument(
    run: Recording, source: ArraySource, dtype: DType, shape: Shaped, found: list[Contents]
) -> Any:
    """A stand-in for an array that the function was given. Its contents are added to `found`."""
    scalar, width = dtypes.components_of(dtype)
    if width > 1 and not run.sees_one_item:
        shape = shape._replace(lengths=(*shape.lengths, dtype.itemsize // scalar.itemsize))
        return Vectors(argument(run, source, scalar, shape, found), width)
    if dtype.names:
        fields = {
            name: argument(
                run, source._replace(fields=(*source.fields, name)), dtype[name], shape, found
            )
            for name in dtype.names
        }
        return Structs(run, dtype, fields)
    found.append(contents := Contents(run, run.load(source, dtype, shape), source))
    return StandIn(contents, contents.whole)


def checked(run: Recording, array: Any) -> Any:
    """Before the function gets it. A struct's other fields may have any type."""
    if type(array) is not Structs:
        run.check((array.components if type(array) is Vectors else array).dtype)
    return array


class _Fields(ArrayLike):
    """An array whose items have fields. A single item is a view too, but its fields are not."""

    _is_item = False

    def _field(self, name: str) -> Any:
        raise NotImplementedError

    def _indexed(self, parts: tuple[Any, ...]) -> "_Fields":
        """By a key that has an ellipsis."""
        raise NotImplementedError

    def _named(self, name: str) -> Any:
        if name not in self.dtype.fields:
            raise ValueError(f"{name!r} is not one of the array's fields, {self.dtype.names}")
        return self._field(name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._named(key)[()] if self._is_item else self._named(key)
        parts = parts_of(key)
        result = self._indexed(with_ellipsis(parts))
        result._is_item = not has_ellipsis(parts) and not result.ndim
        return result

    def __len__(self) -> int:
        return len(self._field(self.dtype.names[0]))

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "size", "ndim"):
            return getattr(self._field(self.dtype.names[0]), name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and name not in ("components", "width"):
            raise refusal(
                f"assigning to an array's .{name} cannot be traced: write x[{name!r}] = y"
            )
        super().__setattr__(name, value)


class Structs(_Fields):
    """Each field is an array of its own."""

    def __init__(self, run: Recording, dtype: DType, fields: dict[str, Any]) -> None:
        self._run, self._dtype, self._fields = run, dtype, fields

    @property
    def dtype(self) -> DType:
        return self._dtype

    def __repr__(self) -> str:
        return f"an array of structs: take a field, as in x[{next(iter(self._fields))!r}]"

    def __array_ufunc__(self, *args: Any, **options: Any) -> NoReturn:
        raise refusal(f"this cannot be traced on {self!r}")

    __array_function__ = __array_ufunc__

    def _field(self, name: str) -> Any:
        fields: Any = self.dtype.fields  # a title, such as a vector's "x", shares its name's entry
        return next(field for own, field in self._fields.items() if fields[own] is fields[name])

    def _indexed(self, parts: tuple[Any, ...]) -> "Structs":
        return Structs(self._run, self.dtype, {n: f[parts] for n, f in self._fields.items()})

    def __getitem__(self, key: Any) -> Any:
        return checked(self._run, super().__getitem__(key))

    def __setitem__(self, key: Any, given: object) -> None:
        if not isinstance(key, str):
            self.__array_ufunc__()
        checked(self._run, self._named(key))[...] = given


class Vectors(_Fields):
    """Arithmetic is on each component, as in OpenCL C. Those are the last axis of `components`,
    which for a width of 3 includes the padding."""

    def __init__(self, components: StandIn, width: int) -> None:
        self.components, self.width = components, width

    @property
    def dtype(self) -> DType:
        return vector_dtype(self.components.dtype, self.width)

    def __repr__(self) -> str:
        return "an array of vectors: take a component, as in v['x']"

    def _named(self, name: str) -> Any:
        layout: Any = vector_dtype(np.dtype(np.uint8), self.width).fields  # bools have none
        if name not in layout:
            raise ValueError(f"{name!r} is no component of a vector of {self.width}")
        return self.components[..., layout[name][1]]

    _field = _named

    def _indexed(self, parts: tuple[Any, ...]) -> "Vectors":
        return Vectors(self.components[(*parts, slice(None))], self.width)

    def __setitem__(self, key: Any, given: Any) -> None:
        if isinstance(key, str):
            self._named(key)[...] = given
        elif (
            isinstance(key, ArrayLike)
            and self._spread(key).dtype.kind == "b"
            and not np.ndim(given)
        ):
            chosen = np.where(self._spread(key), self._spread(given), self.components)
            self.components[...] = chosen
        else:
            self.components[(*with_ellipsis(parts_of(key)), slice(None))] = self._spread(given)

    def _spread(self, given: Any) -> Any:
        """Any other array's item goes with all components."""
        if type(given) is tuple:
            return tuple(map(self._spread, given))
        if type(given) is not Vectors:
            return given[..., None] if type(given) is StandIn else given
        if given.width != self.width:
            raise TypeError(f"vectors of {self.width} and of {given.width} do not go together")
        return given.components

    def _apply(self, function: Any, args: Any, options: dict[str, Any]) -> Any:
        named = {key: self._spread(each) for key, each in options.items()}
        result = function(*self._spread(tuple(args)), **named)
        wrapped = tuple(Vectors(each, self.width) for each in parts_of(result))
        return wrapped if type(result) is tuple else wrapped[0]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature:
            raise refusal(f"this use of np.{ufunc.__name__} cannot be traced on {self!r}")
        if ufunc is np.power and self.width == 3 and type(exponent := inputs[1]) is Vectors:
            components = exponent.components.copy()
            if components.dtype.kind == "i":
                components[..., 3] = 0  # a negative one would be an error
            inputs = inputs[0], Vectors(components, exponent.width)
        return self._apply(ufunc, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if (name := function.__name__) in ("shape", "size", "ndim"):
            return getattr(self, name)
        if name in TOTALS and name != "norm":
            items, axis, *others = (*args, options.get("axis")) if len(args) == 1 else args
            axes = axes_of(axis, items.ndim)
            if not name.startswith("arg") and not others:
                return self._apply(function, [items], {**options, "axis": axes})
        if name not in FUNCTIONS:
            raise refusal(f"np.{name} cannot be traced on {self!r}")
        return self._apply(function, args, options)

    def astype(self, dtype: Any) -> "Vectors":
        scalar, width = dtypes.components_of(np.dtype(dtype))
        if width not in (1, self.width):
            raise TypeError(f"vectors of {self.width} cannot become vectors of {width}")
        return Vectors(self.components.astype(scalar), self.width)

    def __getattr__(self, name: str) -> Any:
        if name in METHODS:
            return functools.partial(getattr(np, name), self)
        return self[name] if _COMPONENT.fullmatch(name) else super().__getattr__(name)

    def __setattr__(self, name: str, value: object) -> None:
        if _COMPONENT.fullmatch(name):
            self[name] = value
        else:
            super().__setattr__(name, value)


def vector_dtype(scalar: DType, width: int) -> DType:
    dtype: DType | None = getattr(cltypes, f"{dtypes.c_name(scalar)}{width}", None)
    if dtype is None or scalar.kind not in "iuf":
        raise refusal(f"there are no vectors of {scalar}: cast them with astype")
    return dtype
