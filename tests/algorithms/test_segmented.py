"""reduce, scan, argmin and argmax over segments."""

import numpy as np
import pytest
from helpers import (
    COMPOSE,
    affine_maps,
    as_list,
    composed,
    is_simulator,
    many,
    random_items,
    same,
    upload,
    zeros,
)

import clcoop

LENGTHS = {
    "power law": lambda random, size: random.pareto(0.6, size).astype(int),
    "ones": lambda random, size: np.ones(size, int),
    "mostly empty": lambda random, size: 40 * (random.random(4 * size) < 0.01),
    "a crowd of empty ones": lambda random, size: np.repeat([size // 2, 0, 7], [1, size, size]),
    "powers of two": lambda random, size: np.repeat([2**13, 511, 1023, 2**15 - 1], [1, 3, 3, 99]),
    "one": lambda random, size: np.array([size]),
}


def offsets_of(kind, size):
    ends = LENGTHS[kind](np.random.default_rng(0), size).cumsum()
    return np.concatenate([[0], ends[ends < size], [size, size]])


def sums(x, offsets):
    return np.diff(np.append(0, x.cumsum())[offsets])


def running_sums(x, offsets):
    running = np.append(0, x.cumsum())
    return running[1:] - np.repeat(running[offsets[:-1]], np.diff(offsets))


@pytest.mark.parametrize("kind", LENGTHS)
def test_sums(queue, guarded, kind):
    host, offsets = random_items(many(queue)), offsets_of(kind, many(queue))
    x, segments = upload(queue, host), upload(queue, offsets)
    same(clcoop.reduce(x, segments=segments, allocator=guarded), sums(host, offsets))
    same(clcoop.scan(x, segments=segments, allocator=guarded), running_sums(host, offsets))


@pytest.mark.parametrize("kind", ["power law", "one"])
def test_an_operator_that_does_not_commute(queue, kind):
    maps, offsets = affine_maps(many(queue)), offsets_of(kind, many(queue))
    parts = [composed(part) for part in np.split(maps, offsets[1:-1])]
    totals = np.array([part[-1] if part.size else (1, 0) for part in parts], maps.dtype)
    x = upload(queue, maps)
    same(clcoop.reduce(x, COMPOSE, segments=offsets), totals)
    same(clcoop.scan(x, COMPOSE, segments=offsets, out=x), np.concatenate(parts))


@pytest.mark.variety
def test_segments_across_many_spans(queue):
    size = 8 * many(queue)
    maps, cuts = affine_maps(size), np.array([0, 1, 90, 91, 91, 120, 125, 600, 640, 997, 1000])
    offsets = cuts * size // 1000
    parts = np.split(maps, offsets[1:-1])
    totals = np.array([composed(part)[-1] if part.size else (1, 0) for part in parts], maps.dtype)
    same(clcoop.reduce(maps, COMPOSE, segments=offsets, queue=queue), totals)


def test_extremes(queue):
    x, offsets = (
        random_items(many(queue), np.float32, high=500),
        offsets_of("power law", many(queue)),
    )
    x[::1000] = np.nan
    parts = zip(offsets, np.split(x, offsets[1:-1]), strict=False)
    expected = [start + part.argmax() if part.size else -1 for start, part in parts]
    same(clcoop.argmax(x, segments=offsets, queue=queue), np.array(expected))


@pytest.mark.variety
@pytest.mark.parametrize("kind", ["power law", "powers of two"])
def test_exclusive_float_sums_begin_with_zero(queue, kind):
    x, offsets = random_items(many(queue), np.float32), offsets_of(kind, many(queue))
    result = clcoop.scan(x, exclusive=True, segments=offsets.astype(np.uint32), queue=queue)
    same(result, (running_sums(x, offsets) - x).astype(np.float32))
    assert not np.signbit(result.get()).any()


@pytest.mark.variety
def test_an_operator_sees_one_segment_at_a_time(queue):
    """Items of different segments would give -2, which spreads."""
    op = clcoop.Op("a == -1 ? b : b == -1 || a == b ? a : -2", -1)
    x = np.arange(many(queue) // 5 * 5, dtype=np.int32) // 5
    offsets = np.arange(0, x.size + 1, 5)
    same(clcoop.reduce(x, op, segments=offsets, queue=queue), x[::5])
    same(clcoop.scan(x, op, segments=offsets, queue=queue), x)


@pytest.mark.variety
@pytest.mark.parametrize("axis", [0, 1])
def test_along_an_axis_of_a_view(queue, axis):
    size = many(queue) // 3
    host = np.moveaxis(random_items(size * 3).reshape(size, 3), 0, axis).copy()
    x, offsets = upload(queue, host)[::-1], offsets_of("power law", size)
    segments = upload(queue, np.repeat(offsets, 2))[::2]
    for call, oracle in ((clcoop.reduce, sums), (clcoop.scan, running_sums)):
        same(
            call(x, axis=axis, segments=segments),
            np.apply_along_axis(oracle, axis, host[::-1], offsets),
        )


def test_lists(queue):
    x = as_list(queue, np.array([3, 1, 2, 9], np.int32))
    segments = as_list(queue, np.array([0, 3, 3, 4]))
    totals = clcoop.reduce(x, segments=segments)
    assert isinstance(totals, clcoop.List)
    assert totals.get().tolist() == [6, 0, 9]
    assert clcoop.scan(x, segments=segments).get().tolist() == [3, 4, 6, 9]
    rows = clcoop.reduce(np.arange(8).reshape(4, 2), axis=0, segments=segments)
    assert rows.get().tolist() == [[6, 9], [0, 0], [6, 7]]


def test_no_items(queue):
    x = zeros(queue, 0)
    same(clcoop.reduce(x, "min", segments=[0, 0, 0]), np.full(2, 2**31 - 1, np.int32))
    same(clcoop.reduce(x, segments=[0]), np.zeros(0, np.int64))
    same(clcoop.scan(x, segments=[0, 0]), np.zeros(0, np.int64))


@pytest.mark.large
def test_long_float_sums_keep_their_digits_and_repeat(queue):
    size, tenth = 2**25, np.float32(0.1)
    x, offsets = upload(queue, np.full(size, tenth)), [0, 5, size]
    exact = np.arange(1, size - 4) * float(tenth)
    assert np.isclose(clcoop.reduce(x, segments=offsets).get()[1], exact[-1], rtol=2e-5, atol=0)
    running = clcoop.scan(x, segments=offsets).get()
    assert np.allclose(running[5:], exact, rtol=2e-5, atol=0)
    same(clcoop.scan(x, segments=offsets), running)


def spoiled(kind, size):
    """Bad offsets, and the index of the first."""
    offsets = np.arange(0, size + 1)
    if kind == "shuffled":
        np.random.default_rng(0).shuffle(offsets[5:])
        return offsets, 1 + np.flatnonzero(np.diff(offsets) < 0)[0]
    index, value = {
        "first": (0, 1),
        "falls": (size // 2, 3),
        "negative": (size // 3, -1),
        "huge": (7, 2**62),
        "short": (size, size - 1),
        "long": (size, size + 1),
    }[kind]
    offsets[index] = value
    return offsets, index


@pytest.mark.parametrize(
    "kind", ["falls", "first", "negative", "huge", "short", "long", "shuffled"]
)
def test_bad_offsets_name_the_first(queue, guarded, kind):
    host = random_items(many(queue))
    offsets, index = spoiled(kind, host.size)
    x, segments = upload(queue, host), upload(queue, offsets)
    # Tiles of a failed scan may overlap, which the simulator would report as a race.
    for call in (clcoop.reduce, clcoop.scan)[: 1 if is_simulator(queue.device) else 2]:
        result = call(x, segments=segments, allocator=guarded)
        with pytest.raises(clcoop.DeviceError, match=f"segments must.* at index {index}$"):
            clcoop.reduce(result).get()
    with pytest.raises(clcoop.DeviceError, match=f"at index {index}$"):
        clcoop.scan(x, segments=segments, out=x)
    same(x, host)


def test_a_list_keeps_its_items_if_the_offsets_are_bad(queue):
    x = as_list(queue, np.array([3, 1, 2], np.int32))
    with pytest.raises(clcoop.DeviceError, match="at index 1"):
        clcoop.scan(x, segments=[0, 2], out=x)
    assert x.get().tolist() == [3, 1, 2]
    with pytest.raises(clcoop.DeviceError, match="at index 1"):
        clcoop.scan(x, segments=[0, 2]).get()


def test_a_failed_list_is_the_cause(queue):
    short = clcoop.select(zeros(queue, 4), "true", out=clcoop.List(queue, np.int32, 2))
    with pytest.raises(clcoop.CapacityError):
        clcoop.reduce(short, segments=[0, 4]).get()
    with pytest.raises(clcoop.CapacityError):
        clcoop.scan(zeros(queue, 4), segments=short).get()


def test_several_dimensions_need_an_axis(queue):
    for call in (clcoop.reduce, clcoop.scan, clcoop.argmin):
        with pytest.raises(ValueError, match="give one axis"):
            call(zeros(queue, (2, 3)), segments=[0, 6])
