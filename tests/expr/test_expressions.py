"""Users' OpenCL C expressions: Python numbers, ``~``, pointers and indices."""

import random

import numpy as np
import pyopencl as cl
import pyopencl.tools
import pytest
from helpers import many, same, upload, zeros
from pyopencl import cltypes

import clcoop
from clcoop import select

pytestmark = pytest.mark.host
NAN = np.float32([1, np.nan, 3])


@pytest.mark.parametrize(
    ("items", "keep", "args", "kept"),
    [
        (np.uint32([0, 1, 9]), "x > c - r", {"c": 1, "r": 2}, [0, 1, 9]),
        (np.uint64([0, 1, 9]), "x > c - r", {"c": 1, "r": 2}, [0, 1, 9]),
        (np.uint64([0, 2**64 - 1]), "x < c + 1 && x != -c", {"c": 2**64 - 1}, [0, 2**64 - 1]),
        (np.uint64([1, 2]), "x & ~c", {"c": 1}, [2]),
        (np.uint32([0, 9]), "x > (i ? c : r) - s", {"c": 1, "r": 2, "s": 3}, [0, 9]),
        (np.uint32([0, 9]), "x >= max(c - r, 0) + (x > 5) * c - r", {"c": 1, "r": 2}, [0, 9]),
        (np.uint32([2**32 - 256, 1]), "(x & ~m) == ~m", {"m": 255}, [2**32 - 256]),
        (np.uint64([2**64 - 1, 1]), "x == ~(c - c)", {"c": 3}, [2**64 - 1]),
        (np.uint32([0, 1]), "x + (c - r) < 0", {"c": 1, "r": 2}, [0]),
        (np.int32([1, 9]), "i < 5 && (n < 0 ? x > 1 >> -n : x > 1 << n)", {"n": 2}, [9]),
        (np.float32([1, 9]), "x < c * c", {"c": 1e30}, [1, 9]),
        (np.int32([1, 2**31 - 1]), "x < c * c", {"c": 10**5}, [1, 2**31 - 1]),
        (np.int64([1, 2**40]), "x == 1 << c", {"c": 40}, [2**40]),
        (np.int32([-3, -4, -1]), "x == c / r || x == c % r", {"c": -7, "r": 2}, [-3, -1]),
        (np.int32([1, 2]), "r == 0 || x > c / r", {"c": 1, "r": 0}, [1, 2]),
        (np.float32([0, 1]), "x == a - b", {"a": 2.0**24 + 1, "b": 2.0**24}, [1]),
        (np.float32([0.1, 0.2]), "x == t && i > t - 1", {"t": 0.1}, [0.1]),
        (np.float32([1, 4]), "pow(x, t) > sqrt(t) && min(x, t) > 0", {"t": 2.0}, [4]),
    ],
)
def test_python_numbers_keep_their_arithmetic(queue, items, keep, args, kept):
    same(select(items, keep, args=args, queue=queue), np.array(kept, items.dtype))


def test_new_numbers_may_need_another_type(queue):
    x = upload(queue, np.uint32([0, 1, 9]))
    for c, r, count in [(3, 1, 1), (1, 3, 3), (2**40, 1, 0), (1, 1, 2)]:
        assert len(select(x, "x > c - r", args={"c": c, "r": r})) == count
    assert len(select(x, "x > c / r", args={"c": 4, "r": 2})) == 1
    with pytest.raises(ValueError, match="c / r cannot be computed"):
        select(x, "x > c / r", args={"c": 4, "r": 0})
    assert len(select(x, "i > 0 && x > c / r", args={"c": 4, "r": 2})) == 1
    with pytest.raises(clcoop.DeviceError, match="division by zero"):
        len(select(x, "i > 0 && x > c / r", args={"c": 4, "r": 0}))
    with pytest.warns(RuntimeWarning, match="outgrows the uint32"):
        assert len(select(x, "x * (c * c) >> 32", args={"c": 2**20})) == 2
    loop, u = clcoop.Loop(queue, ["u[i] = u[i] > c - r;"]), zeros(queue, 1, np.uint64)
    with pytest.raises(ValueError, match="is -1, which does not fit uint64"):
        select(u, "x + (c - r) > 5", args={"c": 1, "r": 2})
    loop.run(1, max_iterations=1, args={"u": u, "c": 2, "r": 1})
    with pytest.warns(RuntimeWarning, match="c - r is negative"):
        loop.run(1, max_iterations=1, args={"u": u, "c": 1, "r": 2})


