"""An arena's or a heap's faults, as the host reads them. It mirrors ``private/blocks.h``."""

import struct

STATUS = struct.Struct("=I4x15Q")
LASTING = 0b1101000  # the faults after which blocks may overlap

_MISUSES = (  # by fault number
    "a kernel used {culprit:#x} as a reference, and it is not one of this {kind}'s",
    "coop_free was given {culprit:#x}, which is not a live block: it was freed twice, or it is not"
    " what coop_malloc gave. That call did nothing",
    "a kernel wrote outside the block {culprit:#x}",
    "a kernel has overwritten the heap's bookkeeping: look for the write with debug=True",
    "align must be a power of two, not {culprit}",
    "one launch called both coop_arena_alloc and coop_arena_alloc_uniform, so its blocks overlap:"
    " use two arenas, or two launches",
    "the blocks of coop_arena_alloc_uniform may overlap: each work-item must call coop_arena_begin"
    " once, pass that cursor on by address, and ask for the same sizes as all others",
)


def describe(faults: int, culprits: list[int], kind: str) -> list[str]:
    return [
        text.format(culprit=culprits[fault], kind=kind)
        + (f". reset() makes the {kind} usable again" if LASTING >> fault & 1 else "")
        for fault, text in enumerate(_MISUSES)
        if faults >> fault & 1
    ]
