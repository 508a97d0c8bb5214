"""Other libraries' containers as NumPy arrays, without importing those libraries or losing data.

Each file is named after the top-level module whose classes it reads, and is found by that name. It
has `read(value, name)`, which returns a plain ndarray. `_other` serves the rest.
"""

import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

from kvsort._host.loading import load

# Programs use few container types, but may make new classes without end.
_CACHED_TYPES = 256


@functools.lru_cache(_CACHED_TYPES)
def _reader(kind: type) -> Callable[[Any, str], np.ndarray]:
    for base in kind.__mro__[:-1]:
        adapter = f"{__name__}.{str(base.__module__).partition('.')[0]}"
        if importlib.util.find_spec(adapter):
            return load(adapter).read
    return load(f"{__name__}._other").read


def as_array(value: Any, name: str) -> np.ndarray:
    """`value` as a plain ndarray, sharing its memory where possible. Errors call it `name`."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        raise TypeError(f"{name} holds Dask data, which has no lazy form here: .compute() it")
    return _reader(type(value))(value, name)  # type: ignore[arg-type]
