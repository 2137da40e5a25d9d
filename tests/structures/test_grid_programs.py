"""Random valid kernels with syncs beside `return`, `break`, leaders' writes and uniform `if`s.

Each step is generated twice: as OpenCL C, and as a function that changes a NumPy array in place.
CLCOOP_TEST_PROGRAMS sets how many kernels are tried. The first four have every kind of step.
"""

import contextlib
import os

import numpy as np
import pytest
from helpers import is_gpu_shape_on_cpu, upload

import clcoop

SIZE = 50
KERNEL = """
#define COOP_GRID_NAME sum
#define COOP_GRID_TYPE uint
#define COOP_GRID_OP(a, b) ((a) + (b))
#define COOP_GRID_IDENTITY 0u
#include <clcoop/grid.h>
#define EACH COOP_FOR(grid, i, size)
#define SYNC coop_grid_sync(grid);

kernel void generated(COOP_GRID(grid), global uint *x, global uint *y, int size) {
    COOP_LOCAL sum_scratch scratch;
    COOP_LOCAL uint shared;
    uint value;
    if (!coop_grid_join(grid)) return;
    BODY
}
"""


class BreakError(Exception):
    pass


class ReturnError(Exception):
    pass


STEPS = {
    "EACH y[i] = x[(i + 7) % size]; SYNC EACH x[i] += y[i]; SYNC": lambda x: x + np.roll(x, -7),
    "EACH x[i] = x[i] * 3 + 1; if (!coop_grid_sync(grid)) return;": lambda x: x * 3 + 1,
    "if (coop_grid_id(grid) == 0) x[0]++; SYNC": lambda x: x + (np.arange(SIZE) == 0),
    "coop_leader_write(shared, x[1]); SYNC EACH x[i] += shared; SYNC": lambda x: x + x[1],
    "value = 0; EACH value += x[i]; value = sum_grid_reduce(COOP_GRID_ARG(grid), &scratch, value);"
    "EACH x[i] ^= value; SYNC": lambda x: x ^ x.sum(dtype=np.uint32),
    "value = sum_grid_broadcast(COOP_GRID_ARG(grid), &scratch, x[2] + coop_grid_id(grid), 0);"
    "EACH x[i] += value; SYNC": lambda x: x + x[2],
    "COOP_FOR_NESTED(grid, i, size, j, 0, i) atomic_inc(&x[j]);": lambda x: (
        x + np.arange(SIZE, dtype=np.uint32)[::-1]
    ),
}
CHOICE = "value = x[3] >> 9 & 1; SYNC if (value)"


def is_chosen(x):
    return x[3] >> 9 & 1


def random_block(rng, depth, in_loop):
    steps = [random_step(rng, depth, in_loop) for _ in range(rng.integers(1, 3) + (depth == 0))]

    def model(x):
        for _, step in steps:
            step(x)

    return "\n".join(code for code, _ in steps), model


def random_step(rng, depth, in_loop):
    kinds = ["plain"] * 3 + ["if", "for", "for"] * (depth < 2) + ["exit"] * (depth > 0)
    kind = "for" if depth == 0 and rng.random() < 0.3 else rng.choice(kinds)
    if kind == "plain":
        code, change = list(STEPS.items())[rng.integers(len(STEPS))]
        return code, lambda x: np.copyto(x, change(x))
    if kind == "exit":
        breaks = in_loop and rng.random() < 0.7

        def leave(x):
            if is_chosen(x):
                raise BreakError if breaks else ReturnError

        return f"{CHOICE} {'break' if breaks else 'return'};", leave

    code, body = random_block(rng, depth + 1, in_loop or kind == "for")
    if kind == "if":
        return f"{CHOICE} {{\n{code}\n}}", lambda x: body(x) if is_chosen(x) else None

    def loop(x):
        with contextlib.suppress(BreakError):
            for _ in range(3):
                body(x)

    return f"for (int turn = 0; turn < size % 47; turn++) {{\n{code}\n}}", loop


@pytest.mark.parametrize("seed", range(4, 4 + int(os.environ.get("CLCOOP_TEST_PROGRAMS", "4"))))
def test_random_kernel(queue, seed):
    if seed > 4 and is_gpu_shape_on_cpu(queue.device):
        pytest.skip("each takes long to build in this shape")
    rng = np.random.default_rng(seed)
    code, model = random_block(rng, 0, False)
    kernel = clcoop.build(queue, KERNEL.replace("BODY", code)).generated
    grid = clcoop.Grid(queue, timeout=3)
    for local_size in (None, int(rng.choice([2, 5, 32, 70]))):
        expected = rng.integers(0, 2**32, SIZE, np.uint32)
        x, y = upload(queue, expected), upload(queue, expected)
        kernel(queue, None, local_size, grid, x, y, SIZE)
        with contextlib.suppress(ReturnError):
            model(expected)
        grid.check()
        np.testing.assert_array_equal(x.get(), expected, f"{local_size}: {code}")
