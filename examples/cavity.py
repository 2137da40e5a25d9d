"""Rings a metal box with a pulse, by Yee's scheme (FDTD), and compares its resonances with theory.

Lengths are in cells, and light's speed is 1.
"""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

import matrices
import numpy as np
import pyopencl.array as cla
import scipy.signal
from matplotlib.figure import Figure

import clcoop

BOX = np.array([34, 27, 19])
TIME_STEP = 0.5  # up to 1 / sqrt(3) is stable
RESONANCES = 8
ELECTRIC = ("ex", "ey", "ez")


# Along a metal wall the electric field stays zero: in the first cells, and just beyond the last.
@clcoop.stencil(boundary=[("interior", "constant")] * 3)
def yee(ex: Any, ey: Any, ez: Any, hx: Any, hy: Any, hz: Any, dt: float) -> tuple[Any, ...]:
    hx = hx - dt * ((ez[0, 1, 0] - ez) - (ey[0, 0, 1] - ey))
    hy = hy - dt * ((ex[0, 0, 1] - ex) - (ez[1, 0, 0] - ez))
    hz = hz - dt * ((ey[1, 0, 0] - ey) - (ex[0, 1, 0] - ex))
    ex = ex + dt * ((hz - hz[0, -1, 0]) - (hy - hy[0, 0, -1]))
    ey = ey + dt * ((hx - hx[0, 0, -1]) - (hz - hz[-1, 0, 0]))
    ez = ez + dt * ((hy - hy[-1, 0, 0]) - (hx - hx[0, -1, 0]))
    return ex, ey, ez, hx, hy, hz


def analytic_resonances(box: np.ndarray) -> list[tuple[float, tuple[int, ...]]]:
    """The lowest frequencies, each with its half waves along the three sides."""
    modes = [mode for mode in itertools.product(range(5), repeat=3) if mode.count(0) < 2]
    return sorted((float(np.linalg.norm(mode / box)) / 2, mode) for mode in modes)[:RESONANCES]


def ring(box: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The electric field's parts at one point over time, and the last ez."""
    queue = clcoop.default_queue()
    fields = [cla.to_device(queue, np.zeros(box, np.float32)) for _ in range(6)]
    width = box.min() / 4
    times = np.arange(steps) * TIME_STEP / width - 5
    pulse = times * np.exp(-(times**2))  # its sum is zero, so it leaves no charge behind
    sources = [clcoop.Source(box * 2 // 7, pulse, field=name) for name in ELECTRIC]
    probes = [clcoop.Probe(box * 4 // 5, field=name) for name in ELECTRIC]
    result = yee(
        *fields,
        TIME_STEP,
        steps=steps,
        sources=sources,
        probes=probes,
        progress=sys.stderr.isatty(),
    )
    return np.array([probe.get() for probe in probes]), result[2].get()


def spectrum_of(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    frequencies, power = scipy.signal.periodogram(
        signals.astype(float), 1 / TIME_STEP, "blackmanharris", nfft=16 * signals.shape[1]
    )
    return frequencies, power.sum(axis=0) / power.sum(axis=0).max()


def draw(
    spectrum: tuple[np.ndarray, ...], expected: list[float], ez: np.ndarray, file: Path
) -> None:
    figure = Figure((12, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(1, 2))
    plane = ez[:, :, ez.shape[2] // 2].T
    left.imshow(
        plane, cmap="RdBu", clim=np.array([-1, 1]) * abs(plane).max(), interpolation="bicubic"
    )
    left.set(title="Ez across the middle, at the last step", xticks=[], yticks=[])
    right.semilogy(*spectrum, label="At the probe")
    right.vlines(expected, 1e-9, 2, "grey", "dotted", label="Analytic")
    right.set(xlim=(0.8 * expected[0], 1.01 * expected[-1]), ylim=(1e-9, 2))
    right.set(xlabel="Frequency", ylabel="Power")
    right.legend(loc="upper left")
    figure.savefig(file, dpi=75)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="makes the grid so many times finer")
    parser.add_argument("--picture", type=Path, default=Path("cavity.png"))
    options = parser.parse_args()
    if not 1 <= options.scale <= 16:
        parser.error("--scale must be from 1 to 16")

    box = BOX * options.scale
    signals, ez = ring(box, 20_000 * options.scale)
    frequencies, power = spectrum_of(signals)
    peaks = frequencies[scipy.signal.find_peaks(power, height=1e-6)[0]]
    found = peaks[peaks > 0.5 / box.max()][:RESONANCES]  # no longer wave fits in the box
    expected, modes = zip(*analytic_resonances(box), strict=True)
    errors = found / expected - 1
    print("mode       analytic  found    error")
    for row in zip(modes, expected, found, errors, strict=True):
        print("{}  {:.5f}   {:.5f}  {:+.2%}".format(*row))
    draw((frequencies, power), list(expected), ez, options.picture)
    print(f"saved {options.picture}")
    if abs(errors).max() > 0.01:
        raise SystemExit("a resonance is more than 1% from theory")


if __name__ == "__main__":
    matrices.run(main)
