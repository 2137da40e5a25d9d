"""Building with a program's own options and headers."""

import random

import numpy as np
import pyopencl as cl
import pytest
from helpers import ROOT, Heaps, ordered, run_python, upload, zeros

import clcoop
from clcoop.runtime.build.includes import gather

pytestmark = pytest.mark.host
LIST = "#include <clcoop/list.h>\n"
PUSH = "kernel void f(COOP_LIST(int, out)) { coop_push(out, VALUE); }"


def pushed(queue, source, **options):
    out = clcoop.List(queue, np.int32, 1)
    clcoop.build(queue, f"{source}\n{PUSH}", **options).f(queue, 1, None, out)
    return out.get()[0]


def write(folder, **headers):
    for name, text in headers.items():
        (folder / f"{name}.h").write_text(text)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my headers").mkdir()
    return tmp_path / "my headers"


def test_a_header_includes_clcoops_and_is_read_at_each_build(queue, folder):
    for value in (1, 2):
        write(folder, outer=f'{LIST}#include "inner.h"', inner=f"#define VALUE ({value} + count)")
        options = {"options": ["-D", "count=10"], "include_dirs": [folder]}
        assert pushed(queue, "#include <outer.h>", **options) == value + 10


def test_the_ways_to_name_a_folder(queue, folder, monkeypatch):
    write(folder, a=f"{LIST}#define VALUE 3")
    for options in (["-I", folder], ["-I", f'"{folder}"'], [f'-I"{folder}"'], f'-w -I "{folder}"'):
        assert pushed(queue, '#include "a.h"', options=options) == 3
    monkeypatch.chdir(folder)
    assert pushed(queue, '#include "a.h"') == 3
    assert pushed(queue, "#include <a.h>", include_dirs=".") == 3
    assert pushed(queue, "#include <a.h>") == 3
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-I.")
    assert pushed(queue, "#include <a.h>") == 3


def test_errors_name_the_file_and_its_line(queue, folder):
    write(folder, a=f"{LIST}\nvoid g(COOP_LIST(int, out)) {{ coop_push(oot, 1); }}", b=LIST * 3)
    with pytest.raises(clcoop.BuildError, match=r"a\.h:3: 'oot' is not a list"):
        pushed(queue, "#include <a.h>", include_dirs=[folder])
    with pytest.raises(clcoop.BuildError, match=r"^line 2: .*'VALUE'") as caught:
        pushed(queue, "#include <b.h>", include_dirs=[folder])
    assert caught.value.line == 2
    with pytest.raises(clcoop.BuildError, match=r"^line 2: .*none\.h"):
        pushed(queue, '\n#include "none.h"', include_dirs=[folder])


def test_guards_cycles_templates_and_dead_branches(queue, tmp_path):
    write(
        tmp_path,
        a='#ifndef A\n#define A\n#include "b.h"\nconstant int a = 1;\n#endif',
        b='#pragma once\n#include "a.h"\nconstant int b = 20;',
        late=f"#pragma once\n#include <b.h>\n{LIST}constant int late = 300;",
        template="#ifndef STEP\n#define STEP 1000\n#endif\nconstant int NAME = STEP;\n#undef NAME",
    )
    source = """#include "a.h"
    #include "b.h"
    #if 0
    #include "late.h"
    #include "missing.h"
    #include <clcoop/missing.h>
    #endif
    #include "late.h"
    #define NAME first
    #include "template.h"
    #define NAME second
    #include "template.h"
    #define VALUE a + b + late + first + second"""
    assert pushed(queue, source, include_dirs=[tmp_path]) == 2321


def test_headers_that_include_one_another_do_not_multiply(tmp_path):
    for n in range(40):
        others = "".join(f'#include "h{other}.h"\n' for other in reversed(range(n)))
        write(tmp_path, **{f"h{n}": f"#ifndef H{n}\n#define H{n}\n{others}int f{n}();\n#endif"})
    assert gather('#include "h39.h"', [tmp_path]).text.count("int f") == 40


