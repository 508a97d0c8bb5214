"""The kernel that tries ranges on the values themselves, with a candidate in each lane.

So a row of any length needs no tail and no sum across lanes. It takes no scratch memory, and its
time is the number of values times the number of candidates.
"""

from kvsort._jit.declare import inline, kernel, parallel
from kvsort._jit.floats import at_least, at_most, float_at, minus, over, plus, times
from kvsort._jit.scalar import below, trailing_zeros
from kvsort._jit.simd import LANES, Vector, as_lanes, lane, lane_bits, load, lowest_lane
from kvsort._jit.span import Span, part
from kvsort._summary.levels import Levels

# The last bit of this float64 is worth 1, so adding and subtracting it rounds half to even.
_ROUNDER = 1.5 * 2.0**52
# The bits of infinity, which are also the mask of the exponent.
_INFINITY = 0x7FF << 52


@inline
def _rounded(numbers: Vector, rounder: Vector | float) -> Vector:
    return minus(plus(numbers, rounder), rounder)


@inline
def _nearest_float8(numbers: Vector, levels: Levels) -> Vector:
    binade = at_least(numbers & _INFINITY, as_lanes((1023 + levels.least_exponent) << 52, numbers))
    return _rounded(numbers, times(binade, _ROUNDER / (1 << levels.mantissa_bits)))


@inline
def _errors(
    row: Span, lows: Vector, highs: Vector, unit: float, levels: Levels, float8: bool
) -> Vector:
    """Return the sum of squared errors of each range, in `unit` so that it cannot overflow."""
    scales = over(minus(highs, lows), levels.steps)
    if levels.symmetric:
        zero_points = plus(levels.middle, 0)
    else:
        zero_points = _rounded(minus(levels.qmin, over(lows, scales)), _ROUNDER)
    floors, ceilings = minus(levels.qmin, zero_points), minus(levels.qmax, zero_points)
    inverses, totals = over(1, scales), as_lanes(0, lows)
    for i in range(row.size):
        exact = times(float_at(row, i), inverses)
        kept = at_most(at_least(exact, floors), ceilings)
        nearest = _nearest_float8(kept, levels) if float8 else _rounded(kept, _ROUNDER)
        errors = minus(exact, nearest)
        totals = plus(totals, times(errors, errors))
    steps = over(scales, unit)
    return times(totals, times(steps, steps))


@parallel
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

    Each round multiplies the best ends so far by its factors.
    """
    for number in range(start, stop):
        row = part(values, number * run, run)
        lowest, highest = float_at(lows, number), float_at(highs, number)
        # Errors are never negative, so their bits order as they do, with every NaN last.
        least_error = _INFINITY
        for turn in range(round_starts.size - 1):
            low, high = float_at(lows, number), float_at(highs, number)
            begin, count = round_starts[turn], round_starts[turn + 1] - round_starts[turn]
            for first in range(0, count, LANES):
                new_lows = at_least(
                    times(low, load(part(low_factors, begin, count), first)), lowest
                )
                new_highs = at_most(
                    times(high, load(part(high_factors, begin, count), first)), highest
                )
                # With a constant, each kind of rounding gets a loop of its own.
                if levels.mantissa_bits:
                    errors = _errors(row, new_lows, new_highs, highest - lowest, levels, True)
                else:
                    errors = _errors(row, new_lows, new_highs, highest - lowest, levels, False)
                if below(lowest_lane(errors), least_error):
                    least_error = lowest_lane(errors)
                    best = trailing_zeros(lane_bits(errors == least_error))
                    lows[number], highs[number] = lane(new_lows, best), lane(new_highs, best)
