"""One pass over an array for calibration: its range, its counts and an exactly mergeable histogram.

Numba is imported by the first pass, so that summaries can be merged and read without it.
"""

import contextlib
import dataclasses
import functools
import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._kvsort import integer, load, run_tasks, thread_limit

# The most occupied bins of a histogram, at 16 bytes each. Saved calibrators merge exactly with new
# ones only while this stays the same.
MAX_BINS = 4096
# With the whole mantissa dropped there is a bin per sign and exponent, and those always fit.
MAX_SHIFT = 52
assert MAX_BINS >= 1 << (64 - MAX_SHIFT)

# Below this many values each, a second thread costs more to wake than it saves.
_MIN_VALUES_PER_THREAD = 2**18
# Each piece pays for merging a histogram, so pieces that are read where they lie are large.
# Those that need converting should stay in the cache.
_MAX_PIECE = 2**24
_MAX_CONVERTED_PIECE = 2**20
assert max(_MAX_PIECE, _MAX_CONVERTED_PIECE) < 2**32, "the kernels count in 32 bits"
# Without a histogram, pieces are cheap. With several each, a thread that starts late takes fewer.
_RANGE_PIECES_PER_THREAD = 4
# Counting into a table with a slot for every possible bin beats hashing, unless the table is so
# large, outright or for the number of values, that clearing and reading it takes longer.
_MAX_DIRECT_SLOTS = 2**20
_MAX_DIRECT_SLOTS_PER_VALUE = 4
# Hashing pauses at this many bins, so that they can be merged into coarser ones. A higher limit
# gets closer to the final `shift` in one pause, and needs a larger table.
_MAX_HASHED_BINS = 2 * MAX_BINS
# A run is a channel's values that lie next to each other. Shorter runs than this leave too many
# vector lanes empty, and are scanned as the columns of a matrix.
_MIN_CHANNEL_RUN = 128
# Columns save nothing where each channel has one run, unless it is too short to fill a vector.
_MIN_LONE_RUN = 4

Piece = tuple[slice, ...]


def _flip_negatives(words: np.ndarray) -> np.ndarray:
    """Turn the signed bits of floats into integers that order as they do, and back again."""
    sign = 8 * words.itemsize - 1
    return words ^ ((words >> sign) & ((1 << sign) - 1))


def bin_numbers(values: np.ndarray, shift: int) -> np.ndarray:
    """Return each value's bin: its float64 as an order-preserving integer, shifted right."""
    return _flip_negatives(values.astype(np.float64).view(np.int64)) >> shift


