"""`python -m kvsort._build.kernels SETTING`: ship compiled kernels in this copy of the package.

They are compiled into the cache, as `--compile` does. Only the files that were used are copied.
"""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from kvsort._build.settings import PORTABLE
from kvsort._cli.precompile import compile_again, compile_everything
from kvsort._cli.worker import Compiled
from kvsort._host.drafts import drafted
from kvsort._jit.compiler.cache import SHIPPED
from kvsort._jit.target import PORTABLE_TARGETS, TARGET, Target, runnable_targets


def _compile_portably() -> list[Compiled]:
    """Only a run shows which kernels there are. Other targets repeat that list, and run nothing."""
    runnable = [target for target in PORTABLE_TARGETS if target in runnable_targets(TARGET)]
    first = runnable[0] if runnable else TARGET
    found = compile_everything(first)
    compiled = list(found) if runnable else []
    for target in PORTABLE_TARGETS:
        if target != first:
            compiled += compile_again(found, target)
    return compiled


def _ship(files: Iterable[Path]) -> None:
    with drafted(SHIPPED, sync=False) as (draft,):
        for file in files:
            folder = draft / file.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file.name)


if __name__ == "__main__":
    steps = _compile_portably() if sys.argv[1] == PORTABLE else compile_everything()
    _ship({file for step in steps for file in step.values()})
