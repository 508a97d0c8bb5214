"""Several key columns in one key, each taking only the bits that its range needs."""

import numpy as np
from numba import literal_unroll

from kvsort._encoding.codes import code_of
from kvsort._encoding.rules import UNSIGNED, KeyArrays, KeyOrder
from kvsort._jit.declare import compiled_as, driver, kernel, routine
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import load, store
from kvsort._jit.dialect.scalar import bit_length, chunk_range
from kvsort._jit.dialect.simd import LANES, as_lanes, highest_lane, lowest_lane, maximum, minimum
from kvsort._jit.dialect.span import Span, subspan
from kvsort._jit.parallel import parallel

# Only constant columns, which take no bits, let more than 64 share a key. Without a limit, each
# round would pass over all the columns of a very wide key.
MAX_COLUMNS_PACKED = 128


@routine
def extremes(keys: Span, order: KeyOrder) -> tuple[int, int]:
    lows, highs = as_lanes(-1, keys), as_lanes(0, keys)
    for i in range(0, keys.size, LANES):
        code = code_of(load(keys, i), order)
        lows, highs = minimum(lows, code), maximum(highs, code)
    return lowest_lane(lows), highest_lane(highs)


@parallel
@kernel
def _find_extremes(first: int, end: int, keys: Span, order: KeyOrder, ends: Span) -> None:
    """Write the lowest and highest code of each chunk, side by side."""
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, ends.size >> 1, keys.size)
        low, high = extremes(subspan(keys, start, stop - start), order)
        ends[2 * chunk], ends[2 * chunk + 1] = low, high


@kernel
def _range(keys: Span, order: KeyOrder) -> tuple[int, int]:
    low, high = extremes(keys, order)
    return low, bit_length(high - low)


@driver
def code_range(keys: np.ndarray, order: KeyOrder, threads: int) -> tuple[int, int]:
    """The lowest code, and the bits needed to count from it to the highest."""
    if threads == 1:
        return _range(keys, order)
    ends = empty(2 * threads, np.uint64)
    _find_extremes.in_parallel(threads, threads, keys, order, ends)
    return _range(ends, UNSIGNED)


@parallel
@kernel
def _pack(
    start: int, stop: int, keys: Span, order: KeyOrder, low: int, bits: int, used: int, packed: Span
) -> None:
    """Put the keys' codes, less `low`, in that many `bits` below the `used` ones of `packed`."""
    source, target = subspan(keys, start, stop - start), subspan(packed, start, stop - start)
    mask = (1 << bits) - 1 if bits < 64 else -1  # Another thread may be changing the keys.
    for i in range(0, source.size, LANES):
        field = as_lanes(code_of(load(source, i), order) - low, target) & mask
        store(target, i, field | load(target, i) << bits if used else field)


def codes_of(keys: np.ndarray, order: KeyOrder) -> np.ndarray:
    """As uint64."""
    codes = np.empty(keys.size, np.uint64)
    _pack(0, keys.size, keys, order, 0, 64, 0, codes)
    return codes


def _columns_near(columns: KeyArrays, first: int) -> tuple[KeyArrays, int]:
    """Some that include `first`, and the number of the first of them. Numba slices no tuple so."""
    return columns[first : first + MAX_COLUMNS_PACKED], first


@compiled_as(_columns_near)
@driver
def _all_columns(columns: KeyArrays, first: int) -> tuple[KeyArrays, int]:
    return columns, 0


@driver
def pack_columns(
    columns: KeyArrays, first: int, room: int, packed: np.ndarray, threads: int
) -> tuple[int, int]:
    """Pack as many from `first` on as fit in `room` bits. Returns their end, and the bits used."""
    (near, number), end, used = _columns_near(columns, first), first, 0
    for column in literal_unroll(near):
        if number == end:
            keys, order = column
            low, bits = code_range(keys, order, threads)
            if used + bits <= room:
                if bits or not used:
                    _pack.in_parallel(threads, keys.size, keys, order, low, bits, used, packed)
                end, used = end + 1, used + bits
        number += 1
    return end, used
