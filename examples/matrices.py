"""What the examples share: reading Matrix Market and .npy files, and one-line errors."""

import bz2
import gzip
import io
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import scipy.io
import scipy.sparse

import clcoop

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}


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
        with _OPENERS.get(file.suffix, open)(file, "rb") as stream:
            text = io.BytesIO(stream.read() + b"\n")  # SciPy can crash on a last line without one
        matrix = scipy.sparse.coo_array(scipy.io.mmread(text, spmatrix=False))
    except (OSError, ValueError, OverflowError, EOFError, MemoryError, zlib.error) as error:
        raise ValueError(f"cannot read {file}: {error}") from None
    rows, columns = matrix.shape
    if rows != columns:
        raise ValueError(f"{file} must hold a square matrix, and this one is {rows} x {columns}")
    return matrix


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
