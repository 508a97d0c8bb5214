"""Kernels for the calibrator's pass over the bits of float32 or float64 values.

Ranges are kept as codes: unsigned integers, as wide as the floats, that order as they do. Counts
are kept in lanes or slots of 32 bits, so a call takes fewer than 2**32 values.

`load` and `store` stop at the end of their span. Every other access is unchecked, and the function
that makes it says why it is in bounds.
"""

from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.loads_and_stores import load, load_whole, store
from kvsort._jit.dialect.scalar import below, bit_length, least, most, remainder, shift_right
from kvsort._jit.dialect.simd import (
    LANES,
    Vector,
    as_lanes,
    highest_lane,
    lane,
    lane_numbers,
    lowest_lane,
    maximum,
    minimum,
    running_sum,
    select,
    sign_fill,
    union_of_lanes,
)
from kvsort._jit.dialect.span import Span, bits_of, subspan

# 2**64 over the golden ratio, as an int64: it spreads consecutive bins evenly over a hash table.
_SPREAD = 0x9E3779B97F4A7C15 - 2**64
# Values per stream between looks for a NaN: longer wastes more work, shorter reduces more vectors.
_BLOCK = 4096
assert _BLOCK % LANES == 0, "or the last vector of a block would be read past the end"


@inline
def _sign_bit(words: Span) -> int:
    return 1 << (bits_of(words) - 1)


@inline
def _magnitude_mask(words: Span) -> int:
    return ~(-1 << (bits_of(words) - 1))


@inline
def _least_normal(words: Span) -> int:
    return 1 << (23 if bits_of(words) == 32 else 52)


@inline
def _infinity(words: Span) -> int:
    return _magnitude_mask(words) - _least_normal(words) + 1


@inline
def _codes(words: Span, bits: Vector) -> Vector:
    return bits ^ (sign_fill(bits) | _sign_bit(words))


@inline
def _widen(lows: Span, highs: Span, index: int, low: Vector, high: Vector) -> None:
    lows[index] = lowest_lane(minimum(low, lows[index]))
    highs[index] = highest_lane(maximum(high, highs[index]))


