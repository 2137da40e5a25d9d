"""Several steps as one pipeline, through which a tile's planes stream.

Each input, and each stage at each step, is a node. At every turn each node makes one plane, a fixed
number ahead of the finished ones, and its readers find that plane by its age in turns. Tiles
overlap by as much as the steps reach, so they need nothing from one another. This is the 3.5D
blocking of Nguyen et al., as in AN5D.
"""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from clcoop.stencils.planning.scheme import NO_MARGINS, Margins, Scheme, widened


class Use(NamedTuple):
    """A read of a node's plane."""

    reader: int
    age: int
    row: int
    column: int


@dataclass
class Node:
    array: int  # whose values it holds
    stage: int = -1  # which computes it, unless it is loaded
    step: int = -1
    sources: dict[int, int] = field(default_factory=dict)  # the node for each array that it reads
    ends_step: bool = False  # it is its field's last at this step
    margins: Margins = NO_MARGINS  # what it must hold around the tile
    uses: list[Use] = field(default_factory=list)

    @property
    def lead(self) -> int:
        return self.margins[0][1]

    @functools.cached_property
    def oldest(self) -> int:
        return max((use.age for use in self.uses), default=0)


class Schedule(NamedTuple):
    depth: int
    nodes: list[Node]  # in the order of a turn
    halo: Margins
    warm_up: int  # the turns before the first plane is finished


@functools.lru_cache(maxsize=256)
def schedule_of(scheme: Scheme, depth: int) -> Schedule:
    footprints = scheme.footprints
    nodes = _nodes(scheme, depth, [{read.array for read in reads} for reads in footprints])
    halo = NO_MARGINS
    for node in reversed(nodes):  # each as late as it can be, which keeps the fewest planes
        halo = widened(halo, node.margins, (0, 0, 0))
        for array, offset in footprints[node.stage] if node.sources else ():
            source = nodes[node.sources[array]]
            source.margins = widened(source.margins, node.margins, offset)
    for number, node in enumerate(nodes):
        for array, (plane, row, column) in footprints[node.stage] if node.sources else ():
            source = nodes[node.sources[array]]
            source.uses.append(Use(number, source.lead - node.lead - plane, row, column))
    return Schedule(depth, nodes, halo, max(sum(node.margins[0]) for node in nodes))


def _nodes(scheme: Scheme, depth: int, arrays_read: list[set[int]]) -> list[Node]:
    nodes = [Node(array) for array in sorted(set().union(*arrays_read)) if array < scheme.inputs]
    latest = {node.array: number for number, node in enumerate(nodes)}
    for step in range(depth):
        for number, stage in enumerate(scheme.streamed_stages):
            sources = {array: latest[array] for array in sorted(arrays_read[number])}
            latest[scheme.inputs + stage.field] = len(nodes)
            nodes.append(Node(stage.field, number, step, sources))
        for each in range(scheme.fields):
            latest[each] = latest[scheme.inputs + each]
            nodes[latest[each]].ends_step = True
    return nodes
