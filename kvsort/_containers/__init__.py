"""Other libraries' containers, read once, without importing those libraries or losing data.

Each file is an `Adapter`. It is named after the top-level module whose classes it reads, and is
found by that name. `_arrow` serves any other class that exports Arrow's C interface.
"""

import functools
import importlib.util
from typing import Any, Protocol

import numpy as np

from kvsort._columns.column import Column, is_masked
from kvsort._containers._table import Table
from kvsort._host.loading import load

# Programs use few container types, but may make new classes without end.
_CACHED_TYPES = 256


class Adapter(Protocol):
    """`name` is what an error calls the argument."""

    def read_values(self, value: Any, name: str) -> np.ndarray:
        """The items to move or to compute with. They are masked if integers have nulls."""

    def read_keys(self, value: Any, name: str) -> np.ndarray | Column:
        """A column, or an array that says all there is to know. It sorts nothing."""

    def read_table(self, value: Any) -> Table | None:
        """None for what is not a table."""


@functools.lru_cache(_CACHED_TYPES)
def _adapter_name(kind: Any) -> str:
    for base in kind.__mro__[:-1]:
        library = str(base.__module__).partition(".")[0]
        if not library.startswith("_") and importlib.util.find_spec(f"{__name__}.{library}"):
            return library
    is_arrow = hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")
    return "_arrow" if is_arrow and not hasattr(kind, "__array__") else "numpy"


@functools.cache
def _adapter(name: str) -> Any:
    return load(f"{__name__}.{name}")


def _name_for(value: Any) -> str:
    return _adapter_name(value.__class__)


def adapter_for(value: object, name: str) -> Adapter:
    if hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None:
        raise TypeError(f"{name} holds Dask data, which has no lazy form here: .compute() it")
    return _adapter(_name_for(value))


def readable_again(value: object) -> object:
    """What to hold in the place of a container that is needed twice: a stream may run only once."""
    is_stream = _name_for(value) == "_arrow"
    return _adapter("_arrow").Exported(value) if is_stream else value


def as_values(value: object, name: str) -> np.ndarray:
    """`value` as an ndarray, sharing its memory where possible."""
    return value if type(value) is np.ndarray else adapter_for(value, name).read_values(value, name)


def as_array(value: object, name: str) -> np.ndarray:
    """As `as_values`, where nothing may be masked."""
    if type(array := as_values(value, name)) is np.ndarray:
        return array
    if is_masked(value):
        raise TypeError(f"{name} is a masked array: use .filled() or .compressed() first")
    raise TypeError(f"{name} is an integer column with nulls: fill or drop them first")


def as_keys(value: object, name: str) -> np.ndarray | Column:
    if type(value) is np.ndarray or isinstance(value, Column):
        return value
    return adapter_for(value, name).read_keys(value, name)


def struct_as_table(value: object) -> object:
    """To compute with, a Polars struct is the matrix of its fields, as it is to NumPy."""
    is_polars = type(value) is not np.ndarray and _name_for(value) == "polars"
    return _adapter("polars").unnested(value) if is_polars else value
