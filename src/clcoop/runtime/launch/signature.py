"""A kernel's parameters as its author wrote them: one for each structure, however it expands."""

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime.device.workarounds import PLACEHOLDER
from clcoop.runtime.launch.kinds import KINDS, StructureKind, Turn

_STRUCTURE_PART = re.compile(r"coop__([A-Z]+)__[A-Z]+__(\w+)")
_GRID_ERRORS = "coop__GRID__ERRORS"  # the one part without its structure's name


class Passing(enum.Enum):
    VALUE = enum.auto()
    POINTER = enum.auto()
    LOCAL = enum.auto()
    OPAQUE = enum.auto()  # images and samplers
    STRUCTURE = enum.auto()


@dataclass
class Parameter:
    kernel: str
    name: str
    passing: Passing
    c_type: str  # of the value, of what is pointed to, or of a structure's items
    writable: bool
    index: int  # its first place among the kernel's real parameters
    count: int = 1  # of those that it stands for
    structure: StructureKind | None = None
    typed: tuple["Parameter", ...] = ()  # a structure's real ones that point to its items

    @property
    def label(self) -> str:
        return f"argument '{self.name}' of kernel '{self.kernel}'"

    @property
    def is_grid(self) -> bool:
        return self.turn is Turn.GRID

    @property
    def turn(self) -> Turn:
        turn = self.structure.turn if self.structure else Turn.LAST
        return turn if self.writable or turn is Turn.GRID else Turn.LAST

    @property
    def declaration(self) -> str:
        if self.structure:
            return self.structure.declaration(
                (each._written_type for each in self.typed), self.name
            )
        c_type = self._written_type
        space = {Passing.POINTER: "global", Passing.LOCAL: "local"}.get(self.passing)
        return f"{space} {c_type} *{self.name}" if space else f"{self.c_type} {self.name}"

    @property
    def _written_type(self) -> str:
        return self.c_type if self.writable else f"const {self.c_type}"

    def refuse(self, given: str, advice: str) -> TypeError:
        return TypeError(f"{self.label} is `{self.declaration}`, but got {given}: {advice}")


def merge_structures(real: Sequence[Parameter]) -> list[Parameter]:
    parameters: list[Parameter] = []
    for place, parameter in enumerate(map(replace, real)):
        if parameter.name == PLACEHOLDER:
            continue
        part = _STRUCTURE_PART.fullmatch(parameter.name)
        if parameter.name == _GRID_ERRORS or (part and _continues(parameters, *part.groups())):
            parameters[-1].count += 1
            continue
        if part and part[1] in KINDS:
            parameter.passing = Passing.STRUCTURE
            parameter.structure, parameter.name = KINDS[part[1]], part[2]
            parameter.typed = tuple(real[place : place + len(KINDS[part[1]].types)])
            parameter.writable |= any(each.writable for each in parameter.typed)
        parameters.append(parameter)
    return parameters


def _continues(earlier: list[Parameter], macro: str, name: str) -> bool:
    kind = earlier[-1].structure if earlier and earlier[-1].name == name else None
    return kind is not None and macro in (kind.macro, kind.shares)


def read_parameter(kernel: cl.Kernel, index: int) -> Parameter:
    info = cl.kernel_arg_info
    try:
        name = str(kernel.get_arg_info(index, info.NAME))
        c_type = str(kernel.get_arg_info(index, info.TYPE_NAME)).strip()
        space = kernel.get_arg_info(index, info.ADDRESS_QUALIFIER)
        qualifiers = cast(int, kernel.get_arg_info(index, info.TYPE_QUALIFIER))
    except cl.Error as error:
        raise DeviceError(f"the driver does not describe kernel arguments: {error}") from error

    spaces = cl.kernel_arg_address_qualifier
    if space == spaces.LOCAL:
        passing = Passing.LOCAL
    elif c_type.endswith("*"):
        passing = Passing.POINTER
    elif space != spaces.PRIVATE or re.fullmatch(r"sampler_t|image\w+_t", c_type):
        passing = Passing.OPAQUE
    else:
        passing = Passing.VALUE
    read_only = space == spaces.CONSTANT or qualifiers & cl.kernel_arg_type_qualifier.CONST
    return Parameter(kernel.function_name, name, passing, _item_type(c_type), not read_only, index)


def _item_type(reported: str) -> str:
    """A pointer to arrays is reported in full, as ``const __global unsigned int[2]*``."""
    bare = re.sub(r"\b(__)?(const|volatile|global|constant|local)\b|\[\d*\]|\*$", "", reported)
    bare = re.sub(r"\bunsigned (?=(char|short|int|long)\b)", "u", bare)
    return re.sub(r"\bsigned ", "", bare).strip()
