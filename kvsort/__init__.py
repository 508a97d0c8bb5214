"""Fast, stable key-value sorting for NumPy and Numba."""

import contextlib
import importlib
from typing import TYPE_CHECKING, Any

from kvsort import _released  # noqa: F401

if TYPE_CHECKING:
    from kvsort import runtime
    from kvsort._api.grouping import Groups, TopK, group, rank, searchsorted, top_k
    from kvsort._api.sorting import argsort, lexsort, sort, sort_by_key

__all__ = [
    "Groups",
    "TopK",
    "argsort",
    "group",
    "lexsort",
    "rank",
    "runtime",
    "searchsorted",
    "sort",
    "sort_by_key",
    "top_k",
]
__version__ = "0.1.0"

# Numba imports SciPy, which imports this, which refuses to load once the interpreter is exiting.
# Loading it now lets the first sort happen in an `atexit` function.
with contextlib.suppress(RuntimeError):
    importlib.import_module("concurrent.futures.thread")


def _load(name: str) -> Any:
    """Import a public name on first use, since Numba takes half a second to import."""
    if name not in __all__:
        raise AttributeError(f"module 'kvsort' has no attribute {name!r}")
    if name == "runtime":
        return importlib.import_module("kvsort.runtime")
    module = "sorting" if name in ("argsort", "lexsort", "sort", "sort_by_key") else "grouping"
    globals()[name] = getattr(importlib.import_module(f"kvsort._api.{module}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # Type checkers would take any misspelt name for a lazy one.
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
