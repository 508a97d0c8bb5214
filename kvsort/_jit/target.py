"""What the CPU that Numba compiles for can do. That need not be the one it runs on."""

from numba.core.registry import cpu_target

_, _NAME, _FEATURES = cpu_target.target_context.codegen().magic_tuple()


def _register_lanes() -> int:
    enabled = _FEATURES.split(",")
    if "+avx512f" in enabled or (_NAME == "x86-64-v4" and not _FEATURES):
        return 16
    if "+avx2" in enabled or (_NAME == "x86-64-v3" and not _FEATURES):
        return 8
    return 4


# The 32-bit words in a vector register: AVX-512's, AVX2's, or those of NEON and SSE.
REGISTER_LANES = _register_lanes()
# Beside its vector units, AMD's Zen is far quicker than Intel's Xeons at counting in memory.
COUNTS_QUICKLY = _NAME.startswith("znver")
