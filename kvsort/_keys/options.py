"""Checks of the arguments that are not arrays."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from kvsort._host import threads as host

ORDERINGS = ("total", "numpy")
MODES = ("largest", "smallest")
# Checking a call takes longer than sorting a hundred keys, and loops repeat their calls.
CACHED_CALLS = 1024


class _DefaultAxis(int):
    """-1, as the default. A frame is refused unless its axis was given."""


LAST_AXIS: int = _DefaultAxis(-1)


def integer(value: Any, name: str) -> int:
    if type(value) is int:
        return value
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return int(operator.index(value))


def flag(value: Any, name: str) -> bool:
    if value is False or value is True:
        return value
    if not isinstance(value, np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(value: Any, name: str, choices: Sequence[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def choice_number(value: Any, name: str, choices: Sequence[str]) -> int:
    """As drivers take a choice."""
    return choices.index(choice(value, name, choices))


def directions(descending: Any, count: int) -> list[bool]:
    """One direction for each of `count` key columns."""
    if descending is False or descending is True:
        return [descending] * count
    if not isinstance(descending, (list, tuple)) and not getattr(descending, "ndim", 0):
        return [flag(descending, "descending")] * count
    if len(descending) != count:
        raise ValueError(
            f"descending must be one bool, or one for each of the {count} key arrays, "
            f"not {len(descending)}"
        )
    return [flag(each, "each item of descending") for each in descending]


@functools.cache
def _index_dtype(index_dtype: Any) -> np.dtype:
    dtype = np.dtype(index_dtype)
    if dtype not in (np.int32, np.int64):
        raise ValueError(f"index_dtype must be int32 or int64, not {dtype}")
    return dtype


def index_type(index_dtype: Any, length: int) -> np.dtype:
    """The dtype of indices into `length` keys."""
    try:
        dtype = _index_dtype(index_dtype)
    except TypeError:
        raise TypeError(f"index_dtype must be int32 or int64, not {index_dtype!r}") from None
    if length > 2**31 and dtype.itemsize == 4:
        raise ValueError(f"index_dtype {dtype} cannot count {length} keys: use int64")
    return dtype


def thread_limit(threads: Any) -> int:
    """The most threads that a `threads` argument allows here."""
    if threads is None:
        return host.default_threads()
    if (threads := integer(threads, "threads")) < 1:
        raise ValueError(f"threads must be at least 1, or None for all CPUs, not {threads}")
    return threads if threads == 1 else min(threads, host.usable_cpus())
