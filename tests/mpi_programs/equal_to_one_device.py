"""Under mpiexec: each case, split among the ranks, gives the bits that one device gives."""

import os
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
from mpi4py import MPI

sys.path.insert(0, str(Path(__file__).parent.parent))
import emulation
from helpers import upload
from stencil_oracle import corners, fill_for, heat, lopsided, noise, stepped, yee

import clcoop

if emulated := os.environ.get("CLCOOP_TEST_EMULATE"):
    emulation.emulate(emulated)
RANKS = MPI.COMM_WORLD.size


def uneven(length, shortest):
    """The first rank has the least that it may."""
    others = np.array_split(range(length - shortest), RANKS - 1) if RANKS > 1 else None
    return None if others is None else [shortest, *map(len, others)]


def compare(function, fields, others=(), *, boundary, probes=(), **options):
    """Coefficients are split along the axes that they have."""
    stencil = clcoop.stencil(function, boundary=boundary, fill=fill_for(boundary))
    cuts = {name: options.pop(name, None) for name in ("dims", "lengths", "queue")}
    parts = clcoop.Partition(fields[0].shape, **cuts)
    slices = parts.slice if cuts["dims"] else (parts.slice, *[slice(None)] * (fields[0].ndim - 1))

    def own(arg):
        pairs = zip(np.shape(arg)[::-1], slices[::-1], strict=False)
        key = [each if length > 1 else slice(None) for length, each in pairs]
        return arg[tuple(key[::-1])] if key else arg

    expected = stencil(*fields, *others, probes=probes, queue=parts.queue, **options)
    records = [probe.get() for probe in probes]
    given = [upload(parts.queue, field[parts.slice].copy()) for field in fields]
    results = stencil(*given, *map(own, others), probes=probes, partition=parts, **options)
    if len(fields) == 1:
        results, expected = [results], [expected]
    for result, wanted, part, field in zip(results, expected, given, fields, strict=True):
        np.testing.assert_array_equal(result.get(), wanted.get()[parts.slice], strict=True)
        np.testing.assert_array_equal(part.get(), field[parts.slice])
    for probe, record in zip(probes, records, strict=True):
        np.testing.assert_array_equal(probe.get(), record, strict=True)


def boundaries():
    for boundary in ("periodic", (("reflect", "constant"), "fixed"), "fixed"):
        field = noise((101, 70))
        compare(corners(2), [field], boundary=boundary, steps=11, depth=4, lengths=uneven(101, 9))
        compare(corners(2), [field], boundary=boundary, steps=30)


def one_axis():
    function = lopsided([(-3,), (0,), (1,)])
    for boundary in ("periodic", "symmetric"):
        compare(function, [noise(1001)], boundary=boundary, steps=7, lengths=uneven(1001, 7))


def several_fields():
    fields = [noise((31, 10, 13), seed=seed) for seed in range(6)]
    sides = ("periodic", "fixed", "fixed")
    compare(yee, fields, [0.3], boundary=sides, steps=5, lengths=uneven(31, 5))


def coefficients():
    def conduct(u, k, rows, columns):
        flow = (u[1, 0] - u) * k[1, 0] * rows[-1, 0] * columns[0, 1]
        return u + 0.2 * (flow - flow[-1, 0])

    others = [noise((61, 24), seed=1), np.arange(61, dtype=np.uint8)[:, None] % 2, noise(24)]
    compare(conduct, [noise((61, 24))], others, boundary="periodic", steps=8, depth=3)


def points():
    every_row = [(row, row % 7) for row in range(47)]
    sources = [clcoop.Source(every_row, noise((9, 47))), clcoop.Source((-1, 3), noise(9))]
    probes = [clcoop.Probe(every_row[::-1]), clcoop.Probe((0, 3))]
    options = {"steps": 9, "depth": 2, "sources": sources, "probes": probes}
    compare(heat, [noise((47, 12))], [0.2], boundary="periodic", **options)


def columns():
    queue = clcoop.default_queue()
    mode = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queue = cl.CommandQueue(queue.context, properties=queue.device.queue_properties & mode)
    options = {"dims": (1, RANKS), "steps": 9, "depth": 2, "queue": queue}
    compare(heat, [noise((12, 47))], [0.2], boundary="periodic", **options)


