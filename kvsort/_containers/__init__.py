"""Other libraries' containers, read once, without importing those libraries or losing data.

Each file is an `Adapter`. It is named after the top-level module whose classes it reads, and is
found by that name. `_arrow` serves any other class that exports Arrow's C interface.
"""

import functools
import importlib.util
from typing import Any, Protocol

import numpy as np

from kvsort._columns.column import Column, is_masked
from kvsort._containers._attachments import has_gradient, units_of
from kvsort._containers._origin import Origin
from kvsort._containers._table import Table
from kvsort._host.loading import load

# Programs use few container types, but may make new classes without end.
_CACHED_TYPES = 256
_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


class Adapter(Protocol):
    """`name` is what an error calls the argument."""

    def read_values(self, value: Any, name: str) -> np.ndarray:
        """The items to move or to compute with. They are masked if integers have nulls."""

    def read_keys(self, value: Any, name: str) -> np.ndarray | Column:
        """A column, or an array that says all there is to know. It sorts nothing."""

    def read_table(self, value: Any) -> Table | None:
        """None for what is not a table."""

    def origin_of(self, value: Any) -> Origin | None:
        """None if results are NumPy's. Only the `_FRAME_LIBRARIES` have this."""


@functools.lru_cache(_CACHED_TYPES)
def _offers(kind: Any, *names: str) -> bool:
    """Objects of pandas, and classes of Polars, take microseconds to find that they lack a name."""
    return any(hasattr(kind, name) for name in names)


def exports_arrow(kind: Any) -> bool:
    return _offers(kind, "__arrow_c_array__", "__arrow_c_stream__")


def is_array_class(kind: Any) -> bool:
    """Whether its objects offer their items to NumPy or to Arrow."""
    return exports_arrow(kind) or _offers(
        kind, "__array__", "__array_interface__", "__array_struct__"
    )


@functools.lru_cache(_CACHED_TYPES)
def _adapter_name(kind: Any) -> str:
    """Arrow goes before `__array__`, which has no way to give integers with nulls."""
    for base in kind.__mro__[:-1]:
        library = str(base.__module__).partition(".")[0]
        if not library.startswith("_") and importlib.util.find_spec(f"{__name__}.{library}"):
            return library
    return "_arrow" if exports_arrow(kind) else "numpy"


@functools.cache
def _adapter(name: str) -> Any:
    return load(f"{__name__}.{name}")


def _name_for(value: Any) -> str:
    name = _adapter_name(value.__class__)
    # One of xarray's arrays, say, exports Arrow too, but NumPy's reading of it is the whole one.
    if name == "_arrow" and hasattr(value.__class__, "__array__"):
        return "numpy" if isinstance(getattr(value, "dtype", None), np.dtype) else name
    return name


def adapter_for(value: Any, name: str) -> Adapter:
    if _offers(value.__class__, "__dask_graph__") and value.__dask_graph__() is not None:
        if hasattr(value, "to_dask_array"):
            raise TypeError(
                f"{name} is a Dask {type(value).__name__}, which kvsort cannot read: pass "
                ".to_dask_array(lengths=True) to a function that has a lazy form, or .compute() it"
            )
        raise TypeError(f"{name} holds Dask data, which has no lazy form here: .compute() it")
    return _adapter(_name_for(value))


def readable_again(value: object) -> object:
    """What to hold in the place of a container that is needed twice: a stream may run only once."""
    is_stream = _name_for(value) == "_arrow" and not hasattr(value, "__array__")
    return _adapter("_arrow").Exported(value) if is_stream else value


def as_values(value: object, name: str) -> np.ndarray:
    """`value` as an ndarray, sharing its memory where possible."""
    if isinstance(value, Column):
        return value.items().reshape(value.shape)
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


def as_columns(value: object, name: str) -> tuple[object, ...]:
    """The columns of a frame, a table or a MultiIndex. Anything else has none."""
    table = None if isinstance(value, np.ndarray) else adapter_for(value, name).read_table(value)
    return tuple(map(table.column, range(len(table.names)))) if table else ()


def unnested(value: object, name: str) -> object:
    """To compute with, a Polars struct is the matrix of its fields, as it is to NumPy.

    The result of a query with one column is that column.
    """
    library = "numpy" if type(value) is np.ndarray else _name_for(value)
    return _adapter(library).unnested(value, name) if library in ("polars", "_arrow") else value


def is_of_frame_library(value: object) -> bool:
    return _name_for(value) in (*_FRAME_LIBRARIES, "_arrow")


def is_frame(value: object) -> bool:
    """Whether it has named columns, and would be read as a matrix."""
    kind: Any = type(value)
    return _offers(kind, "columns") and _offers(kind, "__array__") and is_of_frame_library(value)


def counts_nan_as_null(value: object) -> bool:
    return _name_for(value) == "pandas"


def refuse_units(value: object, name: str) -> None:
    is_read = type(value) is np.ndarray or isinstance(value, Column)
    if not is_read and (units := units_of(value, _name_for(value))):
        raise TypeError(
            f"{name} is in {units}, and kvsort would drop those units: pass the magnitudes in one "
            "unit, or take its items by the positions from argsort"
        )


def refuse_losses(value: object, name: str) -> None:
    """For an argument whose items, or numbers computed from them, go into a result."""
    refuse_units(value, name)
    if type(value) is not np.ndarray and has_gradient(value):
        raise TypeError(
            f"{name} is a tensor whose gradient is being recorded, and the result would have none: "
            "use kvsort.torch, or .detach() it"
        )


def origin_of(value: object, name: str) -> Origin | None:
    """For an argument whose items go into a result. None if that is to be a NumPy array."""
    library = _name_for(value)
    origin = _adapter(library).origin_of(value) if library in _FRAME_LIBRARIES else None
    if origin is None:
        refuse_losses(value, name)
    return origin


def floats_like(value: object, floats: np.ndarray) -> Any:
    """Ranks or statistics, one for each item of `value`."""
    is_column = floats.ndim == 1 and _name_for(value) in _FRAME_LIBRARIES
    origin = _adapter(_name_for(value)).origin_of(value) if is_column else None
    return origin.floats(floats) if origin else floats
