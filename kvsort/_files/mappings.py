"""Which file, if any, lies behind an array."""

import contextlib
import mmap
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds


def _owners(array: Any) -> Iterator[Any]:
    """The array, what it is a view of, and so on."""
    while array is not None:
        yield array
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)


def is_mapped(array: np.ndarray) -> bool:
    return any(isinstance(owner, mmap.mmap) for owner in _owners(array))


def _memmap_of(array: np.ndarray) -> Any:
    for owner in _owners(array):
        if isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap):
            return owner
    return None


def _range_in_file(array: np.ndarray, whole: np.memmap) -> list[int]:
    return [address - whole.ctypes.data + whole.offset for address in byte_bounds(array)]


def writes_through_to(target: np.ndarray, other: np.ndarray) -> bool:
    """Whether these are two mappings of one stretch of a file, which addresses do not reveal."""
    written, read = _memmap_of(target), _memmap_of(other)
    if written is None or read is None or written is read or written.mode == "c":
        return False
    starts, stops = zip(_range_in_file(target, written), _range_in_file(other, read), strict=True)
    with contextlib.suppress(OSError, TypeError):  # A file has lost its name, or never had one.
        return max(starts) < min(stops) and os.path.samefile(written.filename, read.filename)
    return False
