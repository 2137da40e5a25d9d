"""sparse.h."""

import numpy as np
import pytest
from helpers import build_file, many, random_items, upload, zeros

import clcoop


@pytest.fixture(scope="module")
def sparse(queue):
    return build_file(queue, "sparse.cl", SHARE=1100)


@pytest.mark.parametrize(
    ("global_size", "local_size"),
    [((1,), (1,)), ((64 * 9,), (64,)), ((33 * 2,), (33,)), ((8, 6), (4, 3)), ((256,), (256,))],
)
def test_each_index_is_visited_once_whatever_the_launch(queue, sparse, global_size, local_size):
    whole = min(2 * many(queue), 100_001)
    flags = random_items(whole, np.uint8, high=3)
    flags[:1100], flags[1100:2200] = 1, 0
    for size in (-1, 0, 1, 1101, whole):
        visits = zeros(queue, whole)
        sparse.visit(queue, global_size, local_size, flags, size, visits)
        indices = np.arange(whole)
        expected = ((flags != 0) + 100 * (indices % 3 == 0)) * (indices < size)
        assert np.array_equal(visits.get(), expected)


def test_work_is_dealt_out_evenly(queue, sparse):
    flags = (np.arange(1100) % 32 == 0).astype(np.uint8)  # all for one work-item, if not compacted
    tests, loads = zeros(queue, 1200), zeros(queue, 32)
    sparse.deal(queue, (32,), (32,), upload(queue, flags), flags.size, tests, loads)
    assert loads.get().tolist() == [2] * 3 + [1] * 29
    assert tests.get().tolist() == [1] * 1100 + [0] * 100


@pytest.mark.host
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("COOP_SPARSE_DECLARE(some, 65537);", "from 1 to 65536 items"),
        ("COOP_SPARSE_DECLARE(some, 0);", "from 1 to 65536 items"),
        ("COOP_FOR_SPARSE(some, i, 9, true) {}", r"'some' is not declared here.*kernel\n"),
    ],
)
def test_misuse_does_not_build(queue, body, message):
    with pytest.raises(clcoop.BuildError, match=message):
        clcoop.build(queue, f"#include <clcoop/sparse.h>\nkernel void k() {{ {body} }}")
