"""Small records on disk. A missing, damaged or read-only cache costs time and nothing else."""

import contextlib
import hashlib
import json
import os
import tempfile
from pathlib import Path

import platformdirs

_FORMAT = 1


def cache_folder() -> Path:
    return Path(os.environ.get("CLCOOP_CACHE_DIR") or platformdirs.user_cache_dir("clcoop"))


def _file(kind: str, key: str) -> Path:
    return cache_folder() / f"{kind}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"


def load(kind: str, key: str) -> object:
    """What was stored under `key`, or None."""
    try:
        record = json.loads(_file(kind, key).read_bytes())
    except (OSError, ValueError):
        return None
    if isinstance(record, dict) and record.get("format") == _FORMAT and record.get("key") == key:
        return record.get("value")
    return None


def store(kind: str, key: str, value: object) -> None:
    """Write a record whole or not at all."""
    file = _file(kind, key)
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            partial = Path(scratch) / file.name
            partial.write_text(json.dumps({"format": _FORMAT, "key": key, "value": value}))
            partial.replace(file)
