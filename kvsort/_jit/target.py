"""What the CPU that Numba compiles for can do. That need not be the one it runs on."""

import ctypes

from llvmlite import binding
from numba.core.registry import cpu_target

# As NUMBA_CPU_NAME and NUMBA_CPU_FEATURES would give them.
Target = tuple[str, str]

TRIPLE, _NAME, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
TARGET: Target = _NAME, _FEATURES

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
    """The targets whose code runs wherever that of `target` does, the best first."""
    levels = [(name, "") for name, needs in _LEVELS.items() if needs <= _features_of(target)]
    return list(dict.fromkeys([target, *levels]))


def _register_lanes() -> int:
    features = _features_of(TARGET)
    return 16 if "avx512f" in features else 8 if "avx2" in features else 4


# The 32-bit words in a vector register: AVX-512's, AVX2's, or those of NEON and SSE.
REGISTER_LANES = _register_lanes()

# Beside its vector units, AMD's Zen is far quicker than Intel's Xeons at counting in memory.
# Kernels read this as they run, so that one build for AVX-512 suits both. Users' cached functions
# link to the symbol, so its name may never change.
COUNTS_QUICKLY = ctypes.c_bool(_NAME.startswith("znver"))
COUNTS_QUICKLY_SYMBOL = "kvsort_counts_quickly"
binding.add_symbol(COUNTS_QUICKLY_SYMBOL, ctypes.addressof(COUNTS_QUICKLY))
