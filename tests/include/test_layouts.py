"""Python reads the layouts from the headers. Here the device's compiler checks that reading."""

import ctypes

import numpy as np
import pytest
from helpers import zeros

import clcoop
from clcoop.runtime.launch.layouts import FILES, LAYOUT
from clcoop.structures.heap.layout import CLASS_BYTES, RUN_PAGES, SLAB_CLASS

RECORDS = {
    name: record
    for name, record in vars(LAYOUT).items()
    if isinstance(record, type) and issubclass(record, ctypes.Structure)
}
VECTORS = ("list_shape", "block_range", "heap_shape", "ragged_shape")


def claims():
    """Expressions in OpenCL C, each with the value that Python takes it to have."""
    for name, number in vars(LAYOUT).items():
        if isinstance(number, int):
            yield f"COOP__{name}", number
    for name, record in RECORDS.items():
        yield f"sizeof(coop__{name})", ctypes.sizeof(record)
        for lane, (field, _) in enumerate(record._fields_):
            if name not in VECTORS:
                place, member = getattr(record, field), f"((global coop__{name} *)out)->{field}"
                yield f"(global char *)&{member} - (global char *)out", place.offset
                yield f"sizeof({member})", place.size
            elif field != f"s{lane}":
                lanes = f"(coop__{name})({', '.join(map(str, range(len(record._fields_))))})"
                owner = f"((coop__heap){{{lanes}, 0}})" if name == "heap_shape" else lanes
                yield f"COOP__{field.upper()}({owner})", lane
    for size_class, nbytes in enumerate(CLASS_BYTES.tolist()):
        yield f"coop__class_bytes({size_class})", nbytes
    yield "COOP__RUN_PAGES(UINT_MAX)", RUN_PAGES
    yield "COOP__SLAB_CLASS(UINT_MAX)", SLAB_CLASS


def test_each_number_offset_and_size_is_the_compilers(queue):
    expected = dict(claims())
    public = {name.split("/")[2] for name in FILES[1:]} - {"blocks"}
    source = "".join(f"#include <clcoop/{name}.h>\n" for name in sorted(public))
    body = "".join(f"out[{place}] = {code};\n" for place, code in enumerate(expected))
    out = zeros(queue, len(expected), np.uint64)
    clcoop.build(queue, f"{source}kernel void ask(global ulong *out) {{{body}}}").ask(
        queue, 1, 1, out
    )
    assert dict(zip(expected, out.get().tolist(), strict=True)) == expected


def test_a_misspelt_field_is_refused():
    with pytest.raises(AttributeError):
        LAYOUT.grid_shape(stump=1)


def test_every_state_begins_with_a_status_and_that_with_a_length():
    for kind in ("list", "grid", "arena", "heap", "ragged", "hash"):
        assert RECORDS[f"{kind}_state"]._fields_[0] == ("status", LAYOUT.status)
    assert LAYOUT.status._fields_[0] == ("length", LAYOUT.length)


def test_busy_counters_begin_cache_lines():
    for name, fields in {
        "status": ["inherited"],
        "list_state": ["appended", "pops"],
        "grid_state": ["progress", "pushed", "barriers"],
        "barrier_state": ["tickets", "groups"],
        "arena_state": ["needed", "claimed", "refused", "uniform_ends", "stripes"],
        "heap_state": ["refused", "taken_pages", "slab_cursor", "run_cursor", "releases"],
        "size_class": ["upper_counts", "tickets", "slack", "lower_counts", "marks"],
        "ragged_state": ["stripes"],
        "hash_state": ["next_number", "stripes"],
    }.items():
        places = [getattr(RECORDS[name], field).offset for field in fields]
        assert not any(place % 128 for place in [*places, ctypes.sizeof(RECORDS[name])]), name
