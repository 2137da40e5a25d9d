"""The keys of one call, as its kernels take them. See job.cl."""

from pathlib import Path
from typing import NamedTuple

from clcoop.algorithms.keyed.edges import edge_settings
from clcoop.dispatch.operands import Operand, Value
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import Settings
from clcoop.dispatch.tiling import build_plain, tiling_for
from clcoop.runtime.dtypes import unsigned
from clcoop.runtime.launch.prepared import Slot
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import FUSE_POLICIES

MOST_BINS = 2**31  # so that a negative key of 32 bits is none of them
_SPANS_PER_UNIT = 8


class KeyList(NamedTuple):
    keys: Operand
    length: Slot | None  # their coop__length, if that is on the device
    most: int
    bins: int
    errors: Slot | None  # without these, keys that have no bin are left out
    edges: tuple[Value, Operand] | None = None  # an edge_guide, and the edges

    @property
    def arguments(self) -> tuple[object, ...]:
        """The KEY_PARAMETERS."""
        edges = (self.edges[0], self.edges[1].memory) if self.edges else (bytes(4), None)
        return self.keys, self.length, self.most, self.bins, *edges, self.errors

    @property
    def settings(self) -> Settings:
        return {
            "HAS_EDGES": bool(self.edges),
            **(edge_settings(self.keys.dtype) if self.edges else {}),
        }

    def new_keys(self, plan: Plan) -> "KeyList":
        """With scratch for as many keys of 32 bits."""
        return self._replace(keys=plan.scratch_array((self.most,), unsigned(4)), edges=None)


def as_words(plan: Plan, given: KeyList) -> KeyList:
    """With keys of 32 bits that are their bins, as a sort takes them most quickly."""
    if given.keys.dtype.itemsize == 4 and not given.edges:
        return given
    words = given.new_keys(plan)
    _list_bins(plan, given, words.keys.memory)
    return words._replace(errors=None)


def find_bad_key(plan: Plan, keys: KeyList) -> None:
    """To follow the launches that found out whether there is one."""
    if keys.errors:
        _list_bins(plan, keys, None)


def _list_bins(plan: Plan, keys: KeyList, bins: Slot | None) -> None:
    target = plan.target
    tiling = tiling_for(target, look_up(FUSE_POLICIES, target.device), 4, 4)
    spans = _SPANS_PER_UNIT * target.device.max_compute_units
    entry, settings = (
        Path(__file__).with_name("list_bins.cl"),
        {**keys.settings, "MOST_SPANS": spans},
    )
    kernel = build_plain(target, entry, tiling, {"keys": keys.keys.side}, settings)["list_bins"]
    groups = min(keys.most // tiling.tile_items + 1, spans)
    plan.launch(kernel, groups, tiling.group_size, *keys.arguments, bins)
