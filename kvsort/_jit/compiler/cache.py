"""Compiled kernels on disk: one file per kernel, signature, CPU and version of the sources.

Numba's own `cache=True` goes stale when a callee in another file changes, lets racing processes
mix up signatures through its shared index, and ignores a cache that it cannot write to. Here a
file's name says everything that its content depends on, so there is no index and nothing to
invalidate, and any two writers of one name write the same code.

A wheel ships folders of the same files. One of them is read before the cache, and never written.
"""

import contextlib
import functools
import pickle
import re
import sys
from pathlib import Path
from typing import Any

import xxhash
from numba.core import config, serialize
from numba.misc.appdirs import user_cache_dir

from kvsort._host.drafts import drafted
from kvsort._jit.manifest import explain_compiling
from kvsort._jit.target import (
    REGISTER_LANES,
    SHIPPED,
    SHIPPED_TARGET,
    TARGET,
    folder_name,
    toolchain,
)

_PACKAGE = Path(__file__).parents[2]
_CHECKSUM_BYTES = 8
# The only form of import that files with kernels use for the project's own modules.
_IMPORT = re.compile(r"^from ((?:kvsort|registries)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def source_digest(module: str) -> str | None:
    """A digest of a module and of all that it imports from kvsort. None if a source is missing."""
    loader = getattr(sys.modules.get(module), "__loader__", None)
    try:
        source = loader.get_source(module)  # type: ignore[union-attr]
    except (AttributeError, ImportError):
        return None
    if source is None:
        return None
    parts: list[Any] = [source]
    for origin, names in _IMPORT.findall(source):
        inner = [f"{origin}.{name}" for name in re.findall(r"\w+", names)]
        parts += map(source_digest, [name for name in inner if name in sys.modules] or [origin])
    return None if None in parts else xxhash.xxh3_64_hexdigest("".join(parts).encode())


@functools.cache
def abi_id() -> str:
    """A digest of the interpreter, the compiler, its options and the width of vector registers.

    Kernels that agree in these can call each other, whichever CPUs they were compiled for, as
    long as none passes a vector: AVX2 and AVX-512 would put it in different registers.
    """
    return xxhash.xxh3_64_hexdigest(repr((toolchain(), REGISTER_LANES)).encode())


@functools.cache
def shipped_directories() -> list[Path]:
    """The folder that came with the package for this process, if there is one."""
    return [SHIPPED / folder_name(SHIPPED_TARGET)] if SHIPPED_TARGET else []


def directories() -> list[Path]:
    """The cache. Files are read from any of these, and written to the first that takes them."""
    if config.CACHE_DIR:
        roots = [Path(config.CACHE_DIR)]
    else:
        roots = [_PACKAGE / "__pycache__", Path(user_cache_dir("numba", appauthor=False))]
    return [root / folder_name(TARGET) for root in roots]


def load(name: str) -> Any:
    """What was saved as `name`, or None."""
    for directory in *shipped_directories(), *directories():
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
    explain_compiling(name)  # Here, since a `load` that finds nothing need not lead to compiling.
    payload = serialize.dumps(record)
    for directory in directories():
        with contextlib.suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            # The checksum catches what a power cut would leave.
            with drafted(directory / name, sync=False) as (draft,):
                draft.write_bytes(xxhash.xxh3_64_digest(payload) + payload)
            return
