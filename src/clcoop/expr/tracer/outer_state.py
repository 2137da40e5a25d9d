"""Notices when a function would compute something else with the same arguments.

A trace holds whatever the function read from outside: globals, closures, defaults, attributes of
these and of a method's instance, and the same for the functions that it calls. Each call checks
that those are unchanged. If the function reaches anything whose changes cannot be seen so, such as
a dict, every call traces it.

The same walk finds out whether it could tell a number from a stand-in. If so, it gets the numbers.
"""

import builtins
import dis
import functools
import inspect
import operator
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.expr.tracer.scalars import NUMBERS

_FIXED_VALUES = (*NUMBERS, str, type(None), type(...), np.dtype, range)
_PURE_MODULES = ("numpy", "numpy.linalg", "math", "cmath", "operator", "_operator")
_PURE_BUILTINS = (
    *(abs, all, any, bool, complex, divmod, enumerate, float, int, isinstance, len, list, map),
    *(max, min, pow, print, range, reversed, round, slice, sum, tuple, type, zip),
    *(TypeError, ValueError),
)
_OUTSIDE_EFFECTS = ("STORE_GLOBAL", "IMPORT_NAME")
_INSPECTORS = (type, operator.is_, operator.is_not)
_WRAPPERS_OWN = ("_options", "_plans", "_name", "_tracer", "_bound")
_MISSING = object()
_INSTANCE = ""  # which no variable is called


class _Reads(NamedTuple):
    chains: frozenset[tuple[str, ...]]  # a name from outside, and the attributes taken from it
    has_effects: bool  # or it reads a special attribute, which can lead anywhere
    inspects: bool  # whether it asks what an object is, by `is`, `in` or `try`


@functools.lru_cache(maxsize=256)
def _reads(code: types.CodeType, instance: str | None) -> _Reads:
    """A method's `instance` is the name of its first parameter, which counts as from outside."""
    chains: list[list[str]] = []
    has_effects = is_in_chain = follows_none = inspects = False
    for instruction in dis.get_instructions(code):
        op, name = instruction.opname, instruction.argval
        inspects |= op in ("PUSH_EXC_INFO", "CONTAINS_OP") or (op == "IS_OP" and not follows_none)
        has_effects |= op in ("LOAD_ATTR", "LOAD_METHOD") and name.startswith("__")
        follows_none = op == "LOAD_CONST" and name is None
        is_free = op.endswith("_DEREF") and name in code.co_freevars
        has_effects |= op in _OUTSIDE_EFFECTS or (is_free and op == "STORE_DEREF")
        names = name if type(name) is tuple else (name,)  # since 3.13 one may name two variables
        if ("_FAST" in op or op.endswith("_DEREF")) and instance in names:
            has_effects |= "STORE" in op or "DELETE" in op or instance in names[:-1]
            chains.append([_INSTANCE])
            is_in_chain = True
        elif op in ("LOAD_GLOBAL", "LOAD_NAME") or is_free:
            chains.append([name])
            is_in_chain = True
        elif is_in_chain and op in ("LOAD_ATTR", "LOAD_METHOD"):
            chains[-1].append(name)
        elif op != "EXTENDED_ARG":
            is_in_chain = False
    return _Reads(frozenset(map(tuple, chains)), has_effects, inspects)


def _with_inner_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_inner_code(constant)


