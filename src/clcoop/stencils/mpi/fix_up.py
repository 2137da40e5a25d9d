"""The boundary fix-up: puts right the cuts of one rank's part, pass by pass.

A pass first runs on the part alone, as if its cuts were fixed sides. That spoils a halo's width at
each: the steps of the pass times the reach of one. Meanwhile the neighbours' cells arrive. Each
axis that is cut has a small second grid, the strips, which is three halos wide for each cut:

    the lower neighbour's | own, to mend | own || own | own, to mend | the upper neighbour's

The same pass on the strips leaves the middle third of each right, and that is copied back. The
strips of an axis also reach into the halos of all earlier axes. So they mend the edges and corners
that those axes' strips, which come first, have left spoilt.
"""

from collections.abc import Iterable, Sequence

import pyopencl as cl

from clcoop.stencils.job import Fields
from clcoop.stencils.mpi.boxes import Block, Box, Copies, Place, Window, replaced, shape_of
from clcoop.stencils.mpi.halo_exchange import Swap
from clcoop.stencils.mpi.part import CUT, Part
from clcoop.stencils.mpi.partition_points import LocalPoints
from clcoop.stencils.planning.tiling import Trim
from clcoop.stencils.stepper import Stepper, new_array


def _new_block(part: Part, box: Box, models: Fields) -> Block:
    return Block([new_array(part.request, shape_of(box), each.dtype) for each in models])


def _places(block: Block, windows: Iterable[Window]) -> list[Place]:
    return [Place(block, window) for window in windows]


class Strips:
    """Those of one axis."""

    def __init__(self, part: Part, axis: int, old: Place, new: Place) -> None:
        request, halo = part.request, max(part.halos[axis])
        reach = tuple(
            range(-low, len(cells) + high) if other < axis else cells
            for other, (cells, (low, high)) in enumerate(zip(part.box, part.halos, strict=True))
        )
        self.windows: list[Window] = []  # one for each cut
        mended, inner = list[Window](), list[Window]()  # the two thirds that are the part's own
        for move in [move for move, cut in zip((-1, 1), part.halos[axis], strict=True) if cut]:
            box, origin = Window.at_start(replaced(reach, axis, part.beside(axis, move, -1, 2)))
            first = 3 * halo * len(self.windows)
            origin = tuple(each + first * (other == axis) for other, each in enumerate(origin))
            self.windows.append(Window(box, origin))
            for third, start in ((mended, 0), (inner, 1)):
                cells = part.beside(axis, move, start, start + 1)
                third.append(Window(replaced(part.box, axis, cells), origin))

        whole, job = replaced(reach, axis, range(3 * halo * len(self.windows))), request.job
        self.fields, self._spare = (_new_block(part, whole, job.fields) for _ in range(2))
        self.coefficients = _new_block(part, whole, job.coefficients)
        self.load_mended = Copies(_places(self.fields, mended), [old])
        self._load_inner = Copies(_places(self.fields, inner), [old])
        self._store = Copies([new], _places(self.fields, mended))

        job = job._replace(
            fields=self.fields.arrays, coefficients=self.coefficients.arrays, outs=[]
        )
        self.points = LocalPoints(request.points, part.partition, self.windows, mended)
        sides = [(CUT, CUT) if other == axis else each for other, each in enumerate(part.sides)]
        trim = Trim(len(reach[0]), *part.halos[0]) if axis else Trim(3 * halo, halo, halo)
        self.job = part.recast(job, sides, self.points, trim)
        self.stepper, self._request = Stepper(request, self.job), request

    def mend(self, done: int, count: int) -> None:
        queue, fields, spare = self._request.workspace.queue, self.fields, self._spare
        self._load_inner.enqueue(queue)  # only now, so that a CPU finds them in its cache
        self.stepper.launch(done, count, fields.arrays, spare.arrays)
        fields.arrays, spare.arrays = spare.arrays, fields.arrays
        self._store.enqueue(queue)
        if done + count == self._request.steps:
            self.stepper.hand_over_records(done + count)


class _Halos:
    """What passes to and from each neighbour, of the fields or of the coefficients.

    A face across the first axis lies densely in that axis's strips, and travels from and to there.
    Any other halo is packed into arrays of its own."""

    def __init__(self, part: Part, own: Place, strips: Sequence[Place]) -> None:
        self._request = part.request
        self._exchange = part.partition._exchange_for(part.request.workspace.queue)
        self._swaps, packed, received = [], [], []
        for direction in part.directions():
            boxes = part.sent(direction), part.received(direction)
            if any(direction[1:]):
                models = own.block.arrays
                pair = [Place(_new_block(part, box, models), Window.at_start(box)) for box in boxes]
                packed.append(pair[0])
            else:
                cut = direction[0] > 0 and part.halos[0][0] > 0
                pair = [strips[cut].within(box) for box in boxes]
            received.append(pair[1])
            self._swaps.append((part.neighbour(direction), direction, pair))
        self._pack, self._unpack = Copies(packed, [own]), Copies(strips, received)

    def begin(self, wait_for: list[cl.Event] | None) -> None:
        self._pack.enqueue(self._request.workspace.queue, wait_for)
        self._exchange.begin(
            [
                Swap(neighbour, direction, *views)
                for neighbour, direction, (sent, received) in self._swaps
                for views in zip(sent.views(), received.views(), strict=True)
            ]
        )

    def end(self, meanwhile: cl.Event | None = None) -> None:
        self._exchange.end(meanwhile)
        self._unpack.enqueue(self._request.workspace.queue)


class FixUp:
    def __init__(self, part: Part) -> None:
        self._part, self._queue = part, part.request.workspace.queue
        self._old, self._new = Block(part.request.job.fields), Block([])
        old, new = (Place(each, Window.at_start(part.box)) for each in (self._old, self._new))
        self.strips = [Strips(part, axis, old, new) for axis, n in enumerate(part.halos) if any(n)]
        held = [Place(each.fields, window) for each in self.strips for window in each.windows]
        self._halos, self._is_first = _Halos(part, old, held), True

    def swap_coefficients(self) -> None:
        part, request = self._part, self._part.request
        if request.job.coefficients:
            own = Place(Block(request.job.coefficients), Window.at_start(part.box))
            held = [Place(each.coefficients, w) for each in self.strips for w in each.windows]
            Copies(held, [own]).enqueue(self._queue, request.wait_for)
            halos = _Halos(part, own, held)
            halos.begin(request.wait_for)
            halos.end()

    def before_pass(self, old: Fields) -> None:
        self._old.arrays = old
        wait_for = self._part.request.wait_for if self._is_first else None
        # No later strips have changed what the last ones mended, so those still have it.
        for strips in self.strips if self._is_first else self.strips[:-1]:
            strips.load_mended.enqueue(self._queue, wait_for)
        self._halos.begin(wait_for)
        self._is_first = False

    def after_pass(self, done: int, count: int, new: Fields) -> cl.Event:
        self._new.arrays = new
        self._halos.end(meanwhile=new[0].events[-1])
        for strips in self.strips:
            strips.mend(done, count)
        return new[-1].events[-1]
