"""What a quantile is: the places of the two keys that it needs, and how those are blended.

Python, `@njit` callers, moving windows and Dask all come here for both.
"""

from typing import NamedTuple

from kvsort._jit.declare import inline, kernel, routine
from kvsort._jit.dialect.moves import as_float
from kvsort._jit.dialect.scalar import (
    ceil,
    float_bits,
    floor,
    least,
    most,
    quotient,
    rint,
    truncate,
)
from kvsort._jit.dialect.span import Span64
from kvsort._jit.parallel import parallel
from kvsort._keys.rounding import AS_FLOAT, halves
from kvsort._ops.quantile.precision import Precision, rounded

# Those up to `nearest` give one of the keys. Those from `hazen` on differ only in two constants.
METHODS = (
    *("inverted_cdf", "closest_observation", "lower", "higher", "nearest"),
    *("averaged_inverted_cdf", "midpoint", "linear"),
    *("hazen", "weibull", "median_unbiased", "normal_unbiased", "interpolated_inverted_cdf"),
)
INVERTED, _CLOSEST, _LOWER, _HIGHER, NEAREST, _AVERAGED, MIDPOINT, LINEAR, _HAZEN = range(9)
MEDIAN = -1
# Hyndman and Fan's.
_ALPHAS, _BETAS = (0.5, 0.0, 1 / 3, 3 / 8, 0.0), (0.5, 0.0, 1 / 3, 3 / 8, 1.0)
NAN = float("nan")
_FIRST_INEXACT_INTEGER = 2.0**53


class Question(NamedTuple):
    q: Span64  # As float64.
    method: int
    precision: Precision  # NumPy finds places in the precision of `q`.


class Blending(NamedTuple):
    method: int
    gap: Precision  # Of the difference between the two keys.
    result: Precision


@inline
def _fractional_place(count: float, q: float, method: int, precision: Precision) -> float:
    scaled = rounded(count * q, precision)
    if method >= _HAZEN:
        alpha, beta = _ALPHAS[method - _HAZEN], _BETAS[method - _HAZEN]
        slope = rounded(q * rounded(1 - alpha - beta, precision), precision)
        shift = rounded(rounded(alpha, precision) + slope, precision)
        return rounded(rounded(scaled + shift, precision) - 1, precision)
    if method == INVERTED:
        return ceil(rounded(scaled - 1, precision))
    if method == _CLOSEST:
        return rint(scaled) - 1
    if method == _AVERAGED:
        return (ceil(rounded(scaled - 1, precision)) + floor(scaled)) * 0.5
    place = rounded((count - 1) * q, precision)
    if method == MIDPOINT:
        return (floor(place) + ceil(place)) * 0.5
    if method == LINEAR:
        return place
    return floor(place) if method == _LOWER else ceil(place) if method == _HIGHER else rint(place)


@routine
def neighbours(count: int, q: float, method: int, precision: Precision) -> tuple[int, int, float]:
    """The nearer and farther place around a quantile of `count` keys, and the latter's share."""
    last = most(count - 1, 0)
    if method == MEDIAN:
        return last >> 1, (last + 1) >> 1, 0.5 * (last & 1)
    place = _fractional_place(count * 1.0, q, method, precision)
    lower, fraction = truncate(floor(place)), place - floor(place)
    is_up = fraction >= 0.5
    near = least(most(lower + is_up, 0), last)
    far = least(most(lower + 1 - is_up, 0), last) if fraction else near
    return near, far, 0.0 if near == far else 1 - fraction if is_up else fraction


@kernel
def find_places(counts: Span64, question: Question, places: Span64, shares: Span64) -> None:
    """A line for each count: each `q`'s nearer place, and then, if there is room, the farther.

    Any room that is left in a line is not touched.
    """
    size, each = question.q.size, quotient(places.size, counts.size)
    for line in range(counts.size):
        for i in range(size):
            q = as_float(question.q[i])
            near, far, share = neighbours(counts[line], q, question.method, question.precision)
            places[line * each + i], shares[line * size + i] = near, float_bits(share)
            if each >= 2 * size:
                places[line * each + size + i] = far


@inline
def _blend_finite(near: float, far: float, share: float, how: Blending) -> float:
    """The two forms round differently, and each is the one that NumPy's results have."""
    if how.method == MEDIAN:
        return rounded(near + far, how.result) * 0.5
    step = rounded(rounded(far - near, how.gap) * rounded(share, how.result), how.result)
    return rounded(near + step, how.result)


@inline
def blend(near: float, far: float, share: float, how: Blending) -> float:
    if share == 0:
        return near
    result = _blend_finite(near, far, share, how)
    if result - result == 0:
        return result
    if near - near == 0 and far - far == 0:  # A sum overflowed, which that of the halves cannot.
        return 2 * _blend_finite(near * 0.5, far * 0.5, share, how)
    return NAN if near == -far else near + far


@inline
def blend_integers(near: int, far: int, share: float, reading: int, how: Blending) -> float:
    """Integers that float64 cannot hold are blended in two halves, which it can."""
    (a, b), (c, d), limit = halves(near, reading), halves(far, reading), _FIRST_INEXACT_INTEGER
    if -limit < a + b < limit and -limit < c + d < limit:
        return blend(a + b, c + d, share, how)
    return blend(a, c, share, how) + blend(b, d, share, how)


@inline
def blend_bits(near: int, far: int, share: float, reading: int, how: Blending) -> float:
    """Of two keys as `widen` writes them."""
    if reading == AS_FLOAT:
        return blend(as_float(near), as_float(far), share, how)
    return blend_integers(near, far, share, reading, how)


@parallel
@kernel
def blend_rows(
    first: int,
    end: int,
    found: Span64,
    reading: int,
    shares: Span64,
    counts: Span64,
    how: Blending,
    out: Span64,
) -> None:
    """From the keys at each row's places to a line for each `q`. A row that counts none gets NaN.

    `shares` has a line for each row, or one for all.
    """
    size, each = quotient(out.size, counts.size), quotient(found.size, counts.size)
    for row in range(first, end):
        for i in range(size):
            near = found[row * each + i]
            far = found[row * each + size + i] if each >= 2 * size else near
            share = as_float(shares[row * size + i if shares.size > size else i])
            result = blend_bits(near, far, share, reading, how) if counts[row] else NAN
            out[i * counts.size + row] = float_bits(result)
