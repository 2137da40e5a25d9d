"""Has all processes of a test run compile each source only once on Intel's CPU runtime.

PoCL and NVIDIA keep builds on disk themselves, and Intel's runtime does not. So its binaries are
kept in the folder that CLCOOP_TEST_BUILDS names. A binary lacks the compiler's log and the kernels'
argument information, which are recorded beside it. Failed builds are never kept.

This works below clcoop, on PyOpenCL's own class, so all of clcoop's code still runs at each build.
"""

import contextlib
import hashlib
import os
import pickle
import re
import time
from pathlib import Path
from types import ModuleType

import pyopencl as cl

VARIABLE = "CLCOOP_TEST_BUILDS"  # if it is empty, every build is the compiler's
_UNUSED_SECONDS = 3 * 86_400
_ARGUMENT_FACTS = [
    getattr(cl.kernel_arg_info, name)
    for name in ("NAME", "TYPE_NAME", "TYPE_QUALIFIER", "ADDRESS_QUALIFIER", "ACCESS_QUALIFIER")
]
_Program, _get_arg_info = cl._cl._Program, cl.Kernel.get_arg_info
_arguments = {}  # of the programs that were loaded, by their addresses


def install():
    if os.name == "posix":
        # A copy of the module, since PyOpenCL's own isinstance() needs the real class in it.
        module = ModuleType(cl._cl.__name__)
        vars(module).update(vars(cl._cl), _Program=_SharedProgram)
        cl._cl, cl.Kernel.get_arg_info = module, _recorded_arg_info


def share_with_new_processes(default_folder):
    """Names the folder, and has Python import sitecustomize.py from beside this file."""
    paths = [os.fspath(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    if folder := os.environ.setdefault(VARIABLE, os.fspath(default_folder)):
        for file in Path(folder).glob("*.build"):
            with contextlib.suppress(OSError):  # another run was first
                if file.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    file.unlink()


def _is_shared(context, source):
    """Files that the compiler reads itself could change unnoticed."""
    device, *others = context.devices
    is_intel = device.platform.name.startswith("Intel") and device.type & cl.device_type.CPU
    is_whole = isinstance(source, str) and not re.search(r"(?m)^\s*#\s*include\b", source)
    return os.environ.get(VARIABLE) and is_intel and is_whole and not others


class _SharedProgram(_Program):
    """It becomes a program of source or of a binary when it is built, and its options are known."""

    _waiting = _log = None

    def __init__(self, context, *args):
        if len(args) == 1 and _is_shared(context, args[0]):
            self._waiting = context, args[0]
        else:
            super().__init__(context, *args)
            _arguments.pop(self.int_ptr, None)

    def _build(self, options=b"", devices=None):
        if self._waiting is None:
            return super()._build(options=options, devices=devices)
        (context, source), self._waiting = self._waiting, None
        (device,) = context.devices
        with _locked(_file_for(device, source, options)) as file:
            if (record := _read(file)) is None:
                super().__init__(context, source)
                _arguments.pop(self.int_ptr, None)
                super()._build(options=options, devices=devices)
                file.truncate(0)
                return pickle.dump(self._record(device), file)
        binary, self._log, arguments = record
        super().__init__(context, [device], [binary])
        _arguments[self.int_ptr] = arguments
        return super()._build(options=options, devices=devices)

    def _record(self, device):
        arguments = {}
        with contextlib.suppress(cl.Error):  # unless it was asked for, there is none
            for kernel in self.all_kernels():
                for index in range(kernel.num_args):
                    for fact in _ARGUMENT_FACTS:
                        key = kernel.function_name, index, fact
                        arguments[key] = _get_arg_info(kernel, index, fact)
        (binary,) = self.get_info(cl.program_info.BINARIES)
        return binary, self.get_build_info(device, cl.program_build_info.LOG), arguments

    def get_build_info(self, device, param):
        is_recorded = param == cl.program_build_info.LOG and self._log is not None
        return self._log if is_recorded else super().get_build_info(device, param)


def _recorded_arg_info(kernel, index, fact):
    recorded = _arguments.get(kernel.program.int_ptr, {}) if _arguments else {}
    key = kernel.function_name, index, fact
    return recorded[key] if key in recorded else _get_arg_info(kernel, index, fact)


def _read(file):
    with contextlib.suppress(EOFError, pickle.UnpicklingError):  # new, or its writer was killed
        return pickle.load(file)


def _file_for(device, source, options):
    settings = sorted(each for each in os.environ.items() if each[0].startswith("CL_CONFIG_"))
    key = repr((device.name, device.driver_version, settings, options, source))
    return Path(os.environ[VARIABLE]) / f"{hashlib.sha256(key.encode()).hexdigest()}.build"


@contextlib.contextmanager
def _locked(path):
    """So that the ranks of an MPI job, which build the same at once, wait for the first."""
    import fcntl

    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        yield file
