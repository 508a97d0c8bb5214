"""The kernel that measures the error of candidate ranges on a row of weights.

Each vector lane holds one candidate, and each value is broadcast to all lanes. So a row of any
length needs no partial vector and no sum across lanes.

It takes no scratch memory, and its time is the number of values times the number of candidates.
Errors are found in float32, as QuantizeLinear rounds, and in units of the row's whole range, so
that they cannot overflow.
"""

from kvsort._jit.declare import inline, kernel, unrolled
from kvsort._jit.dialect.floats import (
    as_floats,
    at_least,
    at_most,
    float_at,
    minus,
    over,
    plus,
    times,
    times_plus,
)
from kvsort._jit.dialect.loads_and_stores import load, load_whole, store_whole
from kvsort._jit.dialect.scalar import float_bits, least
from kvsort._jit.dialect.simd import (
    LANES,
    Vector,
    as_lanes,
    lane_numbers,
    lowest_lane,
    maximum,
    minimum,
)
from kvsort._jit.dialect.span import Span, on_stack, subspan
from kvsort._jit.parallel import parallel
from registries._quantize.levels import Levels

# The last bit of this float32 is worth 1, so adding and subtracting it rounds half to even.
_ROUNDER = 1.5 * 2.0**23
# The bits of infinity, which are also the mask of the exponent.
_INFINITY = 0xFF << 23
_SIGN = 1 << 31
# The most candidates in one round. A candidate's number replaces the last bits of its error, so
# that one minimum finds both the least error and its candidate.
MAX_CANDIDATES = 64
assert MAX_CANDIDATES.bit_count() == 1, "its negative is a mask"
# A plain sum of this many errors keeps five digits.
_BLOCK = 256
assert _BLOCK % LANES == 0, "a block is written in whole vectors"
_ROOMY_BLOCK = _BLOCK + 1


@inline
def _rounded(numbers: Vector, rounder: Vector | float) -> Vector:
    return minus(plus(numbers, rounder), rounder)


@inline
def _nearest_float8(numbers: Vector, levels: Levels) -> Vector:
    binade = at_least(numbers & _INFINITY, as_lanes((127 + levels.least_exponent) << 23, numbers))
    return _rounded(numbers, times(binade, _ROUNDER / (1 << levels.mantissa_bits)))


@inline
def _scale_block(row: Span, start: int, factor: float, block: Span) -> int:
    """Scale up to `_BLOCK` values into `block`, and return how many.

    `_BLOCK` is a whole number of vectors, so the stores fit. A zero, which has no error, goes in
    the spare slot after the values, so that `_errors` can read them in pairs.
    """
    values = subspan(row, start, least(_BLOCK, row.size - start))
    for i in range(0, values.size, LANES):
        store_whole(block, i, as_floats(times(as_floats(load(values, i), 64), factor), 32))
    block[values.size] = 0
    return values.size


@inline
def _error(
    bits: int, inverses: Vector, ends: tuple[Vector, Vector], levels: Levels, float8: bool
) -> Vector:
    """Return a value's error over each scale. For integers, `ends` include `_ROUNDER`."""
    value = as_lanes(bits, 32)
    if float8:
        kept = at_most(at_least(times(value, inverses), ends[0]), ends[1])
        return times_plus(value, inverses, _nearest_float8(kept, levels) ^ _SIGN)
    # These floats are positive, so the CPU's idle integer units can compare them.
    nearest = times_plus(value, inverses, plus(as_lanes(0, 32), _ROUNDER))
    return times_plus(value, inverses, minus(_ROUNDER, minimum(maximum(nearest, ends[0]), ends[1])))


@inline
def _errors(
    row: Span, factor: float, block: Span, lows: Vector, highs: Vector, levels: Levels, float8: bool
) -> Vector:
    """Return each range's sum of squared errors. A row that fits `block` is already in it."""
    inverses = over(levels.steps, minus(highs, lows))
    if levels.symmetric:
        zero_points = plus(as_lanes(0, 32), levels.middle)
    else:
        zero_points = _rounded(minus(levels.qmin, times(lows, inverses)), _ROUNDER)
    offsets = minus(zero_points, 0.0 if float8 else _ROUNDER)
    ends = minus(levels.qmin, offsets), minus(levels.qmax, offsets)
    totals = excess = as_lanes(0, 32)
    for start in range(0, row.size, _BLOCK):
        count = _scale_block(row, start, factor, block) if row.size > _BLOCK else row.size
        even, odd = minus(0, excess), as_lanes(0, 32)
        for i in range(0, count, 2):
            first = _error(block[i], inverses, ends, levels, float8)
            second = _error(block[i + 1], inverses, ends, levels, float8)
            even, odd = times_plus(first, first, even), times_plus(second, second, odd)
        # Kahan's summation, for rows of millions.
        more, before = plus(even, odd), totals
        totals = plus(before, more)
        excess = minus(minus(totals, before), more)
    widths = minus(highs, lows)
    return times(totals, times(widths, widths))


@parallel
@unrolled
@kernel
def try_ranges(
    start: int,
    stop: int,
    values: Span,
    run: int,
    lows: Span,
    highs: Span,
    low_factors: Span,
    high_factors: Span,
    round_starts: Span,
    levels: Levels,
) -> None:
    """Replace the float64 range of each row of `run` values by the best one found within it.

    Each round multiplies the best ends so far by its float32 factors, which fill whole vectors.
    """
    block = on_stack(_ROOMY_BLOCK, 32)
    for number in range(start, stop):
        row = subspan(values, number * run, run)
        lowest, highest = float_at(lows, number), float_at(highs, number)
        factor, low, high = 1 / (highest - lowest), lowest, highest
        _scale_block(row, 0, factor, block)
        # Errors are never negative, so their bits order as they do, with every NaN last.
        least_error = _INFINITY
        for turn in range(round_starts.size - 1):
            begin, best = round_starts[turn], as_lanes(-1, 32)
            for first in range(begin, round_starts[turn + 1], LANES):
                new_lows = at_least(
                    times(low * factor, load_whole(low_factors, first)), lowest * factor
                )
                new_highs = at_most(
                    times(high * factor, load_whole(high_factors, first)), highest * factor
                )
                # With a constant, each kind of rounding gets a loop of its own.
                if levels.mantissa_bits:
                    errors = _errors(row, factor, block, new_lows, new_highs, levels, True)
                else:
                    errors = _errors(row, factor, block, new_lows, new_highs, levels, False)
                numbers = as_lanes(lane_numbers(), 32) + (first - begin)
                best = minimum(best, errors & -MAX_CANDIDATES | numbers)
            if lowest_lane(best) < least_error:
                least_error = lowest_lane(best) & -MAX_CANDIDATES
                at = begin + lowest_lane(best) - least_error
                low, high = low * float_at(low_factors, at), high * float_at(high_factors, at)
                low, high = lowest if low < lowest else low, highest if high > highest else high
        lows[number], highs[number] = float_bits(low), float_bits(high)
