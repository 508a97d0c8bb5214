"""What `KVSORT_PRECOMPILE` asks of a build."""

import os

NOTHING, THIS_LEVEL, PORTABLE = "0", "1", "portable"


def precompile_setting() -> str:
    setting = os.environ.get("KVSORT_PRECOMPILE") or THIS_LEVEL
    if setting not in (NOTHING, THIS_LEVEL, PORTABLE):
        raise ValueError(
            "KVSORT_PRECOMPILE must be 0 (no kernels), 1 (for this CPU's level) or portable "
            f"(for every level), not {setting!r}"
        )
    return setting