class OuterState:
    """Take it before the function runs, since the function may change what it reads."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._readings: list[tuple[Callable[[], object], object]] = []
        self._seen: set[int] = set()
        self._methods: dict[tuple[object, int], Callable[[], object]] = {}
        self.written: set[int] = set()  # the ids of the constants in the code
        self._module = getattr(function, "__module__", None)
        self.uses_type: set[types.CodeType] = set()
        self.needs_numbers = False
        if inspect.ismethod(function):
            self._is_watchable = self._watch_method(function.__func__, _weak(function.__self__))
        else:
            self._is_watchable = self._watch(function)
        self.needs_numbers |= not self._is_watchable
        if not self._is_watchable:
            self._readings.clear()  # they could keep an instance alive

    def is_unchanged(self) -> bool:
        for read, value in self._readings:
            if read() is not value:
                return False
        return self._is_watchable

    def _note(self, read: Callable[[], object]) -> Any:
        self._readings.append((read, value := read()))
        return value

    def _watch(self, value: object) -> bool:
        """False if it could change unnoticed."""
        if _is_fixed(value) or value is _MISSING or id(value) in self._seen:
            return True
        self._seen.add(id(value))
        if type(value) is tuple:
            return all([self._watch(each) for each in value])  # noqa: C419 (each adds constants)
        if callable(value) and _is_pure(value):
            self.needs_numbers |= value in _INSPECTORS
            return True
        if inspect.isfunction(value):
            return self._watch_function(value) & self._watch_attributes(value)
        if inspect.ismethod(value) or isinstance(value, functools.partial):
            self._watch(value.__func__ if inspect.ismethod(value) else value.func)
            return False
        if isinstance(value, Wrapper):
            return self._watch(value.__wrapped__) & self._watch_attributes(value)
        return False

    def _watch_attributes(self, function: object) -> bool:
        """Those that a user has given it. They can be read under any name that it has."""
        own, names = vars(function), _own_attributes(function)
        return all([self._watch(self._note(functools.partial(own.get, name))) for name in names])  # noqa: C419

    def _watch_method(self, function: object, instance: Callable[[], object]) -> bool:
        """No reading holds the instance, nor anything between that and a value."""
        if not inspect.isfunction(function) or not function.__code__.co_argcount:
            return False
        if (
            first := self._methods.setdefault((function, id(instance())), instance)
        ) is not instance:
            self._note(lambda: instance() is first())  # which has the readings for both
            return True
        return self._watch_function(function, instance) & self._watch_attributes(function)

    def _watch_chain(self, instance: Callable[[], object], names: Sequence[str]) -> bool:
        """It runs none of the user's code, which the function itself might not have reached."""
        for count, name in enumerate(names):
            owner = functools.partial(_attributes, instance, names[:count])
            if _is_fixed(owner()):
                break
            found = inspect.getattr_static(owner(), name, _MISSING)
            if type(found) is property and count == len(names) - 1:
                self._note(lambda: getattr(type(owner()), name, None))  # noqa: B023 (it is the last)
                return self._watch_method(found.fget, owner)
            if not _is_plain_attribute(owner(), found):
                return False
        read = functools.partial(_attributes, instance, names)

        def method() -> object:
            return value.__wrapped__ if isinstance(value := read(), Wrapper) else value

        if not inspect.ismethod(method()):
            return self._watch(self._note(read))
        function = self._note(lambda: getattr(method(), "__func__", None))  # each binding is new
        is_plain = not isinstance(read(), Wrapper) or not _own_attributes(read())
        return self._watch_method(function, lambda: getattr(method(), "__self__", None)) & is_plain

    def _watch_function(
        self, function: types.FunctionType, instance: Callable[[], object] | None = None
    ) -> bool:
        own_name = function.__code__.co_varnames[0] if instance else None
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        watched = [self._watch(self._note(functools.partial(getattr, function, "__defaults__")))]
        if function.__code__.co_kwonlyargcount:
            named = self._note(functools.partial(getattr, function, "__kwdefaults__")) or {}
            watched += [self._watch(self._note(functools.partial(named.get, n))) for n in named]
        for code in _with_inner_code(self._note(functools.partial(getattr, function, "__code__"))):
            self.written.update(map(id, code.co_consts))
            chains, has_effects, inspects = _reads(code, own_name)
            self.needs_numbers |= inspects
            if ("type",) in chains and function.__module__ == self._module:  # others may be right
                self.uses_type.add(code)
            watched.append(not has_effects)
            for name, *attributes in chains:
                if instance and name == _INSTANCE:
                    watched.append(self._watch_chain(instance, attributes))
                    continue
                if name in cells and name in code.co_freevars:
                    value = self._note(functools.partial(_contents, cells[name]))
                elif name in code.co_freevars:  # a variable of the function itself
                    continue
                else:
                    builtin = vars(builtins).get(name, _MISSING)
                    value = self._note(functools.partial(function.__globals__.get, name, builtin))
                watched.append(self._watch(self._follow(value, attributes)))
        return all(watched)

    def _follow(self, value: object, attributes: list[str]) -> object:
        for name in attributes:
            if _is_fixed(value):
                break
            read = functools.partial(getattr, value, name, _MISSING)
            is_fixed = inspect.ismodule(value) and value.__name__ in _PURE_MODULES
            value = read() if is_fixed else self._note(read)
        return value


class Wrapper:
    """A callable that, within a trace, only calls the function that it wraps."""

    __wrapped__: Callable[..., Any]


def _attributes(instance: Callable[[], object], names: Sequence[str]) -> object:
    value = instance()
    for name in names:
        value = value if _is_fixed(value) else getattr(value, name, _MISSING)
    return value


def _is_plain_attribute(owner: object, found: object) -> bool:
    """Whether reading it runs no Python code but that of binding a method."""
    if found is _MISSING:
        return not hasattr(type(owner), "__getattr__")
    getters = getattr(type(found), "__get__", None), type(owner).__getattribute__
    runs_code = type(found) is property or any(map(inspect.isfunction, getters))
    return isinstance(found, Wrapper) or not runs_code


def _own_attributes(function: object) -> list[str]:
    private = _WRAPPERS_OWN if isinstance(function, Wrapper) else ()
    return [name for name in vars(function) if not name.startswith("__") and name not in private]


def _weak(instance: object) -> Callable[[], object]:
    return weakref.ref(instance) if type(instance).__weakrefoffset__ else lambda: instance


def _is_fixed(value: object) -> bool:
    """An instance of a subclass of a number may have attributes of its own, and a ufunc from
    elsewhere may be any Python function."""
    if isinstance(value, np.ufunc):
        return getattr(np, value.__name__, None) is value
    is_own_type = type(value).__module__.partition(".")[0] in ("builtins", "numpy")
    return is_own_type and isinstance(value, _FIXED_VALUES)


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # not yet assigned
        return _MISSING


def _is_pure(function: object) -> bool:
    module, name = getattr(function, "__module__", ""), getattr(function, "__name__", "")
    reads_files = name.startswith(("load", "fromfile", "genfrom", "memmap"))
    # An instance of np.poly1d, or a function under functools.wraps, only claims such a module.
    is_its_own = module in _PURE_MODULES and vars(sys.modules[module]).get(name) is function
    return id(function) in map(id, _PURE_BUILTINS) or (is_its_own and not reads_files)
