"""Coefficients, several fields in stages, sources and probes."""

import numpy as np
import pytest
from helpers import is_simulator, upload
from stencil_oracle import (
    YEE_KEPT,
    agrees,
    close,
    electric,
    fill_for,
    grid_shape,
    heat,
    magnetic,
    noise,
    star,
    step,
    yee,
)

import clcoop

variety = pytest.mark.variety
heavy = [variety, pytest.mark.large]
freezes = pytest.mark.filterwarnings('ignore:boundary="fixed" keeps more cells')


def conduct(u, k):
    down, right = (u[1, 0] - u) * np.minimum(k[1, 0], k), (u[0, 1] - u) * np.minimum(k[0, 1], k)
    return u + (down - down[-1, 0]) + (right - right[0, -1])


@pytest.mark.parametrize(
    "boundary",
    ["constant", *(pytest.param(b, marks=heavy) for b in ("fixed", "periodic", "reflect", "edge"))],
)
def test_coefficients_and_values_between(queue, boundary):
    shape = grid_shape(queue, 2)
    options = {"boundary": boundary, "fill": fill_for(boundary)}
    agrees(queue, conduct, noise(shape), noise(shape, seed=1) / 4, steps=5, depth=3, **options)


@variety
@pytest.mark.large
def test_an_insulated_plate_keeps_its_heat(queue):
    u, k = noise((20, 30), np.float64), noise((20, 30), np.float64, 1) / 4
    result = clcoop.stencil(conduct, boundary="symmetric")(u, k, steps=20, queue=queue).get()
    assert result.sum() == pytest.approx(u.sum(), rel=1e-12)
    assert result.std() < u.std() / 2


@variety
def test_coefficients_broadcast_and_have_any_real_type(queue):
    def blend(u, mask, row, column, kind, small, whole):
        mean = (u[0, 1] * row[0, -1] + u[-1, 0] * column[1, 0] + small[0, 1] * whole) / 3
        return np.where(mask[1, 1], u, mean * (kind[0, -1] % 2))

    shape = grid_shape(queue, 2)
    others = (
        noise(shape, seed=1) > 0.7,
        noise(shape[1], np.float64),
        noise((shape[0], 1)),
        np.random.default_rng(0).integers(-(2**62), 2**62, shape),
        noise(shape, np.float16),
        np.array(0.5, np.float32),
    )
    agrees(queue, blend, noise(shape), *others, steps=3, depth=2, boundary="periodic")


def kick(u, v, c):
    return u, v + c * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u)


def drift(u, v, c):
    return u + v * 0.5, v


def wave_in_place(u, v, c):
    v += c * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u)
    u[0, 0] = u + v * 0.5
    return u, v


def leapfrog(u, previous, c):
    return 2 * u - previous + c * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u), u


def run_both(
    queue, function, stages, fields, others, kept, *, steps, depth, sources=(), probes=(), **sides
):
    """Sources are (field, points, values), and probes (field, points)."""
    recorders = [clcoop.Probe(points, field=field) for field, points in probes]
    results = clcoop.stencil(function, **sides)(
        *(upload(queue, field) for field in fields),
        *others,
        steps=steps,
        depth=depth,
        sources=[clcoop.Source(points, values, field=field) for field, points, values in sources],
        probes=recorders,
    )
    records = [[] for _ in probes]
    for number in range(steps):
        fields = step(stages, fields, others, sides["boundary"], kept, sides.get("fill", 0))
        for field, points, values in sources:
            np.add.at(fields[field], tuple(np.transpose(points)), values[number])
        for record, (field, points) in zip(records, probes, strict=True):
            record.append(fields[field][tuple(np.transpose(points))])
    for result, field in zip(results if len(fields) > 1 else [results], fields, strict=True):
        close(result.get(), field)
    for recorder, record in zip(recorders, records, strict=True):
        close(recorder.get(), np.array(record))


def fields_of(shape, count, dtype=np.float32):
    return [noise(shape, dtype, seed) for seed in range(count)]


def scattered(shape, count, seed):
    """With the corners, a repeated cell, and negative indices."""
    points = np.random.default_rng(seed).integers(0, shape, (count, len(shape)))
    return np.vstack([points, points[:1], [0] * len(shape), [-1] * len(shape)])


