"""With --emulate, the device really is what it should be. Else other tests would prove nothing."""

import emulation
import pytest
from helpers import zeros

import clcoop
from clcoop.runtime.device import probes
from clcoop.tuning.look_up import keys_of


@pytest.fixture
def emulated(request):
    if not (name := request.config.getoption("--emulate")):
        pytest.skip("needs --emulate")
    return emulation.DEVICES[name]


def test_kernels_see_the_emulated_device(queue, emulated):
    source = """
        #include <clcoop/platform.h>
        kernel void look(global int4 *seen) {
            *seen = (int4)(coop_lane_count(), COOP_HAS_FENCE, COOP_HAS_ATOMIC64, COOP__CPU);
        }"""
    seen = zeros(queue, 4)
    clcoop.build(queue, source).look(queue, 128, 128, seen)
    assert seen.get().tolist() == [
        emulated.lanes or 1,
        emulated.has_c11,
        emulated.has_atomic64,
        False,
    ]
    assert probes.examine(queue.device).failures == ()
    assert queue.device.local_mem_size == emulation.LOCAL_BYTES
    assert keys_of(queue.device)[0] == (emulated.vendor or "default")


def test_what_it_lacks_does_not_build(queue, emulated):
    bodies = {
        "*(global double *)x = 1;": emulated.has_double,
        "atom_add(x, 1ul);": emulated.has_atomic64,
    }
    for body, is_there in bodies.items():
        source = f"kernel void k(global ulong *x) {{ {body} }}"
        if is_there:
            clcoop.build(queue, source)
        else:
            with pytest.raises(clcoop.BuildError, match="this_device_lacks"):
                clcoop.build(queue, source)
