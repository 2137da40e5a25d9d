"""Generates the code that grid.cl lists, and builds a stencil's kernels."""

from pathlib import Path

from clcoop.dispatch.programs import Kernels, Settings, build_entry, for_each
from clcoop.expr.tracer.code import Code, value_of
from clcoop.expr.tracer.graph import Step
from clcoop.expr.tracer.stages import Read, Stage
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType
from clcoop.stencils.planning.boundaries import RULES
from clcoop.stencils.planning.scheme import Scheme

_OWN_BYTES, _ARRAY_BYTES = 256, 48  # of a kernel's arguments, at most


def argument_room(target: Target, arrays: int) -> int:
    """The bytes that are left of a kernel's arguments, for scalars."""
    return int(target.device.max_parameter_size) - _OWN_BYTES - _ARRAY_BYTES * arrays


def buffers_scalars(target: Target, scheme: Scheme) -> bool:
    return scheme.scalars.size > argument_room(target, scheme.inputs)


def register_limit(target: Target, registers: int) -> tuple[str, ...]:
    """The options for a build whose work-items may take so many."""
    return (f"-cl-nv-maxrregcount={registers}",) * (target.path.name == "nvidia")


def build(
    target: Target,
    scheme: Scheme,
    stages: tuple[Stage, ...],
    entry: str,
    own_settings: Settings,
    *,
    lanes: int = 1,
    own_code: str = "",
    options: tuple[str, ...] = (),
) -> Kernels:
    rules = [RULES[rule] for sides in scheme.sides for rule in sides]
    settings = {
        "coordinate": "int",
        "LANES": lanes,
        "SCALARS_ARE_BUFFERED": buffers_scalars(target, scheme),
        "RANK": scheme.rank,
        "FIELD_COUNT": scheme.fields,
        "INPUT_COUNT": scheme.inputs,
        "PITCH_ITEMS": 1,
        "RESTRICT": "restrict",
        "RULES": f"({' | '.join(f'{rule} << {4 * place}' for place, rule in enumerate(rules))})",
        "LARGEST_RADIUS": max(scheme.radii),
        **{f"RADIUS_{axis}": radius for axis, radius in zip("ZYX", scheme.radii, strict=True)},
        "STRIDED_INPUTS": f"{sum(1 << array for array in scheme.strided)}UL",
        "POINTED_FIELDS": f"{sum(1 << field for field in scheme.pointed)}UL",
        **own_settings,
    }
    code = _code(scheme, stages, lanes) + own_code
    return build_entry(target, Path(__file__).with_name(entry), settings, code, options=options)


def _code(scheme: Scheme, stages: tuple[Stage, ...], lanes: int) -> str:
    one, many = Code({}), Code({}, lanes)
    parts = [f"typedef {one.stored_type(scheme.dtype)} item;\n"]
    parts += [
        f"typedef {one.stored_type(dtype)} array{number}_item;"
        f" typedef {many.stored_type(dtype)} array{number}_lanes;\n"
        for number, dtype in enumerate(scheme.array_dtypes)
    ]
    parts.append(f"typedef struct {{ {scheme.scalars.fields()} }} scalar_values;\n")
    helpers: dict[str, str] = {}
    macros = [_stage(scheme, n, stage, lanes, helpers) for n, stage in enumerate(stages)]
    fields, inputs = range(scheme.fields), range(scheme.inputs)
    arrays = [(n, f"input{n}", n if n in fields else -1) for n in inputs]
    arrays += [(scheme.inputs + field, f"outputs[{field}]", field) for field in fields]
    lists = [
        for_each("INPUT", zip(inputs)),
        for_each("FIELD", zip(fields)),
        for_each("ARRAY", arrays),
        for_each("STAGE", enumerate(stage.field for stage in stages)),
        for_each("MOVE", scheme.moves.items()),
        f"#define PLUS(a, b) {_sum(scheme.dtype)}\n",
    ]
    return "".join([*parts, *helpers.values(), "\n", *macros, *lists, _kept(scheme)])


def _stage(scheme: Scheme, number: int, stage: Stage, lanes: int, helpers: dict[str, str]) -> str:
    """A macro, so that each read stands where it is needed, and not all before the first sum."""
    code = Code(dict(enumerate(stage.steps)), lanes)

    def given(step: Step) -> str:
        if isinstance(step.detail, Read):
            return "READ(reader, {}, {}, {}, {})".format(step.detail.array, *step.detail.offset)
        return f"(scalars)->{scheme.scalars.field(step)}"

    body = f"{code.statements(given)}    result = {value_of(stage.result)};"
    helpers |= code.helpers
    lines = [
        f"#define STAGE{number}(result, scalars, reader) do {{",
        *body.splitlines(),
        "} while (0)\n",
    ]
    return " \\\n".join(lines)


def _sum(dtype: DType) -> str:
    """As NumPy adds two items."""
    return {"f": "(a + b)", "b": "(a | b)"}.get(dtype.kind, "(item)((ulong)a + (ulong)b)")


def _kept(scheme: Scheme) -> str:
    """An expression, since a table would not fold into the kernels."""
    counts = scheme.kept.reshape(-1)
    index = "(6 * (field) + 2 * (axis) + (side))"
    cases = "".join(f"{index} == {n} ? {count} : " for n, count in enumerate(counts) if count)
    return f"#define KEPT(field, axis, side) ({cases}0)\n"
