"""What the CPU that Numba compiles for can do. That need not be the one it runs on."""

from numba.core.registry import cpu_target


def _register_lanes() -> int:
    _, name, features = cpu_target.target_context.codegen().magic_tuple()
    enabled = features.split(",")
    if "+avx512f" in enabled or (name == "x86-64-v4" and not features):
        return 16
    if "+avx2" in enabled or (name == "x86-64-v3" and not features):
        return 8
    return 4


# The 32-bit words in a vector register: AVX-512's, AVX2's, or those of NEON and SSE.
REGISTER_LANES = _register_lanes()