@inline
def _read(row: Span, start: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Return bits, magnitudes, and candidates for the lowest and the highest finite code."""
    bits = load(row, start)
    magnitudes, codes = bits & _magnitude_mask(row), _codes(row, bits)
    finite = magnitudes < _infinity(row)
    if row.size - start < LANES:
        # The lanes past the end repeat a value. That leaves a range the same, but not a count.
        magnitudes = select(lane_numbers() < row.size - start, magnitudes, 0)
    return bits, magnitudes, select(finite, codes, -1), select(finite, codes, 0)


@inline
def _total(counts: Vector) -> int:
    return lane(running_sum(counts), LANES - 1)


@kernel
def finite_range(words: Span, lows: Span, highs: Span) -> bool:
    """Widen range 0 by `words`, or give up, changing nothing, if they are few or not all finite.

    With nothing to count this runs at the speed of memory, and reading the four quarters side by
    side keeps more cache misses in flight than one stream does.
    """
    if words.size < 4 * LANES:
        return False
    # A quarter is rounded up to whole vectors, so the quarters overlap a little, which leaves the
    # range the same. None starts after `last`, so every `load_whole` ends within `words`.
    quarter = (words.size + 4 * LANES - 1) // (4 * LANES) * LANES
    last = words.size - quarter
    second, third = least(quarter, last), least(2 * quarter, last)
    low, high = as_lanes(-1, words), as_lanes(0, words)
    for block in range(0, quarter, _BLOCK):
        for i in range(block, least(block + _BLOCK, quarter), LANES):
            a = _codes(words, load_whole(words, i))
            b = _codes(words, load_whole(words, second + i))
            c = _codes(words, load_whole(words, third + i))
            d = _codes(words, load_whole(words, last + i))
            low = minimum(low, minimum(minimum(a, b), minimum(c, d)))
            high = maximum(high, maximum(maximum(a, b), maximum(c, d)))
        # Inverting a code negates its float, so one comparison serves both ends.
        if not below(highest_lane(maximum(high, low ^ -1)), _sign_bit(words) | _infinity(words)):
            return False
    _widen(lows, highs, 0, low, high)
    return True


@kernel
def scan_rows(words: Span, run: int, lows: Span, highs: Span) -> tuple[int, int, bool, int, int]:
    """Widen range `r % lows.size` by the finite values of row `r`. Rows of `run` fill `words`.

    Returns the NaN and infinite counts, whether there is a subnormal, the bits that are set in
    every word, and the bits in which any two differ.
    """
    nans = infs = set_somewhere = clear_somewhere = as_lanes(0, words)
    smallest = as_lanes(-1, words)
    for number in range(words.size // run):
        row = subspan(words, number * run, run)
        low, high = as_lanes(-1, words), as_lanes(0, words)
        for start in range(0, run, LANES):
            bits, magnitudes, lower, higher = _read(row, start)
            low, high = minimum(low, lower), maximum(high, higher)
            nans += magnitudes > _infinity(words)
            infs += magnitudes == _infinity(words)
            smallest = minimum(smallest, magnitudes - 1)  # Zero wraps round to the largest.
            set_somewhere |= bits
            clear_somewhere |= bits ^ -1
        _widen(lows, highs, remainder(number, lows.size), low, high)
    has_subnormals = below(lowest_lane(smallest), _least_normal(words) - 1)
    ones, zeros = union_of_lanes(set_somewhere), union_of_lanes(clear_somewhere)
    return _total(nans), _total(infs), has_subnormals, ones & ~zeros, ones & zeros


@kernel
def scan_columns(words: Span, lows: Span, highs: Span) -> tuple[int, int]:
    """Widen range `c` by column `c`, and return the NaN and infinite counts.

    Rows as long as `lows` and `highs` fill `words`.
    """
    nans = infs = as_lanes(0, words)
    for number in range(words.size // lows.size):
        row = subspan(words, number * lows.size, lows.size)
        for start in range(0, row.size, LANES):
            _, magnitudes, lower, higher = _read(row, start)
            store(lows, start, minimum(load(lows, start), lower))
            store(highs, start, maximum(load(highs, start), higher))
            nans += magnitudes > _infinity(words)
            infs += magnitudes == _infinity(words)
    return _total(nans), _total(infs)


@kernel
def count_directly(words: Span, drop: int, table: Span) -> None:
    """Count each word in slot `word >> drop`, wrapped, of either half of `table`.

    A half is a power of two long, so a masked slot is within it. Words alternate between the
    halves, or a run of equal values, such as a ReLU's zeros, would wait on one counter.
    """
    slots = table.size >> 1
    for pair in range(words.size >> 1):
        table[(words[2 * pair] >> drop) & (slots - 1)] += 1
        table[((words[2 * pair + 1] >> drop) & (slots - 1)) + slots] += 1
    if words.size & 1:
        table[(words[words.size - 1] >> drop) & (slots - 1)] += 1


@inline
def _as_float64(words: Span, magnitude: int) -> int:
    """Return the float64 bits of a finite, non-zero magnitude."""
    if bits_of(words) == 64:
        return magnitude
    # A subnormal moves up until its leading bit is the implicit one, and its exponent down.
    lift = most(24 - bit_length(magnitude), 0)
    return (magnitude << (52 - 23 + lift)) + ((1023 - 127 - lift) << 52)


@kernel
def count_by_hashing(
    words: Span, shift: int, only_subnormals: bool, limit: int, numbers: Span, counts: Span
) -> int:
    """Count the bins of finite non-zero values until `limit` are found. Return how many were read.

    `numbers` and `counts` are an open-addressed table in which a zero count marks a free slot.
    It is a power of two long, so a shifted hash or a masked slot is within it. It is longer than
    `limit` or than `words`, so a probe always ends at a free slot.
    """
    ceiling = _least_normal(words) if only_subnormals else _infinity(words)
    spare_bits = 65 - bit_length(counts.size)
    found = 0
    for i in range(words.size):
        bits = words[i]
        magnitude = bits & _magnitude_mask(words)
        if not below(magnitude - 1, ceiling - 1):
            continue
        number = (_as_float64(words, magnitude) ^ -shift_right(bits, bits_of(words) - 1)) >> shift
        slot = shift_right(number * _SPREAD, spare_bits)
        while counts[slot] != 0 and numbers[slot] != number:
            slot = (slot + 1) & (counts.size - 1)
        counts[slot] += 1
        if counts[slot] == 1:
            numbers[slot] = number
            found += 1
            if found == limit:
                return i + 1
    return words.size
