"""`python -m kvsort._build.kernels SETTING`: ship compiled kernels in this copy of the package.

They are compiled into the cache, as `--compile` does. Only the files that were used are copied.
"""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from kvsort._build.settings import PORTABLE
from kvsort._cli.precompile import compile_again, compile_everything
from kvsort._cli.worker import Compiled
from kvsort._host.drafts import drafted
from kvsort._jit.manifest import write_manifest
from kvsort._jit.target import PORTABLE_TARGETS, SHIPPED, TARGET, Target, runnable_targets

# Kernels for this very model would be lost on a CPU that differs from it in a single feature.
_OWN_LEVEL = runnable_targets(TARGET)[0]


def _compile(targets: list[Target]) -> list[Compiled]:
    """Only a run shows which kernels there are. Other targets repeat that list, and run nothing."""
    found = compile_everything(_OWN_LEVEL)
    each = (found if target == _OWN_LEVEL else compile_again(found, target) for target in targets)
    return [step for steps in each for step in steps]


def _ship(files: Iterable[Path], targets: list[Target]) -> None:
    with drafted(SHIPPED, sync=False) as (draft,):
        for file in files:
            folder = draft / file.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file.name)
        write_manifest(draft, targets)


if __name__ == "__main__":
    wanted = PORTABLE_TARGETS if sys.argv[1] == PORTABLE else [_OWN_LEVEL]
    _ship({file for step in _compile(wanted) for file in step.values()}, wanted)