@pytest.mark.parametrize(
    "keep",
    [
        *("~isnan(x)", "~(isfinite(x))", "~(x > 0 && i)", "~!x", "~(isnan(x) | isinf(x))"),
        *("~flag", "~truth", "~m[i]", "~(int)(x > 0)", "~s[i].ok", "~isnan(x) & ~isinf(x)"),
        *("i > 1 || ~signbit(x)", "~isnan(x) ? x > 1 : 0", "~any((float2)x > 0)"),
        *("~*(m + i)", "~isnan(((float2)x).y)", "~convert_int(x > 0)", "~(isnan(x) + isinf(x))"),
    ],
)
def test_inverting_a_truth_value_is_refused(queue, keep):
    args = {
        "flag": True,
        "truth": np.True_,
        "m": np.ones(3, np.int8),
        "s": np.ones(3, [("ok", "?")]),
    }
    with pytest.raises(ValueError, match="write !"):
        select(NAN, keep, args=args, queue=queue)


def test_inversions_that_are_right_are_kept(queue):
    same(select(NAN, "~isnan(x) & (i < 2)", queue=queue), NAN[:1])
    same(select(np.int8([0, -9]), "~x > 3 && (~x & ~0 & 8)", queue=queue), np.int8([-9]))
    vectors = np.float32([1, np.nan, 2, 3]).view(cltypes.float2)
    assert select(vectors, "all(~isnan(x))", indices=True, queue=queue).get().tolist() == [1]


def test_inversions_in_other_code(queue):
    def run(body=";", then="", until=None, preamble=""):
        loop = clcoop.Loop(queue, [clcoop.Phase(body, then=then)], until=until, preamble=preamble)
        loop.run(3, max_iterations=1, state={"done": False}, args={"x": upload(queue, NAN)})

    for code in [
        {"body": "if (~isnan(x[i])) x[i] = 0;"},
        {"body": "bool is_big = x[i] > 1; x[i] = ~is_big ? 0 : 1;"},
        {"body": "float2 z = 0; float y = z.x; int bad = isnan(y); if (~bad) x[i] = 0;"},
        {"body": "bool a = fmin(x[i], 0), b = a; if (~b) x[i] = 0;"},
        {"body": "if (~is_bad(x[i])) x[i] = 0;", "preamble": "bool is_bad(float y) { return y; }"},
        {"preamble": "float clean(float y) { return ~isnan(y) ? y : 0; }"},
        {"until": "~done"},
    ]:
        with pytest.raises(ValueError, match="write !"):
            run(**code)
    run("vec a = 1; x[i] = (~(a > 0) ? a : -a).x;", preamble="typedef int2 vec;\n#define level 2")
    run(preamble="int f(int a) { int m = a > 0; return m; } int g(int m) { return ~m ? 1 : 0; }")
    with pytest.warns(cl.CompilerWarning) as caught:
        run(then="done = ~done;")
    assert "write !" in str(caught[0].message)
    with pytest.raises(ValueError, match="write !"):
        clcoop.reduce(NAN, clcoop.Op("~isnan(a) ? a : b", np.nan), queue=queue)


def test_pointer_arithmetic_is_valid(queue):
    p = np.float32([1, 2, 3, 0, -1, -2, -3, 0])
    for keep in ("vload3(0, p + 4 * i).z > 0", "*(p + 4 * i) > 0", "vload2(0, &p[4 * i]).y > 0"):
        same(select(np.int32([7, 8]), keep, args={"p": p}, queue=queue), np.int32([7]))
    with pytest.raises(ValueError, match=r"write p\[i\]"):
        select(np.int32([7, 8]), "p + 1 > x", args={"p": p}, queue=queue)


def test_an_index_outside_an_array_is_an_error(queue):
    x, empty = upload(queue, np.arange(many(queue), dtype=np.int32)), np.int32([])
    for keep, v in [
        ("v[0] > 0", empty),
        ("*v > 0", empty),
        ("v[0].w[k + 1]", np.ones(4, [("w", "i4", 2)])),
        ("x != v[i - 1]", x),
        ("v[i + 64]", x),
        ("i < 9 || v[i - 9]", x[10:]),
        ("v[v[x] + k] >= 0", x),
    ]:
        kept = select(x, keep, args={"v": v, "k": 1}, ordered=v is empty)
        for result in (kept, clcoop.reduce(kept)):
            with pytest.raises(clcoop.DeviceError, match="index outside an array"):
                result.get()
    assert len(select(x, "n > 0 && v[n - 1] > 0", args={"v": empty, "n": 0})) == 0
    with pytest.raises(ValueError, match=r"has 0 items, but phases\[0\] uses v\[0\]"):
        clcoop.Loop(queue, ["x[i] = v[0];"]).run(1, max_iterations=1, args={"x": x, "v": empty})