@pytest.mark.parametrize(
    "header",
    [
        b'#if __has_include("two.h")\n#define VALUE 2\n#endif',
        b'#define NAME "two.h"\n#include NAME\n#include "two.h"',
        b"#ifdef OTHER\n#pragma once\n#endif\n#ifdef SEEN\n#define VALUE 2\n#endif\n#define SEEN",
        b'#ifndef A\n#define A\n#include "two.h"\n#undef A\n#endif',
        b'#ifndef AGAIN\n#define AGAIN\n#include "a.h"\n#else\n#define VALUE 2\n#endif',
    ],
)
def test_headers_that_only_a_preprocessor_can_follow(queue, tmp_path, header):
    (tmp_path / "sub").mkdir()
    write(tmp_path, two="#define VALUE 1", **{"sub/two": "#pragma once\nenum { VALUE = 2 };"})
    (tmp_path / "sub/a.h").write_bytes(header)
    assert pushed(queue, LIST + "#include <sub/a.h>\n" * 2, include_dirs=[tmp_path]) == 2


def test_a_header_that_a_macro_names_is_rebuilt_too(queue, tmp_path):
    for value in (1, 2):
        write(tmp_path, a=f"{LIST}#define VALUE {value}")
        options = {"defines": {"HEADER": "<a.h>"}, "include_dirs": [tmp_path]}
        assert pushed(queue, "#include HEADER", **options) == value


@pytest.mark.parametrize("text", [b"\xef\xbb\xbf#define VALUE 5\r\n", b"// \xe9\r#define VALUE 5"])
def test_headers_as_editors_save_them(queue, folder, text):
    (folder / "a.h").write_bytes(text)
    assert pushed(queue, f"{LIST}#include <a.h>", include_dirs=[folder]) == 5


@pytest.mark.parametrize("warnings", ["-w", "-Werror"])
def test_type_checks_use_the_options_and_headers_of_the_build(queue, folder, monkeypatch, warnings):
    write(folder, a="typedef REAL real; typedef struct { char tag; char more; int key; } item;")
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-DREAL=float")
    source = "#include <a.h>\nkernel void f(global real *x, global item *y) { *x = 2; }"
    kernel = clcoop.build(queue, source, options=[warnings], include_dirs=[folder]).f
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-DREAL=int")
    (folder / "a.h").unlink()
    kernel(queue, 1, None, x := zeros(queue, 1, np.float32), None)
    assert x.get() == 2
    with pytest.raises(TypeError, match="needs float32"):
        kernel(queue, 1, None, zeros(queue, 1), None)
    with pytest.raises(TypeError, match="lacks the field"):
        kernel(queue, 1, None, x, zeros(queue, 1, np.dtype([("tag", "i1"), ("key", "i4")], True)))


def test_hiding_warnings_hides_no_misuse(queue):
    with pytest.raises(clcoop.BuildError, match=r"line 1: .*careful"):
        clcoop.build(queue, "#warning careful\nkernel void warned() {}", options="-Werror")
    clcoop.build(queue, "#warning careful\nkernel void warned() {}", options="-w")
    source = (
        "void g(COOP_LIST(int, a)) {} kernel void f(COOP_LIST(float, b)) { g(COOP_LIST_ARG(b)); }"
    )
    for _ in range(2):  # the second may come from the driver's cache
        with pytest.raises(clcoop.BuildError, match="incompatible"):
            clcoop.build(queue, LIST + source, options="-w")


def test_bad_options_are_refused(queue, tmp_path):
    for source, options, error, text in [
        ("", {"options": [3]}, TypeError, "options must be"),
        ("", {"options": {"N": 3}}, TypeError, "options must be"),
        ("", {"include_dirs": [tmp_path / "none"]}, ValueError, "none is not a folder"),
        (PUSH, {"options": ["-cl-no-such-option"]}, ValueError, "-cl-no-such-option"),
    ]:
        with pytest.raises(error, match=text):
            clcoop.build(queue, source, **options)


