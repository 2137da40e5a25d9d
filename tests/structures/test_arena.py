"""Both forms of an arena's allocation, its marks and its views."""

import numpy as np
import pytest
from helpers import GROUP, assert_apart, build_file, many, padded_to, release, same, zeros

import clcoop


@pytest.fixture(scope="session")
def program(queue):
    return build_file(queue, "arenas.cl")


@pytest.fixture
def new_arena(queue, guarded):
    return lambda nbytes: clcoop.Arena(queue, nbytes, allocator=guarded)


@pytest.fixture
def each(queue, program):
    def take(arena, sizes, aligns=1, group=GROUP):
        count, aligns = len(sizes), padded_to(group, np.broadcast_to(aligns, len(sizes)))
        sizes = padded_to(group, sizes)
        refs, misaligned = zeros(queue, len(sizes), np.uint64), zeros(queue, 1, np.uint32)
        program.each(queue, len(sizes), group, arena, sizes, aligns, refs, misaligned)
        assert misaligned.get()[0] == 0
        assert_apart(refs := refs.get(), sizes)
        return refs[:count]

    return take


@pytest.fixture
def together(queue, program):
    """The two blocks of a launch of 96 work-items."""

    def take(arena, nbytes, align=4, first=0, end=96):
        refs = zeros(queue, (96, 2), np.uint64)
        program.all_together(queue, 96, 32, arena, nbytes, align, first, end, refs)
        (blocks,) = np.unique(refs.get()[first:end], axis=0)
        return blocks

    return take


