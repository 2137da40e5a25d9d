"""Notices ``~`` on a mask of integers, such as PyOpenCL's comparisons give: ~1 is -2, and true."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from clcoop.expr.tracer.graph import BOOL, Step

_CURE = "write m == 0 to negate a mask, or x ^ -1 to invert the bits of a number"


def inverted_masks(steps: Sequence[Step]) -> set[int]:
    """The steps that are -1 or -2, if their int8 arrays hold 0 and 1."""
    masks: set[int] = set()
    inverted: set[int] = set()
    for number, step in enumerate(steps):
        flips = [operand in inverted for operand in step.operands]
        are_masks = all(each in masks or each in inverted for each in step.operands)
        is_bit = step.op == "literal" and step.dtype.kind in "iu" and step.detail in _bits(step)
        if is_bit or step.dtype == BOOL or (step.op == "load" and step.dtype == np.int8):
            masks.add(number)
            continue
        rule = _IS_INVERTED.get(step.op) if are_masks and step.dtype.kind in "iu" else None
        if rule and (flip := rule(flips)) is not None:
            (inverted if flip else masks).add(number)
    return inverted


# From which operands are. None if it is then no mask at all.
_IS_INVERTED: dict[str, Callable[[list[bool]], bool | None]] = {
    "invert": lambda flips: not flips[0],
    "bitwise_xor": lambda flips: flips[0] != flips[1],
    **dict.fromkeys(("bitwise_and", "maximum"), all),
    **dict.fromkeys(("bitwise_or", "cast", "shift", "multiply", "minimum"), any),
    **dict.fromkeys(("add", "subtract"), lambda flips: None if any(flips) else False),
}


def _bits(step: Step) -> list[bytes]:
    return [np.array(bit, step.dtype).tobytes() for bit in (0, 1)]


def inverted_truth() -> TypeError:
    return TypeError(f"~ leaves a mask of integers, such as PyOpenCL's, true everywhere: {_CURE}")


def check_masks(steps: Sequence[Step]) -> None:
    """Refuses one that is taken for a truth value. One that is widened, as for a sum or a product
    with other numbers, may be meant."""
    inverted = inverted_masks(steps)
    users = {n: step for n, step in enumerate(steps) if inverted.intersection(step.operands[:1])}
    for step in users.values():
        if (
            step.op == "not_equal"
            and steps[step.operands[1]].detail == _bits(steps[step.operands[0]])[0]
        ):
            raise inverted_truth()
    casts = {number for number, step in users.items() if step.op == "cast"}
    if casts - {each for step in steps if step.op == "bitwise_and" for each in step.operands}:
        message = f"~ makes -1 and -2 of a mask of integers, such as PyOpenCL's: {_CURE}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
