"""What the examples share: reading Matrix Market and .npy files, and one-line errors."""

import bz2
import gzip
import io
import warnings
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import scipy.io
import scipy.sparse

import clcoop

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_VALUES = {"pattern": [], "integer": ["i8"], "unsigned-integer": ["u8"], "complex": ["f8", "f8"]}


class Graph(NamedTuple):
    """Vertex v has the edges from starts[v] below starts[v + 1]."""

    starts: npt.NDArray[np.int64]
    heads: npt.NDArray[np.int32]
    weights: npt.NDArray[Any]

    @property
    def size(self) -> int:
        return self.starts.size - 1


def read_square(file: Path) -> scipy.sparse.coo_array:
    """Every stored entry, even a zero; in the dense `array` format, every entry but the zeros."""
    try:
        opener = _OPENERS.get(file.suffix, open)
        with opener(file, "rt", encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read() + "\n"  # SciPy can crash on a last line without one
        _check_entries(text)
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(text.encode()), spmatrix=False))
    except (OSError, ValueError, OverflowError, EOFError, MemoryError, zlib.error) as error:
        raise ValueError(f"cannot read {file}: {error}") from None
    rows, columns = matrix.shape
    if rows != columns:
        raise ValueError(f"{file} must hold a square matrix, and this one is {rows} x {columns}")
    return matrix


def _check_entries(text: str) -> None:
    """SciPy reads a number up to the first character that it does not expect, so 2,25 would be 2.
    NumPy refuses that, and a line with too many numbers."""
    if "\0" in text:
        raise ValueError("it holds NUL characters: save it as UTF-8")
    rows, width, _, form, field, symmetry = scipy.io.mminfo(io.BytesIO(text.encode()))
    columns = ["i8", "i8"] * (form == "coordinate") + _VALUES.get(field, ["f8"])
    latest = 0, ""

    def data_lines() -> Iterator[str]:
        nonlocal latest
        for latest in enumerate(io.StringIO(text), start=1):
            if latest[1].partition("%")[0].strip():
                yield latest[1]

    lines = data_lines()
    next(lines)  # the sizes
    try:
        with warnings.catch_warnings(action="error", category=DeprecationWarning):  # 2.5 as an int
            warnings.filterwarnings("ignore", "loadtxt: input contained no data")
            entries = np.loadtxt(lines, [("", each) for each in columns], comments="%")
    except ValueError:
        number, line = latest
        example = " ".join("2.25E+03" if each == "f8" else "1" for each in columns)
        raise ValueError(
            f"line {number} is {line.strip()!r}, but an entry of this {field} matrix is written as"
            f" {example!r}"
        ) from None
    triangle = rows * (rows - 1) // 2 + rows * (symmetry != "skew-symmetric")
    count = rows * width if symmetry == "general" else triangle
    if form == "array" and not 0 < entries.size == count:  # SciPy would fill it up, or crash
        raise ValueError(f"it has {entries.size} entries for a {rows} x {width} {symmetry} array")


def read_array(file: Path) -> npt.NDArray[Any]:
    try:
        with file.open("rb") as stream:
            return np.lib.format.read_array(stream)
    except (OSError, ValueError, EOFError) as error:
        raise ValueError(f"cannot read {file}: {error}") from None


def as_graph(matrix: scipy.sparse.coo_array) -> Graph:
    """Each entry is an edge from its row to its column. Repeated ones stay apart."""
    size = matrix.shape[0]
    if not 0 < size < 2**31:
        raise ValueError(f"a graph here has from 1 to 2^31 - 1 vertices, not {size}")
    order = np.argsort(matrix.row, kind="stable")
    starts = np.append(0, np.bincount(matrix.row, minlength=size).cumsum())
    return Graph(starts, matrix.col[order].astype(np.int32), matrix.data[order])


def check_source(source: int, size: int) -> None:
    if not 0 <= source < size:
        raise ValueError(f"the source must be a vertex from 0 to {size - 1}, not {source}")


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except (clcoop.Error, ValueError, OSError, MemoryError) as error:
        raise SystemExit(str(error)) from None
