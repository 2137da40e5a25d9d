"""A kernel's parameters as its author wrote them: one for each structure, however it expands."""

import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import cast

import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime.device.workarounds import PLACEHOLDER

_STRUCTURE_PART = re.compile(r"coop__([A-Z]+)__[A-Z]+__(\w+)")
_GRID_WITNESS = "coop__GRID__WITNESS"  # the one part without its structure's name
_SHARED_PARTS = {"WORKLIST": "GRID", "ARENA": "BLOCKS", "HEAP": "BLOCKS"}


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
    structure: str = ""  # its kind, such as "LIST"

    @property
    def label(self) -> str:
        return f"argument '{self.name}' of kernel '{self.kernel}'"

    @property
    def is_grid(self) -> bool:
        return self.structure in ("GRID", "WORKLIST")

    @property
    def turn(self) -> int:
        """When its argument is bound. The first that can inherit a failure keeps the errors."""
        is_written_list = self.structure == "LIST" and self.writable
        may_inherit = self.structure in ("RAGGED", "ARENA", "HEAP")
        return [is_written_list, may_inherit, self.is_grid, True].index(True)

    @property
    def declaration(self) -> str:
        if self.structure in ("GRID", "ARENA", "HEAP"):
            return f"COOP_{self.structure}({self.name})"
        c_type = self.c_type if self.writable else f"const {self.c_type}"
        if self.passing is Passing.STRUCTURE:
            return f"COOP_{self.structure}({c_type}, {self.name})"
        space = {Passing.POINTER: "global", Passing.LOCAL: "local"}.get(self.passing)
        return f"{space} {c_type} *{self.name}" if space else f"{self.c_type} {self.name}"

    def refuse(self, given: str, advice: str) -> TypeError:
        return TypeError(f"{self.label} is `{self.declaration}`, but got {given}: {advice}")


def merge_structures(real: Iterable[Parameter]) -> list[Parameter]:
    parameters: list[Parameter] = []
    for parameter in map(replace, real):
        if parameter.name == PLACEHOLDER:
            continue
        if part := _STRUCTURE_PART.fullmatch(parameter.name):
            parameter.passing = Passing.STRUCTURE
            parameter.structure, parameter.name = part.groups()
        if parameters and _is_part_of(parameter, parameters[-1]):
            parameters[-1].count += 1
        else:
            parameters.append(parameter)
    return parameters


def _is_part_of(parameter: Parameter, previous: Parameter) -> bool:
    if parameter.name == _GRID_WITNESS:
        return True
    kinds = (previous.structure, _SHARED_PARTS.get(previous.structure))
    return (
        bool(previous.structure)
        and parameter.structure in kinds
        and parameter.name == previous.name
    )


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
    c_type = re.sub(r"\s*(\[\d*\])*\s*\*$", "", c_type)  # float[4]* points to floats
    return Parameter(kernel.function_name, name, passing, c_type, not read_only, index)
