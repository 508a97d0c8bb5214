"""Filling the compile cache ahead of time, by making every kind of call once."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import kvsort
from kvsort._jit import cache
from kvsort._sort.pairs import MIN_LENGTH_TO_CARRY
from kvsort._summary.summary import summarize

# Kernels are compiled for each width of keys, indices and values, whatever their dtype.
_WIDTHS = (np.uint8, np.uint16, np.uint32, np.uint64)
_INDICES = (np.int32, np.int64)


def _inputs(dtype: type) -> list[np.ndarray]:
    """Keys for each strategy, to be sorted along their first axis."""
    rng, size = np.random.default_rng(0), MIN_LENGTH_TO_CARRY
    spread = rng.integers(0, np.iinfo(dtype).max, size, dtype)
    crowded = rng.permutation(np.append(spread, spread ^ dtype(1)))
    rising: np.ndarray = np.arange(size).astype(dtype)
    appended = np.append(kvsort.sort(crowded), spread[: size // 6])
    rows = [spread[:9], spread.reshape(8, -1), spread.reshape(512, -1), spread.reshape(-1, 2)]
    return [spread, crowded, rising[::-1], appended, appended[: 2 * size + 9], *rows]


def _sorts(dtype: type) -> None:
    for keys in _inputs(dtype):
        kvsort.sort(keys, 0)
        kvsort.sort_by_key(keys, tuple(keys.astype(width) for width in _WIDTHS), 0)
        for index_dtype in _INDICES:
            kvsort.argsort(keys, 0, index_dtype=index_dtype)
            kvsort.lexsort((keys,) * 9, 0, index_dtype=index_dtype)
    kvsort.sort(np.zeros((2, 99), dtype))
    kvsort.sort(np.zeros(2, dtype), offsets=[0, 2])


def _queries(dtype: type) -> None:
    for keys in _inputs(dtype):
        kvsort.rank(keys, 0)
        for index_dtype in _INDICES:
            kvsort.top_k(keys, 2, 0, index_dtype=index_dtype)
            kvsort.group(keys.ravel(), index_dtype=index_dtype)
            kvsort.group((keys.ravel(),) * 2, index_dtype=index_dtype)
    kvsort.searchsorted(np.zeros(2, dtype), dtype(0))


def _calibration() -> None:
    for dtype in np.float32, np.float64:
        values = np.random.default_rng(0).standard_normal((1000, 1000)).astype(dtype)
        for channel_axis in None, 1:
            for shift in None, 0:
                summarize(values, channel_axis, shift=shift, threads=None)


def _writable_directory() -> Path:
    for directory in cache.directories():
        try:
            directory.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
        except OSError:
            continue
        return directory
    tried = ", ".join(str(directory.parent) for directory in cache.directories())
    raise OSError(f"no directory takes the compile cache ({tried}): set NUMBA_CACHE_DIR")


def compile_everything() -> None:
    steps: dict[str, Callable[[], None]] = {}
    for dtype in _WIDTHS:
        keys = f"{8 * np.dtype(dtype).itemsize}-bit keys"
        steps[f"sorts of {keys}"] = partial(_sorts, dtype)
        steps[f"top-k, ranks, groups and search of {keys}"] = partial(_queries, dtype)
    steps["calibration"] = _calibration
    print(f"Compiling for this CPU into {_writable_directory()}")
    for number, (title, step) in enumerate(steps.items(), 1):
        print(f"[{number}/{len(steps)}] {title}", end="", flush=True)
        start = time.perf_counter()
        step()
        print(f": {time.perf_counter() - start:.0f} s", flush=True)
