"""Notices ``~`` on a mask of integers, such as PyOpenCL's comparisons give: ~1 is -2, and true."""

import warnings
from collections.abc import Sequence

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
        if step.dtype == BOOL or (step.op == "load" and step.dtype == np.int8):
            masks.add(number)
        elif are_masks and step.dtype.kind in "iu" and step.op in _IS_INVERTED:
            (inverted if _IS_INVERTED[step.op](flips) else masks).add(number)
    return inverted


_IS_INVERTED = {
    "invert": lambda flips: not flips[0],
    "bitwise_xor": lambda flips: flips[0] != flips[1],
    "bitwise_and": all,
    **dict.fromkeys(("bitwise_or", "cast", "shift"), any),
}


def inverted_truth() -> TypeError:
    return TypeError(f"~ leaves a mask of integers, such as PyOpenCL's, true everywhere: {_CURE}")


def check_masks(steps: Sequence[Step]) -> None:
    """Refuses one that is taken for a truth value. One that is widened, as for a sum or a product
    with other numbers, may be meant."""
    inverted = inverted_masks(steps)
    users = [step for step in steps if inverted.intersection(step.operands[:1])]
    for step in users:
        if step.op == "not_equal" and steps[step.operands[1]].detail == bytes(
            steps[step.operands[0]].dtype.itemsize
        ):
            raise inverted_truth()
    if any(step.op == "cast" for step in users):
        message = f"~ makes -1 and -2 of a mask of integers, such as PyOpenCL's: {_CURE}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