@dataclasses.dataclass(frozen=True, eq=False)
class Bins:
    """The occupied bins, rising, of some finite non-zero values; see `bin_numbers`.

    `shift` is the least at which they fit `MAX_BINS`. More values never need a lesser one, and
    a greater one only adds neighbouring bins, so the result depends on nothing but the values.
    """

    shift: int
    numbers: np.ndarray
    counts: np.ndarray

    @staticmethod
    def empty(shift: int) -> "Bins":
        return Bins(shift, np.empty(0, np.int64), np.empty(0, np.int64))

    @staticmethod
    def fitted(shift: int, numbers: np.ndarray, counts: np.ndarray) -> "Bins":
        """Add up the counts of equal `numbers`, which never fall, and coarsen until they fit."""
        if numbers.size == 0:
            return Bins.empty(shift)
        # Two neighbours join once the shift passes the highest bit in which they differ.
        differences = (numbers[1:] ^ numbers[:-1]).view(np.uint64)
        extra = 0
        while np.count_nonzero(differences) >= MAX_BINS:
            differences >>= 1
            extra += 1
        starts = np.flatnonzero(np.concatenate(([True], differences != 0)))
        return Bins(shift + extra, numbers[starts] >> extra, np.add.reduceat(counts, starts))

    def merged(self, other: "Bins") -> "Bins":
        shift = max(self.shift, other.shift)
        numbers = np.concatenate([bins.numbers >> (shift - bins.shift) for bins in (self, other)])
        # NumPy merges the two runs in one pass, and merging calibrators then needs no Numba.
        order = np.argsort(numbers, kind="stable")
        return Bins.fitted(
            shift, numbers[order], np.concatenate((self.counts, other.counts))[order]
        )

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the greatest float64 of each bin."""
        first = self.numbers << self.shift
        last = first | ((1 << self.shift) - 1)
        return _flip_negatives(first).view(np.float64), _flip_negatives(last).view(np.float64)


@dataclasses.dataclass(frozen=True, eq=False)
class Summary:
    """What is kept of some values. The finite ones that `bins` does not count are zeros.

    `low` and `high` are float64, 0-d or one per channel, and +inf and -inf before any value.
    """

    low: np.ndarray
    high: np.ndarray
    finite: int
    nan: int
    inf: int
    bins: Bins | None

    def merged(self, other: "Summary") -> "Summary":
        return Summary(
            np.asarray(np.minimum(self.low, other.low)),
            np.asarray(np.maximum(self.high, other.high)),
            self.finite + other.finite,
            self.nan + other.nan,
            self.inf + other.inf,
            self.bins.merged(other.bins) if self.bins and other.bins else None,
        )

    def bins_agree(self) -> bool:
        """Say whether the same values could have given the bins, the range and the counts."""
        if self.bins is None:
            return True
        low, high, numbers = float(self.low), float(self.high), self.bins.numbers
        zeros = self.finite - int(self.bins.counts.sum())
        if not numbers.size:
            return not zeros or low == high == 0
        first, last = bin_numbers(np.array([low, high]), self.bins.shift).tolist()
        return bool(
            (zeros == 0 or (zeros > 0 and low <= 0 <= high))
            and (numbers[0] == first if low else zeros and numbers[0] >= first)
            and (numbers[-1] == last if high else zeros and numbers[-1] <= last)
        )


def summarize(
    array: np.ndarray,
    channel_axis: int | None,
    *,
    shift: int | None,
    threads: int | None,
    may_change: bool = True,
) -> Summary:
    """Summarize `array`, in bins of at least `shift`: none if that is None, or per channel."""
    dtype = _exact_float(array.dtype)
    workers = max(1, min(thread_limit(threads), array.size // _MIN_VALUES_PER_THREAD))
    if channel_axis is not None:
        channel_axis = integer(channel_axis, "channel_axis")
        channel_axis = normalize_axis_index(channel_axis, array.ndim, "channel_axis")
    array, axis = _in_memory_order(array, channel_axis)
    in_place = array.dtype == dtype and array.flags.c_contiguous
    count = workers * (_RANGE_PIECES_PER_THREAD if shift is None and workers > 1 else 1)
    limit = max(-(-array.size // count), _MIN_VALUES_PER_THREAD)
    limit = min(limit, _MAX_PIECE if in_place else _MAX_CONVERTED_PIECE)
    pieces = deque(_pieces(array.shape, limit))
    partials: list[Any] = [None] * workers

    def work(worker: int) -> None:
        # Converting a signalling NaN raises the "invalid" flag.
        with np.errstate(invalid="ignore", under="ignore"):
            if axis is None:
                partials[worker] = _summarize_whole(array, _taken_from(pieces), dtype, shift)
            else:
                partials[worker] = _summarize_channels(array, _taken_from(pieces), dtype, axis)

    run_tasks(work, workers, workers)
    summary = functools.reduce(Summary.merged, partials)
    # Binning is a second pass, so another thread's edit can make a state that `load` would refuse.
    if may_change and not summary.bins_agree():
        return summarize(array.copy(), None, shift=shift, threads=threads, may_change=False)
    return summary


def _exact_float(dtype: np.dtype) -> np.dtype:
    """Return the float type that the kernels read `dtype` as: the same values as in float64."""
    if dtype.kind in "biuf" and dtype.itemsize <= 8:
        narrow = dtype.itemsize <= (4 if dtype.kind == "f" else 2)
        return np.dtype(np.float32 if narrow else np.float64)
    if dtype.name == "bfloat16" or dtype.name.startswith("float8_"):
        return np.dtype(np.float32)
    raise TypeError(
        f"array must hold real numbers (bool, integers, or floats of up to 64 bits), not {dtype}"
    )


def as_exact_floats(array: np.ndarray) -> np.ndarray:
    """Return `array` as the native floats that the kernels read, copied only if it must be."""
    dtype = _exact_float(array.dtype)
    if not array.dtype.isnative:  # ml_dtypes' casts need native input.
        array = array.byteswap().view(array.dtype.newbyteorder("="))
    with np.errstate(invalid="ignore"):  # Converting a signalling NaN raises that flag.
        return array.astype(dtype, copy=False)


def _in_memory_order(array: np.ndarray, axis: int | None) -> tuple[np.ndarray, int | None]:
    """The order of the values is immaterial, so a transposed array needs no copy."""
    if not array.flags.c_contiguous:
        order = sorted(range(array.ndim), key=lambda dimension: -abs(array.strides[dimension]))
        array, axis = array.transpose(order), None if axis is None else order.index(axis)
    return (array.reshape(-1) if axis is None and array.flags.c_contiguous else array), axis


def _pieces(shape: tuple[int, ...], limit: int) -> Iterator[Piece]:
    """Cover `shape` with blocks of at most `limit` values, cutting the leading axes first."""
    if 0 in shape:
        return
    steps = [max(1, limit // math.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    yield from itertools.product(
        *(
            [slice(start, start + step) for start in range(0, length, step)]
            for length, step in zip(shape, steps, strict=True)
        )
    )


def _taken_from(pieces: deque[Piece]) -> Iterator[Piece]:
    """Each piece goes to one thread only, since popping is atomic."""
    with contextlib.suppress(IndexError):
        while True:
            yield pieces.popleft()


def _as_words(piece: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Return the bits of `piece` as `dtype`: signed, flat, contiguous and native."""
    return np.ascontiguousarray(as_exact_floats(piece)).reshape(-1).view(f"i{dtype.itemsize}")


