"""With --pose, the device really is what the pose says. Else other tests would prove nothing."""

import poses
import pytest
from helpers import zeros

import clcoop
from clcoop.runtime.device import probes
from clcoop.tuning.look_up import keys_of


@pytest.fixture
def pose(request):
    if not (name := request.config.getoption("--pose")):
        pytest.skip("needs --pose")
    return poses.POSES[name]


def test_kernels_see_the_pose(queue, pose):
    source = """
        #include <clcoop/platform.h>
        kernel void look(global int4 *seen) {
            *seen = (int4)(coop_lane_count(), COOP_HAS_FENCE, COOP_HAS_ATOMIC64, COOP__CPU);
        }"""
    seen = zeros(queue, 4)
    clcoop.build(queue, source).look(queue, 128, 128, seen)
    assert seen.get().tolist() == [pose.lanes or 1, pose.has_c11, pose.has_atomic64, False]
    assert probes.examine(queue.device).failures == ()
    assert queue.device.local_mem_size == poses.LOCAL_BYTES
    assert keys_of(queue.device)[0] == (pose.vendor or "default")


def test_what_it_lacks_does_not_build(queue, pose):
    bodies = {
        "*(global double *)x = 1;": pose.has_double,
        "atom_add(x, 1ul);": pose.has_atomic64,
    }
    for body, is_there in bodies.items():
        source = f"kernel void k(global ulong *x) {{ {body} }}"
        if is_there:
            clcoop.build(queue, source)
        else:
            with pytest.raises(clcoop.BuildError, match="this_device_lacks"):
                clcoop.build(queue, source)
