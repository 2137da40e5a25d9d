"""The blocks of a ring plan, and which of them each one reads."""

import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import numpy.typing as npt

Needs = Sequence[Iterable[int]] | Mapping[int, Iterable[int]] | npt.NDArray[np.integer[Any]]
Lists = list[list[int]]
Numbers = npt.NDArray[np.int64]

MOST_BLOCKS = 2**22
_MOST_NAMED = 12  # blocks of a cycle


def checked_needs(needs: Needs) -> Lists:
    """As plain lists, in the order given."""
    if not isinstance(needs, Sized) or isinstance(needs, (str, bytes, set, frozenset)):
        raise TypeError(f"needs must be a list of lists of blocks, not {type(needs).__name__}")
    if len(needs) > MOST_BLOCKS:
        raise ValueError(f"needs has {len(needs)} blocks, and the most is 2^22")
    return [_checked_row(needs, block) for block in range(len(needs))]


def _checked_row(needs: Any, block: int) -> list[int]:
    if isinstance(needs, Mapping) and block not in needs:  # a defaultdict would make it up
        raise ValueError(f"needs lacks block {block}: list each from 0, even if it reads nothing")
    try:
        given = list(needs[block])
        if any(isinstance(need, bool) for need in given):
            raise TypeError
        row = list(map(operator.index, given))
    except TypeError:
        raise TypeError(f"needs[{block}] must be a list of blocks' numbers") from None
    for need in row:
        if not 0 <= need < len(needs):
            raise ValueError(
                f"block {block} reads {need}, and the blocks are 0 to {len(needs) - 1}"
            )
    return row


def edges_of(needs: Lists) -> tuple[Numbers, Numbers]:
    """The reader and the block of each read."""
    readers = np.repeat(np.arange(len(needs)), np.fromiter(map(len, needs), np.int64, len(needs)))
    return readers, np.fromiter(itertools.chain.from_iterable(needs), np.int64, len(readers))


def readers_of(needs: Lists) -> Lists:
    readers: Lists = [[] for _ in needs]
    for block, row in enumerate(needs):
        for need in row:
            readers[need].append(block)
    return readers


def depth_first(needs: Lists, roots: Iterable[int]) -> list[int]:
    """Each of `roots`, after all that it reads. Raises ValueError at a cycle."""
    order: list[int] = []
    is_seen, is_done = bytearray(len(needs)), bytearray(len(needs))
    path, rests = [-1], [iter(roots)]
    while path:
        for block in rests[-1]:
            if not is_seen[block]:
                is_seen[block] = True
                path.append(block)
                rests.append(iter(needs[block]))
                break
            if not is_done[block]:
                raise _cycle(path[path.index(block) :])
        else:
            rests.pop()
            if (block := path.pop()) >= 0:
                is_done[block] = True
                order.append(block)
    return order


def _cycle(blocks: list[int]) -> ValueError:
    named = [
        *map(str, blocks[:_MOST_NAMED]),
        *["..."] * (len(blocks) > _MOST_NAMED),
        str(blocks[0]),
    ]
    return ValueError(
        f"needs has a cycle, in which each block reads the next: {' -> '.join(named)}"
    )