@functools.cache
def _kernels() -> Any:
    return load("registries._quantize.scans")


def _no_ranges(count: int, dtype: np.dtype) -> np.ndarray:
    """Return the kernels' codes of `count` lows, all +inf, and of as many highs, all -inf."""
    return _infinite_codes(dtype).repeat(count, axis=1)


@functools.cache
def _infinite_codes(dtype: np.dtype) -> np.ndarray:
    words = np.array([[np.inf], [-np.inf]], dtype).view(f"i{dtype.itemsize}")
    return _flip_sign_bit(_flip_negatives(words)).view(f"u{dtype.itemsize}")


def _flip_sign_bit(words: np.ndarray) -> np.ndarray:
    """Turn signed order into unsigned order, and back again."""
    return words ^ (-1 << (8 * words.itemsize - 1))


def _as_bounds(codes: np.ndarray, dtype: np.dtype) -> np.ndarray:
    floats = _flip_negatives(_flip_sign_bit(codes.view(f"i{dtype.itemsize}"))).view(dtype)
    # Adding zero turns -0.0 into 0.0, or the sign of a bound would depend on the order of merging.
    return floats.astype(np.float64) + 0.0


def _summarize_whole(
    array: np.ndarray, pieces: Iterator[Piece], dtype: np.dtype, shift: int | None
) -> Summary:
    low, high = ranges = _no_ranges(1, dtype)
    size = nan = inf = 0
    bins = None if shift is None else Bins.empty(shift)
    for piece in pieces:
        words = _as_words(array[piece], dtype)
        size += words.size
        if bins is None and _kernels().finite_range(words, low, high):
            continue
        nans, infs, subnormal, common, varying = _kernels().scan_rows(words, words.size, low, high)
        nan, inf = nan + nans, inf + infs
        if bins is not None:
            bins = _count(words, bins, common, varying, subnormal)
    bounds = _as_bounds(ranges[:, 0], dtype)
    return Summary(bounds[0, ...], bounds[1, ...], size - nan - inf, nan, inf, bins)