def points_for(queue, shape, fields, steps):
    count = 4 if is_simulator(queue.device) else 60
    sources = [(f, scattered(shape, count, f), noise((steps, count + 3), seed=f)) for f in fields]
    sources.append((fields[0], scattered(shape, 2, 9), noise(steps)))
    probes = [(f, scattered(shape, count, seed)) for f in fields for seed in (f, 20)]
    return {"sources": sources, "probes": probes, "steps": steps}


@freezes
@pytest.mark.parametrize("boundary", ["fixed", pytest.param("constant", marks=heavy)])
def test_a_wave_in_two_stages(queue, boundary):
    fields = fields_of(grid_shape(queue, 2), 2)
    options = {"boundary": boundary, "fill": np.multiply((1, -1), fill_for(boundary))}
    run_both(
        queue, wave_in_place, [kick, drift], fields, [0.3], [1, 1], steps=5, depth=3, **options
    )


@variety
def test_a_field_may_become_another(queue):
    shape = grid_shape(queue, 2)
    fields, c = fields_of(shape, 2, np.float64), noise(shape, np.float64) / 4
    options = {"boundary": "fixed", **points_for(queue, shape, [0, 1], 5)}
    run_both(queue, leapfrog, [leapfrog], fields, [c], [1, 0], depth=2, **options)


@freezes
@pytest.mark.parametrize(
    "boundary",
    ["fixed", *(pytest.param(b, marks=heavy) for b in ("periodic", "constant", "reflect"))],
)
def test_yee(queue, boundary):
    shape = (3, 4, 8) if is_simulator(queue.device) else (23, 70, 92)
    options = {"boundary": boundary, **points_for(queue, shape, [2, 3], 3)}
    depth = None if is_simulator(queue.device) or boundary == "reflect" else 2
    run_both(
        queue,
        yee,
        [magnetic, electric],
        fields_of(shape, 6),
        [0.4],
        YEE_KEPT,
        depth=depth,
        **options,
    )


@freezes
def test_yee_without_a_ring(queue, cell_by_cell):
    shape = (3, 4, 5) if is_simulator(queue.device) else (5, 9, 11)
    options = {"boundary": ("fixed", "constant", "reflect"), **points_for(queue, shape, [2, 3], 3)}
    run_both(
        queue, yee, [magnetic, electric], fields_of(shape, 6), [0.4], YEE_KEPT, depth=1, **options
    )


@pytest.mark.parametrize(
    ("rank", "boundary"),
    [
        (2, "periodic"),
        *(pytest.param(2, each, marks=heavy) for each in ("fixed", "constant", "reflect")),
        pytest.param(1, "symmetric", marks=variety),
        pytest.param(3, "periodic", marks=heavy),
        pytest.param(3, "reflect", marks=heavy),
    ],
)
def test_sources_and_probes_act_at_every_step(queue, rank, boundary):
    function = star(rank, 1)
    for shape in (grid_shape(queue, rank), (4,) * rank):
        options = {"boundary": boundary, **points_for(queue, shape, [0], 7)}
        run_both(queue, function, [function], [noise(shape)], [], [1], depth=5 - rank, **options)


def test_one_point_and_fields_by_name(queue):
    source = clcoop.Source((2, 3), [1, 0, 4], field="u")
    one, none, pair = clcoop.Probe((2, 3)), clcoop.Probe([]), clcoop.Probe([(2, 4), (0, 0)])
    u = upload(queue, np.zeros((5, 8), np.float32))
    clcoop.stencil(heat)(u, 0.125, steps=3, sources=source, probes=[one, none, pair])
    assert one.get().tolist() == [1, 0.5, 4.3125]
    assert pair.get().tolist() == [[0, 0], [0.125, 0], [0.125, 0]]
    assert none.get().shape == (3, 0)


@variety
def test_points_of_a_line_are_plain_indices(queue):
    one, two = clcoop.Probe(1), clcoop.Probe([1, 2])
    move = clcoop.stencil(lambda u: u[-1], boundary="constant")
    move(np.zeros(4), steps=3, sources=clcoop.Source(0, [5, 6, 7]), probes=[one, two], queue=queue)
    assert (one.get().tolist(), two.get().tolist()) == ([0, 5, 6], [[0, 0], [5, 0], [6, 5]])
