"""Writes tensors to an .npz file that plain `np.load` can read, completely or not at all."""

import contextlib
import errno
import math
import os
import shutil
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ._dtypes import widen
from ._errors import ManglingError
from ._values import require_within


class Archive:
    """Takes one tensor at a time, so that a dump's tensors are never all in memory."""

    def __init__(self, file: zipfile.ZipFile, max_bytes: int) -> None:
        self._file = file
        self.max_bytes = max_bytes
        self.saved: Counter[str] = Counter()
        self.skipped = 0

    def add(self, kind: str, array: np.ndarray, line_number: int) -> None:
        """Save `array` as the next of its kind, or raise ManglingError having written nothing."""
        for suffix, portable in self._portable_arrays(array).items():
            name = f"{kind}{self.saved[kind]}_line{line_number}{suffix}.npy"
            with self._file.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, portable, allow_pickle=False)
        self.saved[kind] += 1

    def _portable_arrays(self, array: np.ndarray) -> dict[str, np.ndarray]:
        """The format has no names for ml_dtypes' types, and needs pickle for objects."""
        # A splat has taken no room so far, but is written in full.
        require_within(array.nbytes, self.max_bytes)
        if array.dtype != object:
            # NumPy limits the product of the other sizes even when one size is zero.
            extent = math.prod(size or 1 for size in array.shape)
            itemsize = widen(np.empty(0, array.dtype)).itemsize
            require_within(array.size * itemsize, self.max_bytes)
            if extent * itemsize > sys.maxsize:
                raise ManglingError("tensor_shape must be one that NumPy can hold once widened")
            return {"": widen(array)}
        lengths = np.fromiter(map(len, array.ravel()), np.int64, array.size).reshape(array.shape)
        width = int(lengths.max(initial=1))
        require_within(array.size * width, self.max_bytes)
        padded = array.astype(f"S{width}")
        # NumPy takes a string's trailing NULs for padding.
        if (np.strings.str_len(padded) != lengths).any():
            return {"": padded, "_lengths": lengths}
        return {"": padded}


@contextlib.contextmanager
def open_archive(path: str, max_bytes: int) -> Iterator[Archive]:
    """Build the archive beside `path`, and move it there only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "--extract needs the name of a regular file", path)
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".mangling-", dir=target.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    with scratch as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as stream:
            with zipfile.ZipFile(stream, "w") as file:
                yield Archive(file, max_bytes)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