@pytest.mark.parametrize("group", [33, GROUP])
def test_an_arena_of_just_the_right_size_serves_divergent_calls(queue, each, new_arena, group):
    random, count = np.random.default_rng(0), 33 * (many(queue) // 99)
    sizes = random.integers(1, 300, count) * (random.random(count) < 0.7)
    sizes[7] = 100_000
    arena = new_arena(int((sizes + -sizes % 16).sum()))
    assert np.array_equal(each(arena, sizes, 8, group) != 0, sizes != 0)
    arena.check()
    assert arena.used == arena.high_water == arena.nbytes


def test_each_alignment(each, new_arena):
    arena, aligns = new_arena(2**20), 2 ** (np.arange(390) % 13)
    assert each(arena, [1001] * 390, aligns).all()
    arena.check()


@pytest.mark.parametrize("align", [4, 256])
def test_uniform_blocks_are_aligned_and_follow_earlier_launches(each, together, new_arena, align):
    arena = new_arena(2**13)
    refs = [*together(arena, 1001, align), *each(arena, [5]), *together(arena, 1001, align)]
    assert refs == sorted(refs)
    assert_apart(np.array(refs), [1001, 384, 5, 1001, 384])
    for ref in refs[1::3]:
        same(arena.view(ref, 96, np.int32), np.arange(96, dtype=np.int32))
    assert arena.used == refs[-1] - refs[0] + 384


def test_uniform_blocks_count_whoever_asks_for_them(queue, program, together, new_arena):
    arena = new_arena(4096)
    together(arena, 16, first=40, end=43)
    assert arena.used == 400
    program.more_and_more(queue, 32, 32, arena)
    arena.check()
    assert arena.used == 400 + 63 * 16


@pytest.mark.parametrize("size", [48, 40_000])
def test_running_out(each, new_arena, size):
    arena = new_arena(10 * size + 32)
    assert np.count_nonzero(each(arena, [size] * 90)) == 10
    assert each(arena, [32]).all()
    with pytest.raises(clcoop.CapacityError, match="ran out of room") as caught:
        arena.check()
    assert (caught.value.needed, arena.used) == (90 * size + 32, arena.nbytes)
    arena.check()


@pytest.mark.large
def test_many_small_blocks_fit_exactly_over_launches_and_marks(each, new_arena):
    """Enough for a CPU's threads to take chunks, and a GPU's warps to add in batches."""
    sizes = np.random.default_rng(0).choice([1, 16, 40, 500], (3, 2**17), p=[0.4, 0.4, 0.19, 0.01])
    totals = (sizes + -sizes % 16).sum(axis=1)
    arena = new_arena(totals.sum())
    first, mark = each(arena, sizes[0]), arena.mark()
    for _ in range(2):
        arena.rewind(mark)
        assert arena.used == totals[0]
        refs = np.concatenate([first, each(arena, sizes[1]), each(arena, sizes[2])])
        arena.check()
        assert (refs.all(), arena.used) == (True, arena.nbytes)
        assert_apart(refs, sizes.ravel())
    assert arena.view(refs.max(), 1, np.uint8).size == 1


@pytest.mark.large
def test_lanes_that_share_a_chunk_fit_exactly(queue, program, new_arena):
    arena, refs = new_arena(48 * 2**18), zeros(queue, 2**18, np.uint64)
    program.each_alike(queue, 2**18, 64, arena, refs)
    arena.check()
    assert arena.used == arena.nbytes
    assert_apart(refs.get(), 48)


@pytest.mark.large
@pytest.mark.parametrize("share", [0.99, 0.5])
def test_many_small_blocks_that_do_not_fit(each, new_arena, share):
    arena = new_arena(int(share * 2**21))
    served = np.count_nonzero(each(arena, np.full(2**17, 16)))
    with pytest.raises(clcoop.CapacityError) as caught:
        arena.check()
    assert (caught.value.needed, arena.used) == (2**21, 16 * served)
    assert arena.nbytes <= arena.used <= arena.nbytes * 8 / 7


def test_huge_requests_do_not_wrap_the_counter(each, together, new_arena):
    arena = new_arena(2**20)
    assert (each(arena, [2**64 - 1, 2**36, 16, 2**32]) != 0).tolist() == [False, False, True, False]
    assert not together(arena, 2**64 - 1).any()
    assert not each(arena, [16], 2**63).any()
    with pytest.raises(clcoop.CapacityError, match="Was a size negative"):
        arena.check()
    assert arena.used == 16


@pytest.mark.large
def test_a_crowd_that_asks_for_more_than_64_gibibytes(each, new_arena):
    arena = new_arena(2**20)
    assert np.count_nonzero(each(arena, [2**19] * 2**18)) == 2
    with pytest.raises(clcoop.CapacityError) as caught:
        arena.check()
    assert caught.value.needed == 2**37


def test_a_uniform_block_that_does_not_fit(together, new_arena):
    arena = new_arena(1300)
    assert (together(arena, 1001) != 0).tolist() == [True, False]
    with pytest.raises(clcoop.CapacityError) as caught:
        arena.check()
    assert (caught.value.needed, arena.used) == (1008 + 384, 1008)


@pytest.mark.parametrize(
    ("how", "message"),
    list(
        enumerate(
            ["same sizes", "by address", "called both", "power of two, not 24", "0x10 as a ref"]
        )
    ),
)
def test_misuse_is_reported(queue, program, new_arena, how, message):
    arena = new_arena(4096)
    program.misuse(queue, 64, 32, arena, how)
    with pytest.raises(clcoop.DeviceError, match=message):
        arena.check()
    if how < 3:  # blocks may overlap
        with pytest.raises(clcoop.DeviceError, match="reset"):
            arena.check()
        arena.reset()
    arena.check()


def test_a_failed_list_is_passed_on(queue, program, new_arena, new_list):
    arena, failed = new_arena(64), new_list(0)
    program.after_list(queue, 3, 1, new_list(0), arena, failed)
    arena.check()
    program.after_list(queue, 3, 1, failed, arena, new_list(3))
    with pytest.raises(clcoop.CapacityError, match=r"this arena is incomplete.*capacity of 3\.$"):
        arena.check()


def test_marks(each, new_arena):
    arena = new_arena(4096)
    each(arena, [100])
    outer, first = arena.mark(), each(arena, [200])
    inner = arena.mark()
    each(arena, [1000])
    arena.rewind(inner)
    assert (arena.used, arena.high_water) == (320, 1328)
    for _ in range(2):
        arena.rewind(outer)
        assert each(arena, [16]) == first
    arena.mark()
    for stale in (inner, new_arena(16).mark()):
        with pytest.raises(ValueError, match="rewound to an earlier mark"):
            arena.rewind(stale)
    with pytest.raises(TypeError, match="what mark"):
        arena.rewind(0)
    arena.reset()
    assert (arena.used, arena.high_water) == (0, 0)
    with pytest.raises(ValueError, match="been reset"):
        arena.rewind(outer)


@pytest.mark.host
def test_more_marks_than_one_buffer_holds(each, new_arena):
    arena = new_arena(64)
    marks = [arena.mark() for _ in range(512)]
    each(arena, [16])
    for mark, used in ((arena.mark(), 16), (marks[0], 0)):
        each(arena, [16])
        arena.rewind(mark)
        assert arena.used == used


def test_a_view_shares_the_block_and_stays_within_the_used_part(together, new_arena):
    arena = new_arena(4096)
    _, ref = together(arena, 20)
    arena.view(ref, 2, np.int32).set(np.array([7, 8], np.int32))
    assert arena.view(ref, (32, 3), np.int32).get()[0].tolist() == [7, 8, 2]
    with pytest.raises(ValueError, match="reaches past"):
        arena.view(ref, 97, np.int32)
    with pytest.raises(ValueError, match="COOP_NULL is not a live block of this arena"):
        arena.view(0, 1, np.int32)
    with pytest.raises(ValueError, match="negative"):
        arena.view(ref, (-1, -1), np.int32)


@pytest.mark.large
def test_nothing_waits_for_the_device(unordered_queue, program, gate):
    queue, arena = unordered_queue, clcoop.Arena(unordered_queue, 4096)
    refs = [zeros(queue, (32, 2), np.uint64) for _ in range(3)]
    program.all_together(queue, 32, 32, arena, 16, 4, 0, 32, refs[0], wait_for=[gate])
    mark = arena.mark()
    program.all_together(queue, 32, 32, arena, 1000, 4, 0, 32, refs[1])
    arena.rewind(mark)
    program.all_together(queue, 32, 32, arena, 32, 4, 0, 32, refs[2])
    release(gate)
    assert (arena.used, arena.high_water) == (144 + 160, 144 + 1136)
