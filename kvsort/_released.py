"""Private modules of the first release, which users' pickles and Numba caches still name.

What is stored today names public modules only, so this table never grows.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each, the public module that has its public names now. Numba's caches name every module of
# the two packages, but only need them to exist.
_MOVED = {
    "kvsort._engine": "kvsort",
    "kvsort._kernels": "kvsort",
    "kvsort._numba_api": "kvsort",
    "kvsort._queries": "kvsort",
    "kvsort._sorting": "kvsort",
    "kvsort._xla": "kvsort.runtime",
}


def _home(name: str) -> str | None:
    return _MOVED.get(".".join(name.split(".")[:2]))


class _StandIns:
    """An import hook, asked only for modules that no file provides."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        return _home(name) and ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        home = importlib.import_module(_home(module.__name__) or "")
        vars(module)["__getattr__"] = lambda name: getattr(home, name)


sys.meta_path.append(_StandIns())
