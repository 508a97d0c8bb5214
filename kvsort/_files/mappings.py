"""The file, if any, that lies behind an array: which it is, and its space on the disk."""

import contextlib
import errno
import mmap
import os
from collections.abc import Iterator
from typing import IO, Any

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


def _identity(path: Any) -> object:
    status = os.stat(path)
    if not status.st_ino:
        # On Windows, `stat` may get no number for a file that is in use. An open file has one.
        with contextlib.suppress(OSError), open(path, "rb") as file:
            status = os.fstat(file.fileno())
    if not status.st_ino:  # Some network drives number no file.
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def is_same_file(first: Any, second: Any) -> bool:
    """As `os.path.samefile`, which takes any two files without numbers for the same one."""
    return _identity(first) == _identity(second)


def writes_through_to(target: np.ndarray, other: np.ndarray) -> bool:
    """Whether these are two mappings of one stretch of a file, which addresses do not reveal."""
    written, read = _memmap_of(target), _memmap_of(other)
    if written is None or read is None or written is read or written.mode == "c":
        return False
    starts, stops = zip(_range_in_file(target, written), _range_in_file(other, read), strict=True)
    with contextlib.suppress(OSError, TypeError):  # A file has lost its name, or never had one.
        return max(starts) < min(stops) and is_same_file(written.filename, read.filename)
    return False


def reserve(file: IO[bytes], stop: int, start: int = 0) -> None:
    """Claim the disk space now: a mapped write that finds the disk full kills the process."""
    if hasattr(os, "posix_fallocate") and start < stop:
        try:
            os.posix_fallocate(file.fileno(), start, stop - start)
        except OSError as error:
            if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):  # Not every file system can.
                raise


def reserve_behind(target: np.ndarray) -> None:
    """Claim the stretch of a file that `target` maps, if any. No byte of the file changes."""
    whole = _memmap_of(target) if hasattr(os, "posix_fallocate") else None
    if whole is None or whole.filename is None or whole.mode == "c" or not target.size:
        return
    start, stop = _range_in_file(target, whole)
    # The name may have gone since the file was mapped, or be a shorter file's, which must not grow.
    gone = contextlib.suppress(FileNotFoundError, PermissionError)
    with gone, open(whole.filename, "r+b") as file:
        reserve(file, min(stop, os.fstat(file.fileno()).st_size), start)
