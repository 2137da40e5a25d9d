"""Has a CPU runtime stand in for another vendor's GPU: see `pytest --emulate`.

Intel's runtime really takes each width of sub-group and each size of memory and group. What it
cannot be made to lack is hidden from clcoop, and made an error in every kernel.
"""

import dataclasses
import os
import re

import pyopencl as cl

from clcoop.runtime.build import compiler
from clcoop.runtime.device import disk_cache, paths
from clcoop.tuning import look_up


@dataclasses.dataclass(frozen=True)
class EmulatedDevice:
    vendor: str | None
    lanes: int = 0  # in a sub-group, if it has them
    has_c11: bool = True
    has_atomic64: bool = True
    has_double: bool = True
    largest_group: int = 1024


DEVICES = {
    "arm-4": EmulatedDevice("arm", 4, has_double=False),
    "intel-8": EmulatedDevice("intel", 8, has_atomic64=False, has_double=False),
    "intel-16": EmulatedDevice("intel", 16),
    "amd-32": EmulatedDevice("amd", 32),
    "amd-64": EmulatedDevice("amd", 64, largest_group=256),
    "no-sub-groups": EmulatedDevice(None),
    "apple": EmulatedDevice("apple", has_c11=False, has_atomic64=False, has_double=False),
}
LOCAL_BYTES = 2**15  # the least that OpenCL promises
_DOUBLES = ["double", *(f"double{lanes}" for lanes in (2, 3, 4, 8, 16))]
_ATOMICS_64 = ["atom_add", "atom_xchg", "atom_cmpxchg", "atomic_ulong"]


def emulate(name):
    """Call this before anything looks for devices."""
    emulated = DEVICES[name]
    os.environ["CL_CONFIG_CPU_FORCE_LOCAL_MEM_SIZE"] = f"{LOCAL_BYTES}B"
    os.environ["CL_CONFIG_CPU_FORCE_MAX_WORK_GROUP_SIZE"] = str(emulated.largest_group)
    if emulated.lanes:
        os.environ["CL_CONFIG_CPU_VECTORIZER_MODE"] = str(emulated.lanes)
    os.environ["CLCOOP_CACHE_DIR"] = os.fspath(
        disk_cache.cache_folder() / name
    )  # for its own probes
    paths.is_cpu = lambda device: False
    look_up.vendor_of = lambda device: emulated.vendor

    hidden = ["subgroup"] * (not emulated.lanes) + ["int64"] * (not emulated.has_atomic64)
    hidden += ["fp64"] * (not emulated.has_double)
    _disguise(
        "extensions",
        lambda text: " ".join(e for e in text.split() if not any(h in e for h in hidden)),
    )
    _disguise("local_mem_size", lambda size: min(size, LOCAL_BYTES))
    if not emulated.has_c11:
        _disguise("version", lambda version: "OpenCL 1.2 (emulated)")
    if not emulated.has_double:
        _disguise("double_fp_config", lambda flags: 0)
    _forbid(_DOUBLES * (not emulated.has_double) + _ATOMICS_64 * (not emulated.has_atomic64))


def spare_the_compiler():
    """Call this before anything looks for devices, if the GPU's kernels are to run on a CPU.

    Intel's compiler writes to freed memory when it copies instructions across as many barriers as
    those of short.cl, and then crashes now and then. This has it copy no chains of them.
    """
    os.environ["CL_CONFIG_LLVM_OPTIONS"] = "-sycl-barrier-copy-instruction-threshold=0"


def _disguise(name, change):
    real = getattr(cl.Device, name).fget
    setattr(cl.Device, name, property(lambda device: change(real(device))))


def _forbid(words):
    splice = compiler.splice
    prelude = "#undef cl_khr_fp64\n" * ("double" in words)
    prelude += "#undef cl_khr_int64_base_atomics\n" * ("atom_add" in words)
    prelude += "".join(
        f"#undef {word}\n#define {word} this_device_lacks_{word}\n" for word in words
    )

    def splice_after_prelude(*args, **options):
        source = splice(*args, **options)
        origins = source.origins[:1] * prelude.count("\n") + source.origins
        return dataclasses.replace(source, text=prelude + source.text, origins=origins)

    compiler.splice = splice_after_prelude


def is_beyond_the_runtime(error):
    """Intel's has no saturating conversions from floats for sub-groups of 32 and 64."""
    return bool(re.search(r"Symbols not found: \[ _Z\d+convert_\w+_satDv(32|64)_[fd]", str(error)))


def is_for_lack_of_double(error):
    """Whether a test failed only because it uses float64 itself."""
    if "float64, which this device lacks" in str(error):
        return True
    in_own_code = getattr(error, "line", None) and "clcoop/" not in str(error)
    return bool(in_own_code) and "this_device_lacks_double" in error.log
