"""The examples' reader of Matrix Market files."""

import gzip
import runpy

import pytest
from helpers import ROOT

pytestmark = pytest.mark.host
read_square = runpy.run_path(ROOT / "examples/matrices.py")["read_square"]
TEXT = "%%MatrixMarket matrix coordinate {} general\n% Größe\n\n2 2 2\n1 1 4\n1 2 {}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_they_are_saved(tmp_path, encoding, newline):
    data = TEXT.format("real", "1.2005E+03").replace("\n", newline).encode(encoding)
    for name, content in [("a.mtx", data), ("a.mtx.gz", gzip.compress(data))]:
        (tmp_path / name).write_bytes(content)
        assert read_square(tmp_path / name).toarray().tolist() == [[4, 1200.5], [0, 0]]


@pytest.mark.parametrize(
    ("field", "value"),
    [*(("real", each) for each in ("1.2005D+03", "2,25", "1 200", "3kg")), ("integer", "2.5")],
)
def test_a_number_is_never_read_in_part(tmp_path, field, value):
    (tmp_path / "a.mtx").write_text(TEXT.format(field, value), encoding="utf-8")
    with pytest.raises(ValueError, match="line 6 is '1 2 "):
        read_square(tmp_path / "a.mtx")


@pytest.mark.parametrize("text", ["symmetric\n3 3\n0\n1\n9", "general\n0 0", "general\n1 1\n2 %\0"])
def test_broken_arrays_are_refused(tmp_path, text):
    (tmp_path / "a.mtx").write_text(f"%%MatrixMarket matrix array real {text}")
    with pytest.raises(ValueError, match=r"entries for a|NUL"):
        read_square(tmp_path / "a.mtx")
