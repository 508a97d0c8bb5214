"""Writes tensors to an .npz file that plain `np.load` can read, completely or not at all."""

import contextlib
import errno
import math
import os
import stat
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ._dtypes import widen, widened_dtype
from ._errors import ManglingError
from ._values import MAX_NUMPY_RANK, Elements, require_within

# A few characters of text can stand for gigabytes, which take seconds to compress and must be
# expanded again to be loaded. These bound the total, and leave room for a large model's splats.
MIN_REPEATED_BYTES_ALLOWED = 32 * 2**30
REPEATED_BYTES_PER_MAX_BYTES = 16


class Archive:
    """Takes one tensor at a time, so that a dump's tensors are never all in memory."""

    def __init__(self, file: zipfile.ZipFile, folder: str, max_bytes: int) -> None:
        self._file = file
        self.folder = folder  # For scratch files, on the archive's own disk.
        self.max_bytes = max_bytes
        self.saved: Counter[str] = Counter()
        self.skipped = 0
        self._numbered: Counter[str] = Counter()
        self._repeated_bytes = 0

    def add(self, kind: str, elements: Elements, line_number: int) -> None:
        """Save a constant as the next of its kind, or raise ManglingError having written nothing.

        A splat, or a mangled tensor whose last value fills the rest, is compressed.
        """
        parts = self._portable_parts(elements)
        name = f"{kind}{self._numbered[kind]}_line{line_number}"
        self._numbered[kind] += 1
        has_repeats = elements.stored.size < elements.total
        if has_repeats:
            self.count_repeats(elements.total * sum(part.itemsize for part in parts.values()))
        arrays = {
            suffix: elements._replace(stored=part).to_array(broadcast=part.size == 1)
            if has_repeats
            else part.reshape(elements.shape)
            for suffix, part in parts.items()
        }
        self._file.compression = zipfile.ZIP_DEFLATED if has_repeats else zipfile.ZIP_STORED
        for suffix, array in arrays.items():
            with self._file.open(f"{name}{suffix}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        self.saved[kind] += 1

    def pass_over(self, kind: str, elements: Elements) -> None:
        """Use up the number that `add` would give, or raise ManglingError if it would give none."""
        self._portable_parts(elements)
        self._numbered[kind] += 1

    def count_repeats(self, size: int) -> None:
        """Allow `size` more bytes that the text does not spell out, or raise ManglingError."""
        limit = max(REPEATED_BYTES_PER_MAX_BYTES * self.max_bytes, MIN_REPEATED_BYTES_ALLOWED)
        if self._repeated_bytes >= limit:
            raise ManglingError(
                f"splats and repeated blobs have reached their limit of {limit} bytes, which is "
                f"at least {REPEATED_BYTES_PER_MAX_BYTES} times --max-bytes"
            )
        self._repeated_bytes += size

    def check_fits(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        """Raise ManglingError unless such an array can be saved. A splat counts in full."""
        itemsize = dtype.itemsize if dtype.kind == "S" else widened_dtype(dtype).itemsize
        require_within(math.prod(shape) * itemsize, self.max_bytes)
        # NumPy limits the product of the other sizes even when one size is zero.
        extent = math.prod(size or 1 for size in shape)
        if extent * itemsize > sys.maxsize or len(shape) > MAX_NUMPY_RANK:
            raise ManglingError("tensor_shape must be one that NumPy can hold once widened")

    def _portable_parts(self, elements: Elements) -> dict[str, np.ndarray]:
        """Convert the stored elements, and return them by the suffix of their name.

        The .npy format has no names for ml_dtypes' types, and needs pickle for objects.
        """
        shape, _, stored = elements
        self.check_fits(shape, stored.dtype)
        if stored.dtype != object:
            return {"": widen(stored)}
        lengths = np.fromiter(map(len, stored), np.int64, stored.size)
        dtype = np.dtype(f"S{lengths.max(initial=1)}")
        self.check_fits(shape, dtype)
        padded = stored.astype(dtype)
        # NumPy takes a string's trailing NULs for padding.
        if (np.strings.str_len(padded) != lengths).any():
            return {"": padded, "_lengths": lengths}
        return {"": padded}


def _keep_access(old: Path, draft: Path) -> None:
    """Give the draft the old file's mode and group. Another group does not inherit its rights."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if draft.stat().st_gid != status.st_gid:
        try:
            os.chown(draft, -1, status.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    draft.chmod(mode)


@contextlib.contextmanager
def open_archive(path: str, max_bytes: int) -> Iterator[Archive]:
    """Build the archive beside `path`, and move it there only if the block saves something."""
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
                yield (archive := Archive(file, folder, max_bytes))
            if not archive.saved:
                return
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            _keep_access(target, draft)
        draft.replace(target)
