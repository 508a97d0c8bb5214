"""Fast, stable key-value sorting for NumPy and Numba.

>>> import kvsort
>>> kvsort.sort_by_key([2.5, 0.5], [10, 20])
(array([0.5, 2.5]), array([20, 10]))
"""

import importlib.util
import sys
from typing import TYPE_CHECKING, Any

from kvsort._host.loading import load as _load
from kvsort._host.tracing import keep_untraced as _keep_untraced

if TYPE_CHECKING:
    from kvsort import runtime as runtime
    from kvsort._api import *  # noqa: F403

__version__ = "0.2.0"

# Pickles of the first release look for its results and functions in these modules, and in `_xla`.
for _name in "_engine.top_k", "_queries", "_sorting":
    sys.modules[f"kvsort.{_name}"] = sys.modules[__name__]

# Users' Numba caches look for these here, wherever they are defined.
_STORED_NAMES = {
    "_load_machine_code": "kvsort._jit.compiler.linking",
    "_PublicFunction": "kvsort._jit.compiler.callers",
}


def _public_names() -> list[str]:
    declared = vars(_load("kvsort._api")).items()
    return sorted([*(name for name, each in declared if callable(each)), "runtime"])


def _find(name: str) -> Any:
    """Import a public name on first use, since Numba takes half a second to import."""
    if name == "__all__":
        return _public_names()
    if name in _STORED_NAMES:
        return getattr(_load(_STORED_NAMES[name]), name)
    if name.isidentifier() and not name.startswith("_"):
        if importlib.util.find_spec(f"kvsort.{name}"):
            return _load(f"kvsort.{name}")
        if name in _public_names():
            return globals().setdefault(name, getattr(_load("kvsort._api"), name))
    raise AttributeError(f"module 'kvsort' has no attribute {name!r}")


if not TYPE_CHECKING:  # Type checkers would take any misspelt name for a lazy one.
    __getattr__ = _find
    _keep_untraced(_find)


def __dir__() -> list[str]:
    return [*_public_names(), "__version__"]
