"""Compiled kernels on disk: one file per kernel, signature, CPU and version of the sources.

Numba's own `cache=True` goes stale when a callee in another file changes, lets racing processes
mix up signatures through its shared index, and ignores a cache that it cannot write to. Here a
file's name says everything that its content depends on, so there is no index and nothing to
invalidate, and any two writers of one name write the same code.
"""

import contextlib
import functools
import os
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import llvmlite
import numba
import xxhash
from numba.core import config, serialize
from numba.core.registry import cpu_target
from numba.misc.appdirs import user_cache_dir

_PACKAGE = Path(__file__).parent.parent
# Every declared function, and every constant or intrinsic that one uses, is in these files.
_COMPILED_SOURCES = ("**/*.py",)
_CHECKSUM_BYTES = 8


@functools.cache
def build_id() -> str:
    """A digest of the sources, the compiler, its options and the target CPU."""
    digest = xxhash.xxh3_64()
    for pattern in _COMPILED_SOURCES:
        for path in sorted(_PACKAGE.glob(pattern)):
            digest.update(path.read_bytes())
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    options = config.BOUNDSCHECK, config.OPT, config.DEBUGINFO_DEFAULT
    target = cpu_target.target_context.codegen().magic_tuple()
    digest.update(repr((versions, options, target)).encode())
    return digest.hexdigest()


def directories() -> list[Path]:
    """Where to look. Files are read from any of these, and written to the first that takes them."""
    if config.CACHE_DIR:
        roots = [Path(config.CACHE_DIR)]
    else:
        roots = [_PACKAGE / "__pycache__", Path(user_cache_dir("numba", appauthor=False))]
    return [root / f"kvsort-{build_id()}" for root in roots]


def load(name: str) -> Any:
    """What was saved as `name`, or None."""
    for directory in directories():
        try:
            content = (directory / name).read_bytes()
        except OSError:
            continue
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        # Damaged machine code would crash the process instead of failing to load.
        if checksum == xxhash.xxh3_64_digest(payload):
            return pickle.loads(payload)
    return None


def save(name: str, record: Any) -> None:
    """Keep a compilation if some directory is writable. If none is, the next process compiles."""
    payload = serialize.dumps(record)
    for directory in directories():
        draft = directory / f"{uuid.uuid4().hex}.draft"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(xxhash.xxh3_64_digest(payload) + payload)
            os.replace(draft, directory / name)
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()
        else:
            return
