"""An arena's or a heap's faults, as the host reads them. It mirrors ``private/blocks/state.h``."""

import struct

STATUS = struct.Struct("=I4x15Q4xIQ112x")  # faults, their culprits, and a list's witness
LASTING = 0b1101000  # the faults after which blocks may overlap

_MISUSES = (  # by fault number
    "a kernel used {culprit:#x} as a reference, and it is not one of this {kind}'s: a coop_ref"
    " needs all its 64 bits",
    "coop_free was given {culprit:#x}, which is not a live block: it was freed twice, or it is not"
    " what coop_malloc gave. That call did nothing",
    "a kernel wrote outside the block {culprit:#x}. While it is live, leaks() shows its size"
    " and who took it",
    "a kernel has overwritten the heap's bookkeeping: look for the write with debug=True",
    "align must be a power of two, not {signed}",
    "one launch called both coop_arena_alloc and coop_arena_alloc_uniform, so its blocks overlap:"
    " use two arenas, or two launches",
    "the blocks of coop_arena_alloc_uniform may overlap: each work-item must call coop_arena_begin"
    " once, pass that cursor on by address, and ask for the same sizes as all others",
)


def describe(faults: int, culprits: list[int], kind: str) -> list[str]:
    return [
        text.format(
            culprit=culprits[fault], signed=(culprits[fault] + 2**63) % 2**64 - 2**63, kind=kind
        )
        + (f". reset() makes the {kind} usable again" if LASTING >> fault & 1 else "")
        for fault, text in enumerate(_MISUSES)
        if faults >> fault & 1
    ]
