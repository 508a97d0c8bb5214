"""Checks of the arguments that are not arrays."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

ORDERINGS = ("total", "numpy")
MODES = ("largest", "smallest")


def integer(value: Any, name: str) -> int:
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return operator.index(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(value: Any, name: str, choices: Sequence[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def directions(descending: Any, count: int) -> list[bool]:
    """One direction for each of `count` key columns."""
    if not isinstance(descending, list | tuple | np.ndarray) or np.ndim(descending) == 0:
        return [flag(descending, "descending")] * count
    if len(descending) != count:
        raise ValueError(
            f"descending must be one bool, or one for each of the {count} key arrays, "
            f"not {len(descending)}"
        )
    return [flag(each, "each item of descending") for each in descending]


def index_type(index_dtype: Any, length: int) -> np.dtype:
    """The dtype of indices into `length` keys."""
    try:
        dtype = np.dtype(index_dtype)
    except TypeError:
        raise TypeError(f"index_dtype must be int32 or int64, not {index_dtype!r}") from None
    if dtype not in (np.int32, np.int64):
        raise ValueError(f"index_dtype must be int32 or int64, not {dtype}")
    if length - 1 >= 1 << (8 * dtype.itemsize - 1):
        raise ValueError(f"index_dtype {dtype} cannot count {length} keys: use int64")
    return dtype
