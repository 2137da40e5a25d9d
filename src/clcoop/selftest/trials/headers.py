"""Trials of the headers, each with the kernels in the file of its name."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import cltypes

import clcoop
from clcoop.measure.contest import Items
from clcoop.selftest.trials.common import expect, expect_error, numbers, program_for, zeros

_GROUPS = 512


def _sizes(program: clcoop.Program, group: int = 64) -> tuple[int, int]:
    """A global and a local size that all of its kernels take."""
    limit = cl.kernel_work_group_info.WORK_GROUP_SIZE
    group = min(group, *(kernel.get_work_group_info(limit) for kernel in program.all_kernels()))
    return _GROUPS * group, group


def group(queue: cl.CommandQueue) -> None:
    wanted = 52  # ends on a short wave
    program = program_for(queue, "group", f"#define SIZE {wanted}\n")
    size, items = _sizes(program, wanted)
    if items < wanted:
        program = program_for(queue, "group", f"#define SIZE {items}\n")
    x, out = numbers(size, 100, np.uint32), zeros(queue, 4 * size, np.uint32)
    program.collectives(queue, size, items, x, out)
    rows, results = x.reshape(_GROUPS, items), out.get().reshape(_GROUPS, items, 4)
    expect("scan", results[..., 0], rows.cumsum(axis=1))
    expect("reduce", results[..., 1], rows.sum(axis=1, keepdims=True).repeat(items, axis=1))
    expect("broadcast", results[..., 2], rows[:, -1:].repeat(items, axis=1))
    expect("rank", results[..., 3], (rows % 2).cumsum(axis=1) - rows % 2)
    program.by_segment(queue, size, items, x, out, total := zeros(queue, 1, np.float32))
    running = rows.cumsum(axis=1)
    before_heads = np.maximum.accumulate((running - rows) * (rows % 7 == 0), axis=1)
    expect("a segmented scan", out.get()[:size], (running - before_heads).ravel())
    expect("atomic sums of floats", total, [x.sum()])
    program.sort_pairs(queue, size, items, x, out)
    expect("sort", out.get()[:size].reshape(rows.shape), rows.argsort(kind="stable"))


def lists(queue: cl.CommandQueue) -> None:
    program = program_for(queue, "list")
    sizes = _sizes(program)
    counts = numbers(sizes[0], 4)
    expected = np.arange(sizes[0]).repeat(counts)
    pushed, staged, doubled = (clcoop.List(queue, np.int32, n * len(expected)) for n in (1, 1, 2))
    program.push(queue, *sizes, counts, pushed)
    expect("coop_push", np.sort(pushed.get()), expected)
    program.stage(queue, *sizes, counts, staged)
    expect("staged pushes", np.sort(staged.get()), expected)
    program.pop_and_reserve(queue, *sizes, staged, doubled)
    expect("coop_pop and coop_reserve", np.sort(doubled.get()), expected.repeat(2))
    program.push(queue, *sizes, counts, pushed)
    error = expect_error("a full list", clcoop.CapacityError, pushed.check)
    expect("the capacity needed", error.needed, 2 * len(expected))


def sparse(queue: cl.CommandQueue) -> None:
    program, x, out = program_for(queue, "sparse"), numbers(100_003, 3), zeros(queue, 100_003)
    program.add_kept(queue, *_sizes(program), x, x.size, out)
    expect("COOP_FOR_SPARSE", out, x)


def grid(queue: cl.CommandQueue) -> None:
    start, steps = numbers(100_003, 1000, np.uint32), 50
    x, y = (cla.to_device(queue, start) for _ in range(2))
    barrier, total = clcoop.Grid(queue), zeros(queue, 1, np.uint32)
    program_for(queue, "grid").turn(queue, None, None, barrier, x, y, start.size, steps, total)
    barrier.check()
    expect("writes before a sync", x, np.roll(start, 7919 * steps) + steps)
    expect("a grid's reduce", total, [start.sum() + steps * start.size])


def worklist(queue: cl.CommandQueue) -> None:
    program, size = program_for(queue, "worklist"), 100_000
    levels, frontier = zeros(queue, size), clcoop.Worklist(queue, np.int32, size)
    frontier.extend([1])
    program.descend(queue, None, None, frontier, size, levels)
    frontier.check()
    expect(
        "levels of a tree", levels, [0, *(len(str(n)) * (str(n)[0] == "1") for n in range(1, size))]
    )
    frontier = clcoop.Worklist(queue, np.int32, 50)
    frontier.extend([1])
    program.descend(queue, None, None, frontier, size, levels)
    expect_error("a full worklist", clcoop.CapacityError, frontier.check)


def arena(queue: cl.CommandQueue) -> None:
    program = program_for(queue, "arena")
    sizes = _sizes(program)
    lengths, refs = 1 + numbers(sizes[0], 30), zeros(queue, sizes[0], np.uint64)
    nbytes = int((-(-lengths // 4) * 16).sum())
    blocks, sums = clcoop.Arena(queue, nbytes), zeros(queue, sizes[0])
    program.take(queue, *sizes, blocks, lengths, refs)
    program.add_up(queue, *sizes, blocks, lengths, refs, sums)
    blocks.check()
    expect("the blocks' contents", sums, lengths * np.arange(sizes[0]))
    expect("bytes in use", blocks.used, nbytes)
    program.take(queue, *sizes, blocks, lengths, refs)
    expect_error("a full arena", clcoop.CapacityError, blocks.check)


def heap(queue: cl.CommandQueue) -> None:
    program = program_for(queue, "heap")
    sizes = _sizes(program)
    refs, sums = zeros(queue, sizes[0], np.uint64), zeros(queue, sizes[0])
    blocks, lengths = clcoop.Heap(queue, 2**26), 1 + numbers(sizes[0], 100)
    lengths[:8] = 20_000  # these take runs of pages
    for turn in range(3):
        lengths = np.roll(lengths, turn)
        program.renew(queue, *sizes, blocks, lengths, refs)
        program.add_up(queue, *sizes, blocks, lengths, refs, sums)
        blocks.check()
        expect("the blocks' contents", sums, lengths * np.arange(sizes[0]))
    program.give_back(queue, *sizes, blocks, refs)
    blocks.check()
    expect("bytes in use at the end", blocks.used, 0)
    program.give_back(queue, *sizes, blocks, refs)
    expect_error("a second free", clcoop.DeviceError, blocks.check)


def counted_up(lengths: Items) -> Items:
    """The values that ragged.cl gives: each row counts up from its own number."""
    shifts = lengths.cumsum() - lengths - np.arange(lengths.size)
    return np.asarray(np.arange(lengths.sum()) - shifts.repeat(lengths))


def ragged(queue: cl.CommandQueue) -> None:
    program = program_for(queue, "ragged")
    sizes = _sizes(program)
    lengths = numbers(sizes[0], 8) ** 2
    rows = clcoop.Ragged(queue, np.int32, sizes[0], int(lengths.sum()))
    program.count_up(queue, *sizes, lengths, rows)
    offsets, values = rows.get()
    expect("offsets", offsets, [0, *lengths.cumsum()])
    expect("values", values, counted_up(lengths))


def tables(queue: cl.CommandQueue) -> None:
    program = program_for(queue, "hash")
    sizes = _sizes(program)
    keys = numbers(sizes[0], sizes[0] // 3)
    distinct, counts = np.unique(keys, return_counts=True)
    points = clcoop.HashSet(queue, cltypes.float3, distinct.size, numbered=True)
    totals, told_new = (
        clcoop.HashMap(queue, np.int32, np.int32, distinct.size),
        zeros(queue, sizes[0]),
    )
    program.count(queue, *sizes, keys, points, totals, told_new)
    expect("the keys that were new", np.sort(keys[told_new.get() == 1]), distinct)
    expect("the set's keys", np.sort(points.get()["z"]), distinct)
    totals.insert(keys, 1, "add")
    totals.erase(distinct[::2].copy())
    counts[::2] = 0
    expect("the counts that are left", totals.find(distinct, 0), 2 * counts)
    totals.insert(np.arange(sizes[0], dtype=np.int32), 1, "add")
    expect_error("a full map", clcoop.CapacityError, totals.check)


def tile(queue: cl.CommandQueue) -> None:
    program, image = program_for(queue, "tile"), numbers(70 * 201, 1000).reshape(70, 201)
    out, (_, items) = zeros(queue, image.size), _sizes(program)
    program.slope(queue, (7 * items, 9), (items, 1), image, 201, 70, out)
    expect("a tile's halo", out, (np.roll(image, -1, axis=1) - np.roll(image, 1, axis=0)).ravel())


def ring(queue: cl.CommandQueue) -> None:
    needs = [[cell - move for move in (1, 16) if cell // move % 16] for cell in range(256)]
    expected = [1]
    for cells in needs[1:]:
        expected.append(sum(expected[cell] for cell in cells))
    program = program_for(queue, "ring", clcoop.plan_ring(needs, batch=8).code("board"))
    paths, (_, items) = zeros(queue, 256), _sizes(program, 8)
    program.count_paths(queue, items, items, paths)
    expect("paths on a board", paths, expected)
