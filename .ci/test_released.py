"""What was released still works with the checkout's code. `.ci/run released` runs this.

CLCOOP_TEST_RELEASE names a folder with the released commit's files. Its manual and examples run
as they are. Its own code runs only in `test_tuning_files`, to write them.
"""

import dataclasses
import inspect
import json
import os
import re
from pathlib import Path

import pytest
from helpers import ROOT, c_compiler, c_settings, run, run_python
from manual import C_NAME, c_names, pages_with_snippets, run_snippets

import clcoop
from clcoop.runtime.device import probes
from clcoop.tuning import saved
from clcoop.tuning.knobs import FAMILIES
from clcoop.tuning.look_up import look_up

RELEASE = Path(os.environ["CLCOOP_TEST_RELEASE"]).resolve()
REFERENCE = (RELEASE / "docs/reference.md").read_text()
PYTHON_ROWS = re.findall(r"^\| \[`(\w+)(\(.*\))?`\](.*)", REFERENCE, re.MULTILINE)


@pytest.fixture(scope="session")
def queue():
    return clcoop.default_queue()


def test_it_is_the_new_code_that_runs():
    """Here, and in a process that starts among the released files."""
    elsewhere = run_python("-c", "import clcoop; print(clcoop.__file__)", cwd=RELEASE / "examples")
    for file in (clcoop.__file__, elsewhere.stdout.strip(), clcoop.get_include()):
        assert Path(file).resolve().is_relative_to(ROOT / "src/clcoop")
    assert not RELEASE.is_relative_to(ROOT)


# ---- The manual and the examples


@pytest.mark.parametrize("page", pages_with_snippets(RELEASE))
def test_snippets(page, queue, tmp_path):
    run_snippets(page, queue, tmp_path)


# A triangle of 0, 1 and 2, an edge on to 3, and a vertex alone.
GRAPH = "%%MatrixMarket matrix coordinate real general\n5 5 4\n1 2 1\n2 3 1\n1 3 5\n3 4 2.5\n"
# Each example's arguments, and a pattern of what it prints if it is right.
EXAMPLES = {
    "bfs": ("graph.mtx", "4 of 5 vertices reached, in 3 levels"),
    "cavity": ("", r"(.* [+-]0\.\d\d%\n){8}"),
    "components": ("graph.mtx", "^2 components"),
    "conjugate_gradients": ("--side 16", r"relative residual [\d.]+e-(0[89]|1\d)"),
    "dynamic_graph": ("--vertices 3000 --megabytes 2 --debug", "as NumPy has(?s:.*)\n0 bytes are"),
    "gauss_jordan": ("--size 40", r"differs from NumPy's by [\d.]+e-1\d"),
    "gauss_seidel": ("--cubes 3", "A serial sweep agrees"),
    "heat": ("--side 48", r"(step \d+: mean temperature \d+\.\d\d\n){4}"),
    "image_filter": ("--boundary periodic", "SciPy agrees"),
    "mandelbrot": ("--side 128", r"^\w+ 1\.(49|5[0-2])"),
    "neighbours": ("--points 1500", "cKDTree agrees"),
    "shortest_paths": ("graph.mtx", r"4 of 5 vertices reached, the farthest at 4\.5"),
    "transpose": ("--shape 200 131", "NumPy agrees"),
    "triangles": ("graph.mtx", "^1 triangles"),
    "triangular_solve": ("", "SciPy agrees"),
}
SCRIPTS = [file for file in sorted(RELEASE.glob("examples/*.py")) if "__main__" in file.read_text()]


