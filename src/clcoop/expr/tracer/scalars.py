"""A traced function's scalars. Arithmetic among them stays on the host, where Python does it again
at each call, so it has Python's own results and types."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from clcoop.expr.tracer.refusals import refusal
from clcoop.runtime.dtypes import DType

NUMBERS = (int, float, complex, np.number, np.bool_)


class DoesNotFit(ValueError, OverflowError):
    """clcoop's kind of error for a wrong argument, and NumPy's for this one."""


def as_dtype(number: Any, dtype: DType) -> Any:
    try:
        return dtype.type(number)
    except OverflowError:
        raise DoesNotFit(
            f"{number} does not fit {dtype}, the type of the array beside it: cast that with"
            " astype, or pass a NumPy scalar of a wider type"
        ) from None


class _Entry(NamedTuple):
    function: Callable[..., Any]
    operands: tuple[int, ...]
    slot: int
    kind: type


def _expect(value: object, expected: object) -> bool | None:
    """Another answer has another type. The reprs tell zeros apart, and take NaNs for equal."""
    return value is expected or repr(value) == repr(expected) or None


def _expect_same(value: object, expected: object) -> bool | None:
    return value is expected or None


class Tape:
    """Its first slots are the function's arguments."""

    def __init__(self, args: Sequence[object]) -> None:
        self.values: list[Any] = [arg if isinstance(arg, NUMBERS) else None for arg in args]
        self._arguments = len(args)
        self._entries: list[_Entry] = []
        self._constants: dict[int, int] = {}  # the slots by id
        self.has_raised = False  # then the function may have taken a way that no entry shows

    def replay(self, args: Sequence[object]) -> list[Any] | None:
        """Each slot's value for other arguments, or None if those need another trace. More
        arguments than the function's are passed over."""
        values = [*args[: self._arguments], *self.values[self._arguments :]]
        try:
            for function, operands, slot, kind in self._entries:
                values[slot] = value = function(*[values[operand] for operand in operands])
                if type(value) is not kind:
                    return None
        except Exception:  # a new trace raises it within the function, which may catch it
            return None
        return None if self.has_raised else values

    def pin(self, position: int) -> Any:
        """That argument itself, which ties the trace to the very object."""
        self.apply(_expect_same, Scalar(self, position), self.values[position])
        return self.values[position]

    def slot_of(self, number: object) -> int:
        if type(number) is Scalar:
            if number._tape is not self:
                raise refusal("a scalar of an earlier call was kept, and used in this one")
            return number._slot
        if id(number) not in self._constants:
            self._constants[id(number)] = self.constant(number)._slot
        return self._constants[id(number)]

    def constant(self, number: object) -> "Scalar":
        """In a slot of its own."""
        self.values.append(number)
        return Scalar(self, len(self.values) - 1)

    def apply(self, function: Callable[..., Any], *numbers: object) -> Any:
        operands = tuple(map(self.slot_of, numbers))
        try:
            value = function(*(self.values[operand] for operand in operands))
        except Exception:
            self.has_raised = True
            raise
        self._entries.append(_Entry(function, operands, len(self.values), type(value)))
        self.values.append(value)
        scalar = Scalar(self, len(self.values) - 1)
        if isinstance(value, tuple):  # of divmod
            return tuple(self.apply(operator.getitem, scalar, part) for part in range(len(value)))
        return scalar


def current(number: Any) -> Any:
    """Its value in this call. Only its type is sure to be the same in the next."""
    return number._tape.values[number._slot] if type(number) is Scalar else number


def settled(given: Any) -> Any:
    """Its value, which ties the trace to that value."""
    if type(given) in (list, tuple):
        return type(given)(map(settled, given))
    if type(given) is Scalar:
        given._tape.apply(_expect, given, current(given))
    return current(given)


def _are_plain(operands: Sequence[object]) -> bool:
    return all(issubclass(type(current(each)), (*NUMBERS, np.ndarray)) for each in operands)


class Scalar:
    """Stands for a number. Where Python needs the number itself, as `if` and `math.sqrt` do, it
    gets it, and the function is traced again when that changes."""

    __slots__ = ("_slot", "_tape")

    def __init__(self, tape: Tape, slot: int) -> None:
        self._tape, self._slot = tape, slot

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for isinstance, in the traced function
        return type(current(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ("real", "imag"):
            return self._tape.apply(operator.attrgetter(name), self)
        return getattr(current(self) if name == "dtype" else settled(self), name)

    def __getitem__(self, key: object) -> NoReturn:
        raise refusal(
            f"the number {current(self)!r} cannot be indexed: use it as it is, or pass an array"
        )

    __iter__ = None  # or Python would take anything that can be indexed for a sequence

    def __bool__(self) -> bool:
        return bool(settled(self._tape.apply(bool, self)))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(settled(self), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if not _are_plain((*inputs, *options.get("out", ()))):
            return NotImplemented
        if method == "__call__" and not options and all(isinstance(x, NUMBERS) for x in inputs):
            return self._tape.apply(ufunc, *inputs)
        return getattr(ufunc, method)(*settled(inputs), **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if not set(types) <= {Scalar, np.ndarray}:
            return NotImplemented
        return function(*settled(args), **{name: settled(each) for name, each in options.items()})


def _recording(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Scalar, *others: object) -> Any:
        if not all(isinstance(other, NUMBERS) for other in others):
            return NotImplemented
        return self._tape.apply(function, *((*others, self) if is_reflected else (self, *others)))

    return method


def _settling(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: function(settled(self), *others)


def _add_operators() -> None:
    names = "add sub mul truediv floordiv mod lshift rshift and or xor"
    binary = {name: getattr(operator, f"__{name}__") for name in names.split()}
    for name, function in {**binary, "pow": pow, "divmod": divmod}.items():
        setattr(Scalar, f"__{name}__", _recording(function))
        setattr(Scalar, f"__r{name}__", _recording(function, is_reflected=True))
    for name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"):
        setattr(Scalar, f"__{name}__", _recording(getattr(operator, name)))
    for function in (int, float, complex, operator.index, round, hash, repr, str, format):
        setattr(Scalar, f"__{function.__name__}__", _settling(function))
    for function in (math.floor, math.ceil, math.trunc):
        setattr(Scalar, f"__{function.__name__}__", _recording(function))


_add_operators()
