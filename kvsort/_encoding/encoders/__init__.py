"""One file for each kind of key. Each is found by being here, and has:

- `KEYS`, which names its dtypes for error messages;
- `encoder(dtype, descending, ordering)`, which is None for other dtypes, and otherwise a function
  from a flat, contiguous array to its columns.
"""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np

from kvsort._encoding.rules import Columns
from kvsort._host.loading import load

Encoder = Callable[[np.ndarray], Columns]

# Text and records have a dtype for every width and set of fields.
_CACHED_DTYPES = 1024


@functools.cache
def _modules() -> list[Any]:
    return [load(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]


@functools.lru_cache(_CACHED_DTYPES)
def encoder_for(dtype: np.dtype, descending: bool, ordering: str, name: str) -> Encoder:
    """Errors call the keys `name`."""
    for module in _modules():
        if encoder := module.encoder(dtype, descending, ordering):
            return encoder
    kinds = sorted((module.KEYS for module in _modules()), key=len, reverse=True)
    raise TypeError(f"{name} must be {'; '.join(kinds)}, not {dtype}")
