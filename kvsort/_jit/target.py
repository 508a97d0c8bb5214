"""What the CPU that Numba compiles for can do, and which of the installed kernels it can run.

That CPU need not be the one that Numba runs on.
"""

import ctypes
import importlib.machinery
import os
import sys
from pathlib import Path

import llvmlite
import numba
import xxhash
from llvmlite import binding
from numba.core import config
from numba.core.registry import cpu_target

# As NUMBA_CPU_NAME and NUMBA_CPU_FEATURES would give them.
Target = tuple[str, str]

TRIPLE, _NAME, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
TARGET: Target = _NAME, _FEATURES
# Where a build puts a folder of kernels for each of its targets.
SHIPPED = Path(__file__).parent / "shipped"

_V2 = {"cmov", "cx16", "popcnt", "sahf", "sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
# LLVM's names for whole classes of CPUs, the most capable first, and the features that each needs.
_IS_X86 = TRIPLE.startswith("x86_64")
_LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3} if _IS_X86 else {"generic": set()}
# What a wheel for other machines is compiled for: AVX-512 and AVX2, or another architecture's base.
PORTABLE_TARGETS: list[Target] = [(name, "") for name in _LEVELS]


def _features_of(target: Target) -> set[str]:
    """Those that are certain. A model's name may imply more."""
    name, features = target
    if not features:
        return _LEVELS.get(name, set())
    return {feature[1:] for feature in features.split(",") if feature.startswith("+")}


def runnable_targets(target: Target) -> list[Target]:
    """The levels whose code runs on `target`, the best first, or itself if it reaches none."""
    features = _features_of(target)
    return [(name, "") for name, needs in _LEVELS.items() if needs <= features] or [target]


def toolchain() -> dict[str, str]:
    """All but the CPU and the sources that machine code depends on, by the names users know."""
    return {
        # Unlike `cache_tag`, the suffix of extension modules tells free-threaded builds apart.
        "Python": f"{sys.implementation.cache_tag} ({importlib.machinery.EXTENSION_SUFFIXES[0]})",
        "Numba": numba.__version__,
        "llvmlite": llvmlite.__version__,
        "LLVM": ".".join(map(str, binding.llvm_version_info)),
        "platform": TRIPLE,
        "NUMBA_BOUNDSCHECK": str(config.BOUNDSCHECK or 0),
        "NUMBA_OPT": "max" if config.OPT.is_opt_max else str(int(config.OPT)),
        "NUMBA_DEBUGINFO": str(config.DEBUGINFO_DEFAULT),
    }


def folder_name(target: Target) -> str:
    return f"kvsort-{xxhash.xxh3_64_hexdigest(repr((toolchain(), target)).encode())}"


def _shipped_target() -> Target | None:
    usable = (
        each for each in runnable_targets(TARGET) if os.path.isdir(SHIPPED / folder_name(each))
    )
    return next(usable, None)


def _register_lanes(target: Target) -> int:
    features = _features_of(target)
    return 16 if "avx512f" in features else 8 if "avx2" in features else 4


# That of the best installed kernels that this process can use, if there are any.
SHIPPED_TARGET = _shipped_target()
# The 32-bit words in a vector register: AVX-512's, AVX2's, or those of NEON and SSE. Kernels must
# agree on it, so a CPU with AVX-512 keeps to AVX2's if the installed ones were built for that.
REGISTER_LANES = _register_lanes(SHIPPED_TARGET or TARGET)

# Beside its vector units, AMD's Zen is far quicker than Intel's Xeons at counting in memory.
# Kernels read this as they run, so that one build for AVX-512 suits both. Users' cached functions
# link to the symbol, so its name may never change.
COUNTS_QUICKLY = ctypes.c_bool(_NAME.startswith("znver"))
COUNTS_QUICKLY_SYMBOL = "kvsort_counts_quickly"
binding.add_symbol(COUNTS_QUICKLY_SYMBOL, ctypes.addressof(COUNTS_QUICKLY))
