"""Other libraries' containers, read without importing those libraries or losing data.

Each file is named after the top-level module whose classes it reads, and is found by that name.
It has `read(value, name)`, which gives an ndarray, masked if need be. It may also have:

- `read_keys(value, name)`, which may give a `Foreign` column, and masks all nulls;
- `time_zone(value)`, as below;
- `table(value)`, which gives a `Table`, or None for what is not one.
"""

import functools
import importlib.util
from typing import Any

import numpy as np

from kvsort._host.loading import load
from kvsort._keys.foreign import Foreign, is_masked

# Programs use few container types, but may make new classes without end.
_CACHED_TYPES = 256


@functools.lru_cache(_CACHED_TYPES)
def _adapter_of_type(kind: Any) -> Any:
    for base in kind.__mro__[:-1]:
        adapter = f"{__name__}.{str(base.__module__).partition('.')[0]}"
        if importlib.util.find_spec(adapter):
            return load(adapter)
    is_arrow = hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")
    return load(
        f"{__name__}.{'_arrow' if is_arrow and not hasattr(kind, '__array__') else 'numpy'}"
    )


def adapter_for(value: Any, name: str) -> Any:
    if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        raise TypeError(f"{name} holds Dask data, which has no lazy form here: .compute() it")
    return _adapter_of_type(value.__class__)


def as_values(value: Any, name: str) -> np.ndarray:
    """`value` as an ndarray, sharing its memory where possible. Errors call it `name`.

    It is masked if it was, or if it has integers and nulls.
    """
    return value if type(value) is np.ndarray else adapter_for(value, name).read(value, name)


def as_array(value: Any, name: str) -> np.ndarray:
    """As `as_values`, where nothing may be masked."""
    if type(array := as_values(value, name)) is np.ndarray:
        return array
    if is_masked(value):
        raise TypeError(f"{name} is a masked array: use .filled() or .compressed() first")
    raise TypeError(f"{name} is an integer column with nulls: fill or drop them first")


def as_column(value: Any, name: str) -> np.ndarray | Foreign:
    """`value` as keys, with its nulls apart from its NaNs."""
    adapter = adapter_for(value, name)
    return getattr(adapter, "read_keys", adapter.read)(value, name)


def time_zone(value: Any) -> bool | None:
    """True for times in a zone, False for another library's naive ones, and None for all else."""
    adapter = _adapter_of_type(value.__class__)
    return adapter.time_zone(value) if hasattr(adapter, "time_zone") else None
