"""Every kind of call, made once, so that its kernels get compiled.

Each operation declares its own calls, with `@operation(warm_up=...)`. This supplies the keys.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from kvsort._api import isin, rank, sort
from kvsort._api.operation import WARM_UPS
from kvsort._jit.compiler.callers import compile_form
from kvsort._jit.parallel import CompiledTeam
from kvsort._sort.cached.rows import MAX_CACHED_LENGTH
from kvsort._sort.strategies import MAX_CHUNKED_LENGTH, MIN_LENGTH_TO_CARRY
from registries._quantize.levels import Levels
from registries._quantize.shrinking import shrink_ranges
from registries._quantize.summary import summarize

# Kernels are compiled for each width of keys and indices, whatever their dtype.
_WIDTHS = (64, 32, 16, 8)
# `@njit` callers share most drivers between the dtypes of a width. The outermost ones are compiled
# for each dtype, which takes a caller less time than Numba's own argsort, so one dtype is enough.
_NJIT_DTYPES = {64: "float64", 32: "float32", 16: "int16", 8: "uint8"}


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


def _call_from_python(bits: int) -> None:
    inputs = _inputs(np.dtype(f"uint{bits}"))
    for warm_up in WARM_UPS.values():
        for keys in inputs:
            warm_up(keys)
    sort(inputs[0], offsets=[0, 1, inputs[0].size])
    sort(np.resize(inputs[0], MAX_CHUNKED_LENGTH + 1))
    # Unsigned keys have no NaNs or nulls, so only other keys are searched for them.
    records = np.zeros(2, "?,f2,f4,f8")
    isin(records, records), rank(np.ma.masked_equal([0, 1], 0))
    CompiledTeam()  # What threads share, even if this process has one CPU.
    if bits >= 32:
        _calibrate(np.random.default_rng(0).standard_normal((1000, 1000)).astype(f"float{bits}"))


def _as_njit_argument(name: str, value: Any, keys: np.ndarray) -> Any:
    """What an `@njit` caller would pass in place of a warm-up's argument."""
    if name == "index_dtype":
        return np.dtype(value).type
    if isinstance(value, np.ndarray | np.generic) and value.dtype == keys.dtype:
        return value.astype(_NJIT_DTYPES[8 * keys.itemsize])
    return np.array(value) if isinstance(value, list) else value


def _call_also_from_njit(
    function: Callable[..., Any], keys: np.ndarray, /, *arguments: Any, **options: Any
) -> Any:
    """Make a warm-up's call, and compile its `@njit` form with and without its options."""
    public = inspect.signature(function)
    given = public.bind(*arguments, **options).arguments
    required = [name for name, each in public.parameters.items() if each.default is each.empty]
    for names in required, given:
        with contextlib.suppress(numba.TypingError):  # Not every call has such a form.
            compile_form(function, {n: _as_njit_argument(n, given[n], keys) for n in names})
    return function(*arguments, **options)


def _call_from_njit(bits: int) -> None:
    keys = np.arange(9, dtype=f"uint{bits}")
    for warm_up in WARM_UPS.values():
        (function,) = warm_up.args
        warm_up.func(functools.partial(_call_also_from_njit, function, keys), keys)


def _calibrate(values: np.ndarray) -> None:
    for channel_axis in None, 1:
        for shift in None, 0:
            summarize(values, channel_axis, shift=shift, threads=None)
    shrink_ranges(values[:1, :8].copy(), np.zeros(1), np.ones(1), Levels(-8, 7, 15, 0, 0, 0, 0), 1)


# Work that separate processes can do, by the label that shows its progress.
STEPS: dict[str, Callable[[], None]] = {
    f"{bits}-bit keys, from {caller}": functools.partial(call, bits)
    for caller, call in (("Python", _call_from_python), ("@njit", _call_from_njit))
    for bits in _WIDTHS
}