def test_a_long_chain_is_no_deep_one(queue):
    keep = " || ".join(f"x == c + {2 * n}" for n in range(40)) + " || x == 999" * 1200
    assert len(select(np.arange(100), keep, args={"c": 1}, queue=queue)) == 40


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
def test_an_op_takes_pyopencls_declaration_of_its_struct(queue):
    def declared(name, fields):
        dtype, code = cl.tools.match_dtype_to_c_struct(queue.device, name, np.dtype(fields))
        return cl.tools.get_or_register_dtype(name, dtype), code

    span, inner = declared("op_span", [("low", np.int8), ("high", np.uint32)])
    stats, outer = declared("op_stats", [("span", span), ("sums", np.int64, 2)])
    preamble = f"""{inner}{outer}
    op_stats neutral(void) {{ T none = {{{{127, 0}}, {{0, 0}}}}; return none; }}
    op_stats merge(op_stats a, op_stats b) {{
        op_span span = {{min(a.span.low, b.span.low), max(a.span.high, b.span.high)}};
        a.span = span; a.sums[1] += b.sums[1];
        return a;
    }}"""
    items = np.array([((5, 5), (0, 1)), ((-2, 3), (0, 2)), ((9, 9), (0, 4))], stats)
    total = clcoop.scan(items, clcoop.Op("merge(a, b)", "neutral()", preamble=preamble)).get()[-1]
    assert (total["span"].tolist(), total["sums"][1]) == ((-2, 9), 7)

    own = "typedef struct { int p, q; } own; own add(own a, own b) { a.q += b.q; return a; }"
    op, items = clcoop.Op("add(a, b)", 0, preamble=own), np.ones(9, [("p", "i4"), ("q", "i4")])
    assert clcoop.reduce(items, op).get()["q"] == 9
    with pytest.raises(clcoop.BuildError, match="incompatible type"):
        clcoop.reduce(np.ones(9, [("p", "i4"), ("q", "f4")]), op)


# ---- Random expressions, against the compiler's own reading of them

NUMBERS = {"c": 7, "r": -3, "e": 2}
LEAVES = [
    *("x", "i", "c", "r", "e", "c", "r", "5", "0x1e", "010", "2L", "~c", "- r", "!e", "-x"),
    *("v[(c + i) % 8]", "v[e]", "*(v + e)", "s.c", "(long)r", "(char) x", "max(c, r)", "min(x, e)"),
    *("(c << e)", "(x >> 1)", "'a'", "vload2(0, v + e).y", "(int)sizeof(int)", "/* c */ r"),
]
OPERATORS = ["+", "-", "*", "+", "-", "&", "|", "^", "==", "!=", "&&", "||", "/ e +", "% c -"]


def random_expression(rng, depth):
    def operand():
        return (
            f"({random_expression(rng, depth - 1)})"
            if depth and rng.random() < 0.3
            else rng.choice(LEAVES)
        )

    operators = rng.choices(OPERATORS, k=rng.randrange(3))
    operators += [rng.choice(["<", ">=", ">"])] * (rng.random() < 0.3)
    operators += [f"? {operand()} :"] * (rng.random() < 0.3)
    rng.shuffle(operators)
    return operand() + "".join(f" {operator}\n{operand()}" for operator in operators)


@pytest.mark.large
@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")
@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_mean_what_the_compiler_says(queue, seed):
    rng, count = random.Random(seed), 40
    keep = " : ".join(
        f"i / 8 == {n} ? ({random_expression(rng, 2)}) == wanted[i]" for n in range(count)
    )
    x = np.random.default_rng(seed).integers(-9, 9, 8 * count)
    args = {"v": x[:8].copy(), "s": np.array((4,), [("c", np.int64)])[()]}
    source = f"""typedef struct {{ long c; }} record;
    kernel void f(global const long *xs, global const long *v, record s, long c, long r, long e,
                  global long *wanted) {{
        long i = get_global_id(0), x = xs[i];
        wanted[i] = {keep.replace(" == wanted[i]", "")} : 0;
    }}"""
    wanted = zeros(queue, x.size, np.int64)
    clcoop.build(queue, source).f(queue, x.size, None, x, *args.values(), *NUMBERS.values(), wanted)
    assert np.unique(wanted.get()).size > 20
    same(select(x, f"{keep} : 0", args=args | NUMBERS | {"wanted": wanted}), x)