def corners_of_cuts():
    """With four ranks, each has one neighbour across all four corners."""

    def spread(u, k, rows, columns):
        return (corners(2)(u) + u[1, 1] * k[-1, 1] * rows[1, 0] * columns[0, -1]) / 2

    shape = (23, 27)
    others = [noise(shape, seed=1), noise((23, 1), seed=2), noise(27, seed=3)]
    every_cell = np.argwhere(np.ones(shape))
    options = {
        "steps": 5,
        "sources": clcoop.Source(every_cell, noise((5, len(every_cell)))),
        "probes": [clcoop.Probe(every_cell)],
    }
    for boundary in ("periodic", (("reflect", "constant"), ("fixed", "symmetric"))):
        compare(spread, [noise(shape)], others, boundary=boundary, dims=(0, 0), depth=2, **options)
    uneven_columns = {"dims": (1, RANKS), "lengths": [None, uneven(27, 5)]}
    compare(spread, [noise(shape)], others, boundary="periodic", **uneven_columns, **options)

    parts = clcoop.Partition(shape, dims=(0, 0))
    part = parts.scatter(others[0] if parts.rank == 0 else None)
    np.testing.assert_array_equal(part.get(), others[0][parts.slice], strict=True)
    if (whole := parts.gather(part)) is not None:
        np.testing.assert_array_equal(whole, others[0], strict=True)


def three_axes():
    function = lopsided([(-1, -1, -1), (1, 1, 1), (1, -1, 0), (0, 1, -1)])
    for dims in ((0, 0, 0), (1, 0, 0)):
        options = {"boundary": "periodic", "steps": 5, "depth": 2, "dims": dims}
        compare(function, [noise((12, 11, 21))], **options)


def calls():
    whole, parts = noise((41, 16)), clcoop.Partition((41, 16))
    stencil, last = clcoop.stencil(heat), RANKS - 1
    u = parts.scatter(whole if parts.rank == last else None, root=last)
    seen = []
    for steps in (0, 5, 16):  # in place, and with an odd and an even number of passes
        stencil(
            u, 0.2, steps=steps, depth=2, out=u, partition=parts, progress=lambda *n: seen.append(n)
        )
    assert seen[-1] == (16, 16)
    result = parts.gather(u)
    assert (result is None) == (parts.rank != 0)
    if parts.rank == 0:
        np.testing.assert_allclose(result, stepped(heat, whole, 0.2, steps=21), 1e-5)
    columns = stencil(
        np.asfortranarray(whole[parts.slice]), 0.2, steps=21, depth=2, partition=parts
    )
    np.testing.assert_array_equal(columns.get(), u.get())

    mode = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if parts.queue.device.queue_properties & mode:
        queue = cl.CommandQueue(parts.queue.context, properties=mode)
        compare(heat, [whole], [0.2], boundary="fixed", steps=21, depth=2, queue=queue)
    compare(lopsided([(0, -1), (0, 1)]), [whole], boundary="periodic", steps=3)  # needs no halo


def random_cases(count):
    random = np.random.default_rng(count)  # the same on every rank
    rules = ["fixed", "constant", "reflect", "symmetric"]
    for _ in range(count):
        rank, depth = random.integers(1, 4, 2).tolist()
        first, second = (random.integers(-2, 3, (3, rank)) for _ in range(2))
        first, second = (lopsided(list(map(tuple, each.tolist()))) for each in (first, second))

        def staged(u, v, first=first, second=second):
            v = (v + first(u)) / 2
            return (u + second(v)) / 2, v

        sides = [
            random.choice(rules, 2).tolist() if random.random() < 0.7 else "periodic"
            for _ in range(rank)
        ]
        dims = np.ones(rank, int)
        for factor in filter((1).__ne__, MPI.Compute_dims(RANKS, 3)):
            dims[random.integers(rank)] *= factor
        lengths = [
            (8 * depth + 1 + random.integers(0, 2, ranks) * random.integers(0, 9, ranks)).tolist()
            for ranks in dims
        ]
        fields = [noise(tuple(map(sum, lengths)), seed=seed) for seed in (0, 1)]
        cuts = {"dims": dims.tolist(), "lengths": lengths}
        compare(staged, fields, boundary=sides, steps=7, depth=depth, **cuts)


device = clcoop.Partition(RANKS).queue.device
if MPI.COMM_WORLD.rank == 0:
    print(device.name)
for name in sys.argv[1:]:
    random_cases(int(name)) if name.isdigit() else globals()[name]()
    if MPI.COMM_WORLD.rank == 0:
        print(name, "agrees", flush=True)
