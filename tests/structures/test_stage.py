"""What is particular to staged pushes. test_push.py covers the rest."""

import pytest
from helpers import build_file, ordered

import clcoop


@pytest.fixture(scope="module")
def program(queue):
    return build_file(queue, "stages.cl")


@pytest.mark.parametrize("group_size", [1, 24, 96])
def test_a_stage_is_reused_after_each_flush(queue, program, new_list, group_size):
    expected = [5 * id + turn for id in range(192) for turn in range(5) if (id + turn) % 3]
    out = new_list(len(expected))
    program.rounds(queue, 192, group_size, 5, out)
    assert ordered(out) == expected


def test_two_stages(queue, program, new_list):
    whole, halves = new_list(50), new_list(50, "float32")
    program.two_stages(queue, 100, 20, whole, halves)
    assert ordered(whole) == list(range(50))
    assert ordered(halves) == [value + 0.5 for value in range(50)]


def test_a_value_may_stage_items_itself(queue, program, new_list):
    out = new_list(24)
    program.nested(queue, 8, 4, out)
    assert ordered(out) == list(range(24))


def test_a_missing_flush_is_reported(queue, program, new_list):
    out = new_list(100)
    program.never_flushed(queue, 64, 16, out)
    with pytest.raises(clcoop.DeviceError, match="coop_stage_flush"):
        len(out)


def test_a_push_after_the_last_flush_is_reported(queue, program, new_list):
    out = new_list(100)
    program.pushed_after_flush(queue, 64, 16, -1, out)
    assert len(out) == 64
    program.pushed_after_flush(queue, 16, 16, 5, out)
    with pytest.raises(clcoop.DeviceError, match="coop_stage_flush"):
        len(out)


def test_part_of_a_group_returning_early_is_reported(queue, program, new_list):
    if not hasattr(program, "part_returns"):
        pytest.skip("this is undefined in OpenCL, and only NVIDIA GPUs can tell")
    out = new_list(100)
    program.part_returns(queue, 64, 64, out)
    with pytest.raises(clcoop.DeviceError, match="coop_stage_flush"):
        len(out)