@pytest.mark.large
def test_the_environments_options_reach_only_users_programs(queue, tmp_path):
    code = """
import numpy as np, clcoop
queue = clcoop.default_queue()
clcoop.build(queue, "#ifndef MINE\\n#error\\n#endif")
print(clcoop.reduce(np.float32([1, np.nan, 2]), "max").get(), clcoop.Grid(queue).max_groups)"""
    options = "-cl-fast-relaxed-math -cl-std=CL1.2 -DMINE"
    result = run_python("-c", code, PYOPENCL_BUILD_OPTIONS=options, CLCOOP_CACHE_DIR=str(tmp_path))
    usual = clcoop.Grid(clcoop.default_queue()).max_groups
    assert result.stdout.split() == ["nan", str(usual)], result.stderr


@pytest.mark.large
@pytest.mark.parametrize("standard", ["-cl-std=CL1.2", "-cl-std=CL2.0"])
def test_structures_agree_with_another_standard(queue, heaps, standard):
    def built(name):
        return clcoop.build(queue, (ROOT / "tests/kernels" / name).read_text(), options=standard)

    grid, x = clcoop.Grid(queue), upload(queue, np.arange(5000, dtype=np.int32))
    built("grids.cl").rotate_often(queue, None, None, grid, x, zeros(queue, 5000), 5000, 20)
    grid.check()
    assert np.array_equal(x.get(), np.roll(np.arange(5000), 40 * 2501) + 40)

    other, heap = Heaps.__new__(Heaps), clcoop.Heap(queue, 2**20)
    other.queue, other.program = queue, built("heaps.cl")
    for taker, giver in [(heaps, other), (other, heaps), (other, other)]:
        refs = taker.take(heap, [48] * 10_000 + [2**17])
        assert refs.all()
        giver.give(heap, refs)
        assert heap.used == 0

    out = clcoop.List(queue, np.int32, 640)
    built("lists.cl").mixed(queue, 320, 64, np.full(320, 2, np.int32), out)
    assert ordered(out) == sorted([*range(320)] * 2)


# ---- Whether a line is an #include, as the compiler sees it

BEFORE = [
    *("", " \t", "/* a */", "/* a\n b */ ", "/* a */ /*\n*/", "\\\n", "/\\\n* a *\\\n/"),
    *("// a\n", "// /*\n", "/* // */", "#define SKIP \\\n", "#pragma a /*\n*/"),
    *('#define TEXT "/*"\n', "#define QUOTE '\"' // \"\n", "#if 0\ndon't /*\n#endif\n"),
    *('#define URL "a//b" /*\n*/\n', '#define ESCAPE "\\" /*"\n'),
]
DIRECTIVES = [
    *('#include "{}"', "#include<{}>", "# \tinclude <{}>", "#/**/include/* a\n*/<{}>"),
    *(
        "#inc\\\nlude \\\n<{}>",
        "%:include <{}>",
        "// a \\\n#include <{}>\n",
        "/* #include <{}> */",
        "/*\n#include <{}>\n*/",
    ),
]
AFTER = ["", " ", " // a", " /* a\n b */", " // a \\\n b", " /**/ // it's"]


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
@pytest.mark.parametrize("seed", range(5))
def test_random_includes_are_found_as_the_compiler_finds_them(queue, tmp_path, seed):
    choose, lines, tests = random.Random(seed).choice, [], []
    for n, name in enumerate(["clcoop/platform.h", *(f"h{n}.h" for n in range(1, 60))]):
        macro = f"SEEN{n}" if n else "COOP_LINE_BYTES"
        write(tmp_path, **{f"h{n}": f"#define {macro}"})
        lines.append(choose(BEFORE) + choose(DIRECTIVES).format(name) + choose(AFTER))
        tests.append(f"#ifdef {macro}\nseen[{n}] = 1;\n#endif")
    source = "\n".join([*lines, "kernel void f(global int *seen) {", *tests, "}"])
    folders, found, expected = [tmp_path, clcoop.get_include()], zeros(queue, 60), zeros(queue, 60)
    plain = cl.Program(queue.context, source).build([f"-I{each}" for each in folders], None, False)
    plain.f(queue, (1,), None, expected.data).wait()
    assert gather(source, folders).is_whole  # so the compiler is told of no folder
    clcoop.build(queue, source, include_dirs=tmp_path).f(queue, 1, None, found)
    assert found.get().tolist() == expected.get().tolist()
    assert 10 < found.get().sum() < 55
