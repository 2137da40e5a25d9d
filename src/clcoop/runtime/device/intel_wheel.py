"""Makes Intel's CPU runtime, as the ``cpu`` extra installs it, visible to the OpenCL loader.

The wheel's own ``.icd`` file holds a path from the machine that built it.
"""

import contextlib
import hashlib
import importlib.metadata
import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path

from clcoop.runtime.device.disk_cache import cache_folder

_LIBRARY_NAMES = ("libintelocl.so", "intelocl64.dll")
_VARIABLE = "OCL_ICD_FILENAMES"


def find_library() -> Path | None:
    """The wheel's runtime, if it is installed."""
    try:
        files = importlib.metadata.files("intel-opencl-rt") or []
    except importlib.metadata.PackageNotFoundError:
        return None
    found = (Path(file.locate()).resolve() for file in files if file.name in _LIBRARY_NAMES)
    return next((path for path in found if path.is_file()), None)


def register() -> None:
    """Add the wheel's runtime to those that the loader is told about."""
    library = find_library()
    if library is None:
        return
    if " " in str(library) and sys.platform == "linux":
        library = mirror_without_spaces(library)
    listed = [name for name in os.environ.get(_VARIABLE, "").split(os.pathsep) if name]
    if str(library) not in listed:
        os.environ[_VARIABLE] = os.pathsep.join([*listed, str(library)])


def mirror_without_spaces(library: Path) -> Path:
    """The same runtime in a folder whose path has no space, without which its device is dead."""
    identity = f"{library}:{library.stat().st_mtime_ns}"
    name = "intel-" + hashlib.sha256(identity.encode()).hexdigest()[:16]
    for parent in (cache_folder(), Path(tempfile.gettempdir()) / f"clcoop-{os.getuid()}"):
        with contextlib.suppress(OSError):
            if " " not in str(parent.resolve()) and _make_own_folder(parent):
                _mirror(library.parent, parent / name)
                return parent / name / library.name
    return library


def _make_own_folder(folder: Path) -> bool:
    """Create `folder`, and say whether nobody else can plant a library in it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & stat.S_IWOTH


def _mirror(source: Path, target: Path) -> None:
    if target.is_dir():
        return
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        partial = Path(scratch) / "runtime"
        partial.mkdir()
        for file in filter(Path.is_file, source.iterdir()):
            try:
                (partial / file.name).hardlink_to(file.resolve())
            except OSError:  # another file system
                shutil.copy2(file, partial)
        try:
            partial.rename(target)
        except OSError:
            if not target.is_dir():  # else another process was first
                raise
