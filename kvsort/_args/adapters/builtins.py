"""Python's scalars, and nested lists and tuples of scalars or arrays.

Lists are read a level at a time, by C loops over whole levels. That finds the types of all items
in less time than NumPy takes to guess a dtype.
"""

import collections
import contextlib
import itertools
from typing import Any

import numpy as np

from kvsort._args.adapters import as_array

_SEQUENCES = (list, tuple, collections.deque)
_EXACT_DTYPES: dict[type, type] = {float: np.float64, int: np.int64, bool: np.bool_}
_MAX_DIMENSIONS = 64
_FIRST_INEXACT_INTEGER = 2.0**53


def _is_container(kind: type) -> bool:
    is_array = hasattr(kind, "__array__") and not issubclass(kind, np.generic)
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


def _joined(items: Any, kinds: set[type], name: str) -> np.ndarray:
    """The items of the last level, stacked."""
    if len(kinds) == 1 and (dtype := _EXACT_DTYPES.get(*kinds)):
        with contextlib.suppress(OverflowError):
            return np.fromiter(items, dtype, len(items))
    if any(map(_is_container, kinds)):
        items = [as_array(item, name) if _is_container(type(item)) else item for item in items]
    array = _rectangular(items, name)
    if array.dtype == np.float64 and not all(issubclass(kind, float) for kind in kinds):
        _check_nothing_was_rounded(items, array, name)
    return array


def read(value: Any, name: str) -> np.ndarray:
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
    array = _joined(items, kinds, name)
    return array.reshape(*shape, *array.shape[1:]) if len(shape) > 1 else array
