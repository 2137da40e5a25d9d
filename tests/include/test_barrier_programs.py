"""Random valid kernels that nest collectives in loops and branches, where CPU compilers go wrong.

Each step is generated twice: as OpenCL C, and as a function on one group's values in NumPy.
CLCOOP_TEST_PROGRAMS sets how many kernels are tried.
"""

import os

import numpy as np
import pytest
from helpers import is_simulator, ordered, upload

import clcoop

GROUPS = 3
KERNEL = """
#define COOP_GROUP_NAME sum
#define COOP_GROUP_TYPE uint
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY 0u
#include <clcoop/group.h>
#include <clcoop/list.h>

kernel void generated(global uint *values, uint two, COOP_LIST(uint, out)) {
    COOP_STAGE_DECLARE(uint, out, 128);
    local sum_scratch scratch;
    COOP_LOCAL uint shared, packed[128];
    uint id = coop_local_id(), group = get_group_id(0) % 3, kept;
    uint x = values[get_global_id(0)];
    BODY
    values[get_global_id(0)] = x;
}
"""


def compact(x, group, pushed):
    kept = x[x % 2 == 1]
    return x + np.pad(kept, (0, x.size - kept.size))


def stage(x, group, pushed):
    pushed += x[x % 3 == 0].tolist()
    return x + 1


def push(x, group, pushed):
    pushed += x[x % 5 == 0].tolist()
    return x * 3


STEPS = {
    "x += sum_scan(&scratch, x).exclusive;": lambda x, *_: x.cumsum(dtype=np.uint32),
    "x ^= sum_reduce(&scratch, x);": lambda x, *_: x ^ x.sum(dtype=np.uint32),
    "x += sum_broadcast(&scratch, x, two);": lambda x, *_: x + x[min(2, x.size - 1)],
    "coop_leader_write(shared, x + 7); x += shared;": lambda x, *_: x + x[0] + 7,
    "if (id == 0) x *= 5;": lambda x, *_: np.where(np.arange(x.size) == 0, x * 5, x),
    "for (uint n = x % 3; n > 0; n--) x += two;": lambda x, *_: x + x % 3 * 2,
    "kept = sum_compact(&scratch, x % 2, x, packed, 128); if (id < kept) x += packed[id];": compact,
    "coop_stage_push_if(out, x % 3 == 0, x); coop_stage_flush(out); x++;": stage,
    "if (x % 5 == 0) coop_push(out, x); x *= 3;": push,
}


def random_block(rng, depth):
    steps = [random_step(rng, depth) for _ in range(rng.integers(1, 4))]

    def model(x, group, pushed):
        for _, step in steps:
            x = step(x, group, pushed)
        return x

    return "\n".join(code for code, _ in steps), model


def random_step(rng, depth):
    kind = rng.choice(["plain", "if", "for"], p=[0.5, 0.25, 0.25]) if depth < 2 else "plain"
    if kind == "plain":
        return list(STEPS.items())[rng.integers(len(STEPS))]
    code, body = random_block(rng, depth + 1)
    settle = "barrier(CLK_LOCAL_MEM_FENCE);"  # the manual's rule for PoCL
    if kind == "if":
        code = f"if (group % two == {depth}) {{\n{code}\n}}\n{settle}"
        return code, lambda x, group, pushed: body(x, group, pushed) if group % 2 == depth else x

    def loop(x, group, pushed):
        for _ in range(group):
            x = body(x, group, pushed)
        return x

    return f"for (uint turn = 0; turn < group; turn++) {{\n{code}\n}}\n{settle}", loop


@pytest.mark.parametrize("seed", range(int(os.environ.get("CLCOOP_TEST_PROGRAMS", "8"))))
def test_random_kernel(queue, new_list, seed):
    rng = np.random.default_rng(seed)
    code, model = random_block(rng, 0)
    size = int(rng.choice([1, 5, 32, 70, 128]))
    start = rng.integers(0, 2**32, (GROUPS, size), np.uint32)
    pushed = []
    expected = [model(row, group, pushed) for group, row in enumerate(start)]
    # Many copies of the three groups keep several threads busy at once.
    copies = 1 if is_simulator(queue.device) else 300
    values, out = (
        upload(queue, np.tile(start, (copies, 1))),
        new_list(copies * len(pushed), np.uint32),
    )
    program = clcoop.build(queue, KERNEL.replace("BODY", code))
    program.generated(queue, values.size, size, values, 2, out)
    np.testing.assert_array_equal(values.get(), copies * expected, code)
    assert ordered(out) == sorted(copies * pushed)
