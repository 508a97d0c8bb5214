"""Every kind of call, made once, so that its kernels get compiled.

Each operation declares its own calls, with `@operation(warm_up=...)`. This supplies the keys.
"""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from kvsort._api import argsort, isin, nanmedian, rank, searchsorted, sort, top_k, unique
from kvsort._api.operation import WARM_UPS
from kvsort._columns.arrays import column_of
from kvsort._columns.column import categories
from kvsort._encoding.codes import decode
from kvsort._encoding.rules import UNSIGNED
from kvsort._jit.compiler.callers import compile_form
from kvsort._jit.parallel import CompiledTeam
from kvsort._njit.entries import Entries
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
    return [
        spread,
        spread & 7,
        crowded,
        rising[::-1],
        falling,
        appended,
        appended[: 2 * size + 9],
        *rows,
    ]


def _call_on_columns(keys: np.ndarray) -> None:
    """Nulls, groups and dictionaries, in whose kernels the keys' width counts too."""
    width, labels = keys.itemsize, np.arange(keys.size) % 3
    floats = keys.astype("?" if width == 1 else np.float32).astype(
        "?" if width == 1 else f"f{width}"
    )
    for each in np.ma.masked_equal(keys, keys[0]), np.ma.masked_equal(keys & 7, 0), floats:
        argsort(each), rank(each), isin(each, each[:2]), unique(each, equal_nan=False)
        top_k(each, 2), nanmedian(each), searchsorted(each, each[:2])
        for by in labels, keys & 1, np.arange(keys.size):
            nanmedian(each, by=by), top_k(each, 2, by=by), rank(each, by=by)
    sort(np.where(keys & 1, floats.dtype.type(-0.0), floats.dtype.type(1)), ordering="numpy")
    for count in 9, 999:
        entries = column_of(np.arange(count).astype(str), "keys")
        column: Any = categories(keys & 7, entries)
        argsort(column), unique(column), isin(column, ["1"])
    decode(np.zeros(1, np.uint64), UNSIGNED, keys[:1].copy())  # For Dask's quantiles.


def _call_on_text() -> None:
    """Few strings and many, that are all distinct or that repeat."""
    numbers = np.random.default_rng(0).integers(0, 10**9, MIN_LENGTH_TO_CARRY)
    for each in numbers[:9], numbers[:99_999] % 99, numbers[:99_999] % 999, numbers:
        text = each.astype(str)
        isin(text, text[:2]), top_k(text, 2), searchsorted(text, text[:2]), sort(text)
    for kind in "T", "O":
        argsort(text[:9].astype(kind))
    column_of(text[:9], "keys").replace(source=None).items()


def _call_from_python(bits: int) -> None:
    inputs = _inputs(np.dtype(f"uint{bits}"))
    warnings.simplefilter("ignore", RuntimeWarning)  # About groups of nulls, and infinities.
    Entries.may_load = False  # Small calls that no entry takes need kernels of their own.
    for warm_up in WARM_UPS.values():
        for keys in inputs:
            warm_up(keys)
    sort(inputs[0], offsets=[0, 1, inputs[0].size])
    sort(np.resize(inputs[0], MAX_CHUNKED_LENGTH + 1))
    for keys in inputs[0], *(each for each in inputs if each.shape in ((9,), (9999,))):
        _call_on_columns(keys)
    if bits == 8:  # The step that has least to do.
        _call_on_text()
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
    """Small calls from Python enter the same drivers."""
    keys, Entries.may_compile = np.arange(9, dtype=f"uint{bits}"), True
    for warm_up in WARM_UPS.values():
        (function,) = warm_up.args
        warm_up.func(functools.partial(_call_also_from_njit, function, keys), keys)
        if bits == 32:  # It has entries of its own, where it is the result's dtype too.
            warm_up(keys.astype(np.float32))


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
