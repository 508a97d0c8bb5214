"""Filling the compile cache ahead of time, by making every kind of call once."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numba
import numpy as np

from kvsort._api.operation import WARM_UPS
from kvsort._api.sorting import argsort, sort
from kvsort._host.threads import default_threads
from kvsort._jit.compiler import cache
from kvsort._jit.parallel import Board
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH
from kvsort._sort.long.dispatch import MAX_CHUNKED_LENGTH
from kvsort._sort.pairs import MIN_LENGTH_TO_CARRY
from registries._quantize.levels import Levels
from registries._quantize.narrowing import narrow
from registries._quantize.summary import summarize

# Kernels are compiled for each width of keys and indices, whatever their dtype.
_WIDTHS = (64, 32, 16, 8)


def _inputs(dtype: np.dtype) -> list[np.ndarray]:
    """Keys for each strategy, to be sorted along their first axis."""
    rng, size = np.random.default_rng(0), MIN_LENGTH_TO_CARRY
    spread = rng.integers(0, np.iinfo(dtype).max, size, dtype)
    crowded = rng.permutation(np.append(spread, spread ^ 1))
    rising = np.arange(size).astype(dtype)
    appended = np.append(sort(crowded), spread[: size // 6])
    rows = [
        spread[:9],
        spread[:99],
        spread[:9999],
        spread[: MAX_CACHED_LENGTH + 1],
        *(spread.reshape(length, -1) for length in (8, 512, 2048, size // 2)),
        np.asfortranarray(spread.reshape(-1, 8)),
    ]
    falling = np.append(rising[::-1], rising[:1])  # With one tie.
    return [spread, crowded, rising[::-1], falling, appended, appended[: 2 * size + 9], *rows]


def _compile_width(bits: int) -> float:
    start, inputs = time.perf_counter(), _inputs(np.dtype(f"uint{bits}"))
    for warm_up in WARM_UPS.values():
        for keys in inputs:
            warm_up(keys)
    sort(inputs[0], offsets=[0, 1, inputs[0].size])
    sort(np.resize(inputs[0], MAX_CHUNKED_LENGTH + 1))
    Board()  # What threads share, even if this process has one CPU.
    # Every sort from `@njit` code shares this one's drivers.
    numba.njit(lambda keys: argsort(keys))(inputs[0])
    if bits >= 32:
        _calibrate(np.random.default_rng(0).standard_normal((1000, 1000)).astype(f"float{bits}"))
    return time.perf_counter() - start


def _calibrate(values: np.ndarray) -> None:
    for channel_axis in None, 1:
        for shift in None, 0:
            summarize(values, channel_axis, shift=shift, threads=None)
    narrow(values[:1, :8].copy(), np.zeros(1), np.ones(1), Levels(-8, 7, 15, 0, 0, 0, 0), 1)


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
    print(f"Compiling for this CPU into {_writable_directory()}", flush=True)
    # Numba compiles under one lock, so only processes can share the work.
    workers, fresh = min(default_threads(), len(_WIDTHS)), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, fresh) as pool:
        for number, seconds in enumerate(pool.map(_compile_width, _WIDTHS)):
            step = f"[{number + 1}/{len(_WIDTHS)}]"
            print(f"{step} {_WIDTHS[number]}-bit keys: {seconds:.0f} s", flush=True)
