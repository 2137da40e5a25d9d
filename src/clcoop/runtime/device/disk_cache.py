"""Small records on disk. A missing, damaged or read-only cache costs time and nothing else."""

import contextlib
import hashlib
import json
import os
import tempfile
from pathlib import Path

import platformdirs

_FORMAT = 1
_MOST_BYTES = 2**20


def cache_folder() -> Path:
    return Path(os.environ.get("CLCOOP_CACHE_DIR") or platformdirs.user_cache_dir("clcoop"))


def file_for(kind: str, key: str) -> Path:
    return cache_folder() / f"{kind}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"


def read(file: Path) -> object:
    """A file's JSON. Raises OSError or ValueError."""
    if file.exists() and (not file.is_file() or file.stat().st_size > _MOST_BYTES):
        raise ValueError("it is no small file")  # reading a pipe would never end
    try:
        return json.loads(file.read_bytes())
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def load(kind: str, key: str) -> object:
    """What was stored under `key`, or None."""
    try:
        record = read(file_for(kind, key))
    except (OSError, ValueError):
        return None
    if isinstance(record, dict) and record.get("format") == _FORMAT and record.get("key") == key:
        return record.get("value")
    return None


def store(kind: str, key: str, value: object) -> None:
    with contextlib.suppress(OSError):
        replace(file_for(kind, key), json.dumps({"format": _FORMAT, "key": key, "value": value}))


def replace(file: Path, text: str) -> None:
    """Readers see the old text or the new, whoever else is writing. Raises OSError."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        partial = Path(scratch) / file.name
        partial.write_text(text, encoding="utf-8")
        partial.replace(file)
