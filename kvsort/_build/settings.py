"""What `KVSORT_PRECOMPILE` asks of a build."""

import os

NOTHING, THIS_CPU, PORTABLE = "0", "1", "portable"


def precompile_setting() -> str:
    setting = os.environ.get("KVSORT_PRECOMPILE") or THIS_CPU
    if setting not in (NOTHING, THIS_CPU, PORTABLE):
        raise ValueError(
            "KVSORT_PRECOMPILE must be 0 (no kernels), 1 (for this CPU) or portable (for other "
            f"CPUs too), not {setting!r}"
        )
    return setting
