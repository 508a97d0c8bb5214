"""Python's scalars, and nested lists and tuples of scalars or arrays.

Lists are read a level at a time, by C loops over whole levels. That finds the types of all items
in less time than NumPy takes to guess a dtype.
"""

import collections
import contextlib
import copy
import itertools
from typing import Any

import numpy as np

from kvsort._columns.column import Column, Numbers
from kvsort._containers import (
    as_array,
    as_values,
    is_array_class,
    origin_of,
    readable_again,
    refuse_units,
)
from kvsort._containers._indexes import check_indexes
from kvsort._containers._table import Table
from kvsort._host.loading import load

_SEQUENCES = (list, tuple, collections.deque)
_EXACT_DTYPES: dict[type, list[str]] = {float: ["f8"], int: ["i8", "u8"], bool: ["?"]}
_MAX_DIMENSIONS = 64
_FIRST_INEXACT_INTEGER = 2.0**53
# A list of text becomes `U` or `S`, as in NumPy, which pads each string to the longest. Where that
# would take this many times the text, and over this many characters, it becomes objects instead.
MAX_PADDING, MIN_PADDED_CHARACTERS = 16, 1 << 20


def _suits_padding(lengths: list[int]) -> bool:
    return max(lengths) * len(lengths) <= max(MAX_PADDING * sum(lengths), MIN_PADDED_CHARACTERS)


def _is_container(kind: type) -> bool:
    is_array = is_array_class(kind) and not issubclass(kind, np.generic)
    return is_array or issubclass(kind, _SEQUENCES)


def _rectangular(items: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(items)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array: {error}") from None


def _check_nothing_was_rounded(items: Any, floats: np.ndarray, name: str) -> None:
    with np.errstate(invalid="ignore"):
        large = np.abs(floats) >= _FIRST_INEXACT_INTEGER
    if large.any():
        # As Python's numbers, which compare exactly.
        given = [
            x.item() if isinstance(x, np.generic) else x for x in np.array(items, object)[large]
        ]
        if given != floats[large].tolist():
            raise TypeError(
                f"{name} has integers that NumPy would round to float64: "
                "pass arrays of one dtype, or cast to a float type yourself"
            )


def _is_exact_text(items: Any, kinds: set[type], array: np.ndarray) -> bool:
    """NumPy turns whatever stands beside text into text, and drops its final NULs."""
    if all(issubclass(kind, str if array.dtype.kind == "U" else bytes) for kind in kinds):
        return sum(map(len, items)) == np.strings.str_len(array).sum()
    return all(getattr(item, "dtype", np.dtype(object)).kind == array.dtype.kind for item in items)


def _joined(items: Any, kinds: set[type], name: str, as_keys: bool) -> np.ndarray:
    """The items of the last level, stacked."""
    for dtype in _EXACT_DTYPES.get(next(iter(kinds)), ()) if len(kinds) == 1 else ():
        with contextlib.suppress(OverflowError):
            return np.fromiter(items, dtype, len(items))
    if any(map(_is_container, kinds)):
        for item in items:
            refuse_units(item, f"an item of {name}")
        items = [as_array(item, name) if _is_container(type(item)) else item for item in items]
    elif any(issubclass(kind, str | bytes) for kind in kinds):
        is_mixed = not any(all(issubclass(kind, text) for kind in kinds) for text in (str, bytes))
        if as_keys or is_mixed or not _suits_padding([*map(len, items)]):
            return np.fromiter(items, object, len(items))
    elif kinds in ({np.datetime64}, {np.timedelta64}) and len({x.dtype for x in items}) > 1:
        # NumPy would take the finest unit even where that overflows.
        times = load("kvsort._columns.times").time_array(items, kinds)
        return np.fromiter(items, object, len(items)) if times is None else times
    array = _rectangular(items, name)
    if array.dtype.kind in "SU" and not _is_exact_text(items, kinds, array):
        return np.array(items, object)
    if array.dtype.char in "dD" and not all(issubclass(kind, float | complex) for kind in kinds):
        _check_nothing_was_rounded(items, array, name)
    return array


def read_values(value: Any, name: str, as_keys: bool = False) -> np.ndarray:
    if isinstance(value, str | bytes):
        return read_values([value], name, as_keys).reshape(())
    if not isinstance(value, _SEQUENCES):
        return _rectangular(value, name)
    shape, items, kinds = [len(value)], value, set(map(type, value))
    while kinds and all(issubclass(kind, _SEQUENCES) for kind in kinds):
        lengths = set(map(len, items))
        if len(lengths) > 1 or len(shape) == _MAX_DIMENSIONS:
            raise ValueError(
                f"{name} must be a rectangular array, but its items after {tuple(shape)} have "
                f"from {min(lengths)} to {max(lengths)} items of their own"
            )
        shape += lengths
        items = list(itertools.chain.from_iterable(items))
        kinds = set(map(type, items))
    array = _joined(items, kinds, name, as_keys)
    return array.reshape(*shape, *array.shape[1:]) if len(shape) > 1 else array


def read_keys(value: Any, name: str) -> np.ndarray | Column:
    array = read_values(value, name, True)
    if array.dtype != object:
        return array
    column = load("kvsort._columns.arrays").column_of(array, name)
    is_numbers = isinstance(column, Numbers) and column.values.dtype.kind in "biuf"
    # Numbers with None among them give results as another library's nullable column does.
    return column.replace(source=None) if is_numbers and not column.meaning else column


def read_table(value: Any) -> Table | None:
    if not isinstance(value, dict):
        return None
    names, columns = list(value), list(map(readable_again, value.values()))
    lengths = {
        name: len(each) if hasattr(each, "__len__") else None
        for name, each in zip(names, columns, strict=True)
    }
    if len({*lengths.values()}) > 1 or None in lengths.values():
        raise ValueError(f"the columns of table must be equally long arrays, not {lengths}")

    check_indexes({f"column {name!r}": column for name, column in value.items()})

    def take(positions: np.ndarray) -> Any:
        result = copy.copy(value)
        for name, column in zip(names, columns, strict=True):
            origin = origin_of(column, label := f"column {name!r}")
            taken = origin.take(positions) if origin else as_values(column, label)[positions]
            result[name] = taken
        return result

    return Table(names, columns.__getitem__, take)
