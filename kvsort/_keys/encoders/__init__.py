"""From keys of any type to columns. Each file is one kind of key, is found by being here, and has:

- `KEYS`, which names its dtypes for error messages;
- `encoder(dtype, direction)`, which is None for other dtypes, and otherwise a function from a flat,
  contiguous array and a limit on threads to its columns.
"""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kvsort._encoding.rules import Columns, numbered_order
from kvsort._host.loading import load
from kvsort._keys.foreign import Categories, Foreign, Source, Text, is_masked, nulls_as_nan
from kvsort._sort.text.numbering import number_strings

Encoder = Callable[[np.ndarray, int], Columns]

# Text and records have a dtype for every width and set of fields.
_CACHED_DTYPES = 1024


class Direction(NamedTuple):
    descending: bool
    ordering: str
    name: str  # What errors call the keys.


@functools.cache
def _modules() -> list[Any]:
    return [load(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]


@functools.lru_cache(_CACHED_DTYPES)
def encoder_for(dtype: np.dtype, descending: bool, ordering: str, name: str) -> Encoder:
    for module in _modules():
        if encoder := module.encoder(dtype, Direction(descending, ordering, name)):
            return encoder
    kinds = sorted((module.KEYS for module in _modules()), key=len, reverse=True)
    raise TypeError(f"{name} must be {'; '.join(kinds)}, not {dtype}")


def numbered(numbers: np.ndarray, count: int, direction: Direction) -> Columns:
    """The column of keys numbered from 1 to `count`, where the next number stands for a null."""
    return ((numbers, numbered_order(numbers.itemsize, count, *direction[:2])),)


def null_column(nulls: np.ndarray, direction: Direction) -> Columns:
    return numbered(np.add(nulls, 1, dtype=np.uint8), 1, direction)


def _number_text(text: Text, threads: int) -> tuple[np.ndarray, int]:
    numbers, count = number_strings(text.strings, threads)
    if text.nulls is not None:
        np.putmask(numbers, text.nulls, count + 1)
    return numbers, count


def _encode_masked(keys: np.ndarray, direction: Direction, threads: int) -> Columns:
    if keys.dtype.names:  # Each field has a mask of its own.
        return encoder_for(keys.dtype, *direction)(keys, threads)
    nulls, data = np.ma.getmaskarray(keys), np.array(np.ma.getdata(nulls_as_nan(keys)))
    if keys.dtype.kind in "fmM" or not nulls.any():
        return encode(data, direction, threads)
    # Nulls tie, as one of the real keys, which does not widen their range.
    first = int(np.argmin(nulls))
    data[nulls] = np.zeros(1, data.dtype) if nulls[first] else data[first : first + 1]
    return null_column(nulls, direction) + encode(data, direction, threads)


def _encode_categories(keys: Categories, direction: Direction, threads: int) -> Columns:
    """Only the values are sorted."""
    indices, values, declared = keys
    if declared is not None:
        numbers = np.append(declared[:-1] + 1, declared.size).astype(np.uint32)
        return numbered(numbers[indices], declared.size - 1, direction)
    columns = encode(values, direction, threads)
    numbers, order = columns[0]
    if len(columns) == 1 and numbers.dtype.kind == "u" and order.nan_mask:  # As text is numbered.
        return ((np.append(numbers, numbers.dtype.type(order.usual_nan))[indices], order),)
    each = tuple((bits[indices], order) for bits, order in columns if bits.size)
    return null_column(indices < 0, direction) + each


def encode(keys: Source, direction: Direction, threads: int) -> Columns:
    """The columns of flat keys in any form."""
    if isinstance(keys, Foreign):
        return encode(keys.source, direction, threads)
    if isinstance(keys, Text):
        return numbered(*_number_text(keys, threads), direction)
    if isinstance(keys, Categories):
        return _encode_categories(keys, direction, threads)
    if is_masked(keys):
        return _encode_masked(keys, direction, threads)
    return encoder_for(keys.dtype, *direction)(keys.ravel(), threads)