def _count(words: np.ndarray, bins: Bins, common: int, varying: int, has_subnormals: bool) -> Bins:
    """Add `words` to `bins`. `varying` marks the bits in which they differ, `common` has the rest.

    Hashing copes with any values, and finds out how coarse the bins must be. That is usually
    coarse enough for a direct table after a few thousand values.
    """
    info = np.finfo(f"f{words.itemsize}")
    varying &= (1 << info.bits) - 1
    constant_tail = max((varying & -varying).bit_length() - 1, 0)
    while words.size:
        drop = max(bins.shift - (MAX_SHIFT - info.nmant), constant_tail)
        slots = 1 << (varying >> drop).bit_length()
        if slots <= min(_MAX_DIRECT_SLOTS, _MAX_DIRECT_SLOTS_PER_VALUE * words.size):
            bins = bins.merged(_count_directly(words, bins.shift, common, drop, slots))
            while has_subnormals and words.size:
                words, bins = _count_by_hashing(words, bins, only_subnormals=True)
            break
        words, bins = _count_by_hashing(words, bins, only_subnormals=False)
    return bins


def _count_directly(words: np.ndarray, shift: int, common: int, drop: int, slots: int) -> Bins:
    """Bin the normal numbers. Subnormals share a slot with zero, or span several float64 bins."""
    table = np.zeros(2 * slots, np.uint32)
    _kernels().count_directly(words, drop, table)
    totals = table[:slots] + table[slots:]
    occupied = np.flatnonzero(totals != 0)
    values = ((occupied << drop) | common).astype(words.dtype).view(f"f{words.itemsize}")
    normal = np.isfinite(values) & (np.abs(values) >= np.finfo(values.dtype).smallest_normal)
    numbers, counts = bin_numbers(values[normal], shift), totals[occupied[normal]]
    order = np.argsort(numbers, kind="stable")  # Two runs: the positives, then the negatives.
    return Bins.fitted(shift, numbers[order], counts[order].astype(np.int64))


def _count_by_hashing(
    words: np.ndarray, bins: Bins, *, only_subnormals: bool
) -> tuple[np.ndarray, Bins]:
    """Add finite non-zero values until the table fills. Return the unread words."""
    # Never over a quarter full, since each collision is a mispredicted branch.
    slots = 4 << (min(words.size, _MAX_HASHED_BINS) - 1).bit_length()
    numbers, counts = np.empty(slots, np.int64), np.zeros(slots, np.int64)
    read = _kernels().count_by_hashing(
        words, bins.shift, only_subnormals, _MAX_HASHED_BINS, numbers, counts
    )
    occupied = np.flatnonzero(counts != 0)
    occupied = occupied[np.argsort(numbers[occupied])]
    found = Bins.fitted(bins.shift, numbers[occupied], counts[occupied])
    return words[read:], bins.merged(found) if bins.numbers.size else found


def _summarize_channels(
    array: np.ndarray, pieces: Iterator[Piece], dtype: np.dtype, axis: int
) -> Summary:
    low, high = ranges = _no_ranges(array.shape[axis], dtype)
    size = nan = inf = 0
    for piece in pieces:
        block, lows, highs = array[piece], low[piece[axis]], high[piece[axis]]
        words, run = _as_words(block, dtype), math.prod(block.shape[axis + 1 :])
        is_one_row = words.size == lows.size * run
        if run >= (_MIN_LONE_RUN if is_one_row else _MIN_CHANNEL_RUN):
            nans, infs, *_ = _kernels().scan_rows(words, run, lows, highs)
        else:
            least, most = _no_ranges(lows.size * run, dtype)
            nans, infs = _kernels().scan_columns(words, least, most)
            np.minimum(lows, least.reshape(-1, run).min(axis=1), out=lows)
            np.maximum(highs, most.reshape(-1, run).max(axis=1), out=highs)
        size, nan, inf = size + words.size, nan + nans, inf + infs
    bounds = _as_bounds(ranges, dtype)
    return Summary(bounds[0], bounds[1], size - nan - inf, nan, inf, None)
