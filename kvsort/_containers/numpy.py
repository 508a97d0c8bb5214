"""NumPy's scalars, subclasses and structured arrays, and whatever else it can convert."""

from typing import Any

import numpy as np

from kvsort._columns.column import is_masked
from kvsort._containers._attachments import unwrapped
from kvsort._containers._table import Table


def read_values(value: Any, name: str) -> np.ndarray:
    return value if is_masked(value) else np.asarray(value)


def read_keys(value: Any, name: str) -> np.ndarray:
    """A quantity's order does not depend on its units, which pint would warn of dropping."""
    return read_values(getattr(unwrapped(value), "magnitude", value), name)


def read_table(value: Any) -> Table | None:
    if not isinstance(value, np.ndarray) or value.dtype.names is None or value.ndim != 1:
        return None
    names = list(value.dtype.names)
    return Table(names, lambda number: value[names[number]], value.take)
