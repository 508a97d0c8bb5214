"""The one place where an address becomes an array, or an array an address.

Either way the result holds the memory's owner, so the memory lasts as long as it can be read.
"""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np


class _Memory(ctypes.c_char * sys.maxsize):  # type: ignore[misc]
    """A buffer that starts at any address and has no end. It is the base of one array."""

    __slots__ = ("owner",)


def borrowed(owner: object, address: int, dtype: Any, count: int) -> np.ndarray:
    """`count` items of memory that `owner` keeps alive. Its views hold the owner too."""
    if not count:  # Libraries give no address for an empty buffer.
        return np.empty(0, dtype)
    memory = _Memory.from_address(address)
    memory.owner = owner
    return np.frombuffer(memory, dtype, count)


def _address_of(array: np.ndarray) -> int:
    """As `array.ctypes.data`, which takes five times as long. It follows the object's header."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def pointing_into(owner: object, words: np.ndarray) -> np.ndarray:
    """Contiguous 64-bit `words`, some of which are addresses of memory that `owner` keeps alive."""
    return borrowed((owner, words), _address_of(words), np.int64, words.size)


def with_addresses(items: Sequence[np.ndarray | int]) -> np.ndarray:
    """A word for each item: a number as it is, and an array as its address."""
    words = [_address_of(item) if isinstance(item, np.ndarray) else item for item in items]
    return pointing_into(items, np.array(words, np.int64))
