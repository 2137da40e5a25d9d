"""Replays a ring plan, slot by slot. It shares no reasoning with the planner."""

from collections.abc import Sequence

from clcoop.rings.graph import Lists


def replay(needs: Lists, order: Sequence[int], counts: Sequence[int], slots: int) -> None:
    """Raises ValueError at the first read that might not find its block."""
    if sorted(order) != list(range(len(needs))):
        raise ValueError(f"order must hold each of the {len(needs)} blocks once")
    if sum(counts) != len(order) or min(counts, default=1) < 1:
        raise ValueError(f"counts must be positive, and add up to the {len(order)} blocks")
    held: dict[int, int] = {}  # the block in each slot
    made: dict[int, tuple[int, int]] = {}  # each block's slot and step
    for step, count in enumerate(counts):
        if count > slots:
            raise ValueError(f"step {step} has {count} blocks, and there are {slots} slots")
        # The work-items of a step run in any order, so all of its writes may come before any read.
        blocks = order[len(made) : len(made) + count]
        for block in blocks:
            slot = len(made) % slots
            held[slot], made[block] = block, (slot, step)
        for block in blocks:
            for need in needs[block]:
                slot, made_in = made.get(need, (0, step))
                if made_in == step:
                    raise ValueError(
                        f"in step {step}, block {block} reads {need}, which is not yet made"
                    )
                if held[slot] != need:
                    raise ValueError(
                        f"in step {step}, block {block} reads {need}, whose slot {slot} has gone to"
                        f" block {held[slot]}"
                    )