@pytest.mark.parametrize("name", sorted({*EXAMPLES, *(script.stem for script in SCRIPTS)}))
def test_example(name, tmp_path):
    arguments, pattern = EXAMPLES[name]
    (tmp_path / "graph.mtx").write_text(GRAPH)
    result = run_python(RELEASE / f"examples/{name}.py", *arguments.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert re.search(pattern, result.stdout), result.stdout


def test_the_c_example(queue, tmp_path):
    example, include, program = RELEASE / "examples/c", clcoop.get_include(), tmp_path / "primes"
    c_compiler("-I", include, example / "primes.c", f"{include}/clcoop/host.c", "-o", program)
    result = run(program, include, example / "primes.cl", **c_settings(queue))
    assert result.stdout.startswith("9592 primes, whose digits add up to 217360\n"), result.stderr
    assert result.stdout.endswith(" 0 bytes leaked\n")


# ---- The reference


def assert_takes(function, arguments):
    """Every call that suits `arguments` still means the same. Options may have been added."""
    old = list(inspect.signature(eval(f"lambda {arguments[1:-1]}: None")).parameters.values())
    new = {
        name: each.replace(annotation=each.empty)
        for name, each in inspect.signature(function).parameters.items()
        if name != "self" and each.kind is not each.VAR_KEYWORD
    }
    for each in old:  # one that was needed may now have a default
        if each.default is each.empty and each.name in new:
            new[each.name] = new[each.name].replace(default=each.empty)
    assert [new.get(each.name) for each in old] == old
    positional = [each.name for each in old if each.kind < each.KEYWORD_ONLY]
    assert list(new)[: len(positional)] == positional
    for name in new.keys() - {each.name for each in old}:
        assert new[name].default is not inspect.Parameter.empty, f"{name} is new, and needed"


@pytest.mark.parametrize(("name", "arguments", "row"), PYTHON_ROWS, ids=[r[0] for r in PYTHON_ROWS])
def test_python_name(name, arguments, row):
    assert name in clcoop.__all__
    thing = getattr(clcoop, name)
    if arguments:
        assert_takes(thing, arguments)
    if call := re.search(r"Called as `\w+(\(.*?\))`", row):
        assert_takes(thing.__call__, call[1])
    if "`len()`" in row:
        assert hasattr(thing, "__len__")
    members = set(dir(thing))
    if dataclasses.is_dataclass(thing):
        members |= {field.name for field in dataclasses.fields(thing)}
    if inspect.isclass(thing) and issubclass(thing, BaseException):
        members |= set(inspect.signature(thing.__init__).parameters)
    for member, given in re.findall(r"`\.(\w+)(\(.*?\))?`", row):
        assert member in members
        if given:
            assert_takes(getattr(thing, member), given)


def test_no_python_name_was_passed_over():
    package = (RELEASE / "src/clcoop/__init__.py").read_text()
    exported = re.search(r"__all__ = \[.*?\]", package, re.DOTALL)
    assert {row[0] for row in PYTHON_ROWS} == set(re.findall(r'"(\w+)"', exported[0]))
    assert isinstance(clcoop.__version__, str)


def test_c_names():
    assert set(re.findall(f"`({C_NAME})`", REFERENCE)) - c_names() == set()


@pytest.mark.parametrize(
    ("header", "settings"),
    [
        ("group", {"OP(a, b)": "a + b", "IDENTITY": 0}),
        ("grid", {"OP(a, b)": "a + b", "IDENTITY": 0}),
        ("tile", {"WIDTH": 8, "HEIGHT": 8, "ITEMS": 4}),
        ("ring", None),
    ],
)
def test_c_names_that_are_made_from_a_users(header, settings, tmp_path):
    code = clcoop.plan_ring([[]], batch=1).code("mine")
    if settings:
        settings = {"NAME": "mine", "TYPE": "int", **settings}
        code = "".join(f"#define COOP_{header.upper()}_{k} {v}\n" for k, v in settings.items())
        code += f"#include <clcoop/{header}.h>\n"
    (tmp_path / "a.c").write_text(code)
    expanded = run("cc", "-E", "-I", clcoop.get_include(), tmp_path / "a.c").stdout
    (row,) = re.findall(rf"^\| \[`{header}\.h`.*After .* name: (.*)", REFERENCE, re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", row)) - set(re.findall(r"\bmine(\w+)", expanded)) == set()


def test_commands_and_variables():
    rows = re.findall(r"^\| \[`clcoop (\w+)`\](.*)", REFERENCE, re.MULTILINE)
    assert len(rows) == 4
    for command, row in rows:
        result = run_python("-m", "clcoop", command, "--help")
        assert result.returncode == 0, result.stderr
        assert set(re.findall(r"--\w+", row)) <= set(re.findall(r"--\w+", result.stdout))
    assert run_python("-m", "clcoop", "--version").stdout == f"clcoop {clcoop.__version__}\n"
    code = "".join(file.read_text() for file in Path(clcoop.__file__).parent.rglob("*.py"))
    for variable in re.findall(r"`((?:PYOPENCL|CLCOOP)_\w+)`", REFERENCE):
        assert f'"{variable}"' in code


# ---- Tuning files

GPU = {"name": "A GPU", "runtime": "A runtime", "driver": "1.0", "path": "gpu", "is_cpu": False}
# For the released code. Cache after cache gets the next value of every knob of every family, for
# this CPU and for a GPU, until each value has been written.
WRITER = f"""
import json, os, sys
import clcoop
from clcoop.runtime import probes
from clcoop.tuning import knobs, saved

assert clcoop.__file__.startswith({os.fspath(RELEASE)!r})
device, written = clcoop.default_queue().device, []
for subject in (saved.Subject.of(device, probes.path_of(device)), saved.Subject(**{GPU})):
    space = {{name: knobs.knobs_of(name, subject.is_cpu) for name in knobs.FAMILIES}}
    for turn in range(max(len(values) for each in space.values() for values in each.values())):
        folder = os.environ["CLCOOP_CACHE_DIR"] = os.path.join(sys.argv[1], str(len(written)))
        settings = {{
            name: {{knob: values[turn % len(values)] for knob, values in each.items()}}
            for name, each in space.items()
        }}
        for name in settings:
            saved.store(subject, name, settings[name])
        written.append((folder, subject.is_cpu, settings))
print(json.dumps(written))
"""


def test_tuning_files(queue, tmp_path, monkeypatch):
    old = {"PYTHONPATH": os.fspath(RELEASE / "src"), "CLCOOP_CACHE_DIR": os.fspath(tmp_path)}
    result = run_python("-c", WRITER, tmp_path, **old)
    assert result.returncode == 0, result.stderr
    written = json.loads(result.stdout)
    assert {is_cpu for _, is_cpu, _ in written} == {True, False}
    here = saved.Subject.of(queue.device, probes.path_of(queue.device))
    for folder, is_cpu, settings in written:
        monkeypatch.setenv("CLCOOP_CACHE_DIR", folder)
        saved.tuning_of.cache_clear()
        tuning = saved.load(here if is_cpu else saved.Subject(**GPU))
        assert (tuning.problem, json.loads(json.dumps(tuning.settings))) == ("", settings)
        for name, knobs in tuning.settings.items():
            family = FAMILIES[name]
            policy = look_up(family, queue.device)
            if not is_cpu:  # no GPU is here to look it up for
                policy = dataclasses.replace(family["default"], **knobs)
            assert {knob: getattr(policy, knob) for knob in knobs} == knobs
    saved.tuning_of.cache_clear()
