"""The values that `clcoop tune` may give each policy's fields, in the order of their search.

Tuning files hold these values, so none may ever be taken away.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from clcoop.tuning import policies

Settings = Mapping[str, Any]  # a value for each knob of one family
Knobs = Mapping[str, Sequence[Any]]

_GROUP_SIZES = (64, 128, 256, 512)
_HELD = {"most_items": (8, 16, 32), "held_bytes": (16, 32, 64, 128)}
_TILES = {"group_size": _GROUP_SIZES, **_HELD}
_LOOK_BACK = {**_TILES, "prefetch_bytes": (0, 2**20, 3 * 2**20, 8 * 2**20)}
_SPANS = {**_TILES, "spans": (0, 1024, 4096)}
_SERIAL = {"serial_bytes": (2**13, 2**15, 2**16, 2**17, 2**18, 2**20)}
# Sums of floats lose digits in a long run: over a scan's many small tiles, or in a fused large one.
_SERIAL_SUMS = {"serial_bytes": (2**16, 2**17, 2**18, 2**20)}
_SERIAL_FUSED_SUMS = {"serial_bytes": (2**14, 2**15, 2**16)}

# For each family, the knobs of the CPU shape and of the GPU shape.
_KNOBS: dict[str, tuple[Knobs, Knobs]] = {
    "list": (
        {"finish_groups_per_unit": (1, 4, 16)},
        {"finish_group": (64, 128, 256), "finish_groups_per_unit": (4, 16, 32, 64, 128)},
    ),
    "select": (_SERIAL, _LOOK_BACK),
    "scan": (_SERIAL_SUMS, _LOOK_BACK),
    "reduce": (_SERIAL_SUMS, _SPANS),
    "fuse": (_SERIAL, {"group_size": _GROUP_SIZES, "held_bytes": _HELD["held_bytes"]}),
    "fused-total": (_SERIAL_FUSED_SUMS, _SPANS),
    "sort": (
        {"digit_bits": (8, 9, 10, 11)},
        {
            "group_size": _GROUP_SIZES,
            "most_items": (8, 16, 24, 32, 40, 56),
            "pair_items": (8, 16, 24, 32, 40, 56),
            "short_group_size": _GROUP_SIZES,
            "short_items": (8, 12, 16),
            "prefetch_bytes": (0, 2**20, 2**21, 2**22),
        },
    ),
    "axis": (_SERIAL_SUMS, {**_TILES, "spans_per_unit": (8, 16, 32, 64, 128)}),
    "segments": (_SERIAL_SUMS, {**_TILES, "spans": (0, 1024, 4096, 8192, 16384)}),
    "bins": (
        {"turns": (1, 2, 4, 8)},
        {
            "group_size": (*_GROUP_SIZES, 1024),
            "local_bytes": tuple(kib * 2**10 for kib in (9, 21, 32, 48, 64, 98, 130, 194)),
            "groups_per_unit": (1, 2, 4, 8, 16),
            "held_bytes": (16, 32, 64, 128),
        },
    ),
    "heap": (
        {"finish_groups_per_unit": (1, 4, 16)},
        {"finish_group": (64, 128, 256), "finish_groups_per_unit": (2, 8, 16, 32)},
    ),
    "ragged": (
        {"span": (256, 1024, 4096)},
        {"group_size": (64, 128, 256), "team": (4, 8, 16, 32), "depth": (2, 4, 6)},
    ),
    "stencil": (
        {
            "ring_bytes": (2**17, 2**18, 2**19, 2**20, 2**21),
            "operations_per_byte": (1.25, 2.5, 5, 10),
        },
        {
            "depths": ((8, 4, 2), (16, 8, 3), (24, 11, 4)),
            "registers": (64, 96, 128, 255),
            "registers_per_unit": (2**15, 2**16),
            "patch_cells": ((4, 4, 4), (8, 4, 8), (8, 4, 16)),
            "group_sizes": (
                ((64,), (64,), (64,)),
                ((128,), (64,), (256,)),
                ((256,), (64, 128), (256, 384, 512)),
            ),
            "operations_per_byte": (4, 9, 18),
            "unrolled_turns": (1, 3),
        },
    ),
}
FAMILIES = {name: policies.ALL_FAMILIES[name] for name in _KNOBS}


def knobs_of(family: str, is_cpu: bool) -> Knobs:
    return _KNOBS[family][not is_cpu]
