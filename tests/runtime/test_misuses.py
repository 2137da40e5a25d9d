"""No check depends on a warning. Here a good build's log is empty, as it is on Mesa's rusticl."""

import misuses
import numpy as np
import pyopencl as cl
import pytest
from helpers import ordered, zeros

import clcoop
from clcoop.runtime.build import compiler

pytestmark = pytest.mark.host


@pytest.fixture
def no_warnings(monkeypatch):
    build = compiler.build_program

    def build_silently(*args):
        program, log, failure = build(*args)
        return program, "" if failure is None else log, failure

    monkeypatch.setattr(compiler, "build_program", build_silently)


@pytest.mark.parametrize("case", misuses.REFUSED)
def test_a_misuse_does_not_build(queue, no_warnings, case):
    *parts, said = misuses.REFUSED[case]
    with pytest.raises(clcoop.BuildError, match=f"^line 4: .*{said}") as caught:
        clcoop.build(queue, misuses.source_of(*parts))
    assert "coop__" not in str(caught.value)


@pytest.mark.parametrize(
    "parts",
    [
        ("list", "COOP_LIST(int2, s)", "coop_push(s, (x, x + 1));"),
        ("hash", "COOP_MAP(int2, int, s)", "coop_map_insert(s, (x, x + 1), 1);"),
        ("list", "COOP_LIST(int2, s)", "coop_push(s,\n(x, x + 1));"),
        (
            "list",
            "COOP_LIST(int2, s)",
            "__attribute__((const)) int f(int); coop_push(s, (f(x), x));",
        ),
    ],
)
def test_a_vector_without_its_type_does_not_build(queue, no_warnings, parts):
    with pytest.raises(clcoop.BuildError, match=r"^line [45]: .*\(int2\)\(a, b\)"):
        clcoop.build(queue, misuses.source_of(*parts), options=["-w"])


def test_an_unused_value_beside_a_push_is_the_users_own(queue):
    source = misuses.source_of("list", "COOP_LIST(int, s)", "x == 1; coop_push(s, x);")
    with pytest.warns(cl.CompilerWarning, match="result unused\n"):
        clcoop.build(queue, source)


def test_the_users_own_pointers_only_get_a_warning(queue, new_list):
    with pytest.warns(cl.CompilerWarning, match="line 8: .*different sign"):
        program = clcoop.build(queue, misuses.ALLOWED)
    program.k(queue, 1, None, out := new_list(3), None, None)
    assert ordered(out) == [1, 2, 3]


@pytest.mark.parametrize(
    ("last_line", "said"), [("nope;", "nope"), ("coop_push(s, 1, 2);", "comma")]
)
def test_those_pointers_do_not_stand_in_for_a_later_error(queue, last_line, said):
    with pytest.raises(clcoop.BuildError, match=f"^line 10: .*{said}"):
        clcoop.build(queue, misuses.ALLOWED[:-1] + last_line + "}")


def test_a_dtype_that_lacks_a_field(queue, no_warnings):
    source = "typedef struct { char tag, more; int key; } item; kernel void k(global item *x) {}"
    items = zeros(queue, 1, np.dtype([("tag", "i1"), ("key", "i4")], align=True))
    with pytest.raises(TypeError, match="lacks the field"):
        clcoop.build(queue, source).k(queue, 1, None, items)
