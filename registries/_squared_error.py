"""The mean squared error of quantizing a distribution, for many ranges at once."""

import math

import numpy as np

from ._distribution import Distribution
from ._quantization import Scheme

# Summing level by level takes a search for each, and subtracts from the mean square, which loses
# two bits of precision for each bit of the type. With more steps than this, a pass over the
# histogram is both quicker and more exact.
_MAX_STEPS_BY_LEVEL = 2**10
# A piece narrower than this share of a step is taken as a point: the integral over it would be
# a difference of nearly equal numbers.
_POINT_WIDTH = 1e-3


class SquaredError:
    """Works in a unit near the largest magnitude, so that squares and cubes cannot overflow."""

    def __init__(self, values: Distribution, scheme: Scheme) -> None:
        self._exponent = -math.frexp(max(-values.low, values.high))[1]  # Scaling by it is exact.
        self._lower, self._upper = np.ldexp([values.lower, values.upper], self._exponent)
        self._weights = values.counts / values.total
        self._scheme = scheme
        squares = (self._lower**2 + self._lower * self._upper + self._upper**2) / 3
        self.mean_square = float((self._weights * squares).sum())
        self._above = _Excess(self._lower, self._upper, self._weights)
        self._below = _Excess(-self._upper[::-1], -self._lower[::-1], self._weights[::-1])
        by_level = scheme.is_float or scheme.steps <= _MAX_STEPS_BY_LEVEL
        self._levels = scheme.levels() if by_level else None

    def of_ranges(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """Return the error of each range, in the unit of `mean_square`."""
        scales, zero_points = self._scheme.scale_and_zero_point(
            np.ldexp(lows, self._exponent), np.ldexp(highs, self._exponent)
        )
        if self._levels is None:
            return np.array(list(map(self._by_piece, scales, zero_points)))
        return self._by_level((self._levels - zero_points[:, None]) * scales[:, None])

    def _by_level(self, levels: np.ndarray) -> np.ndarray:
        # Zero is a level. Rounding to it alone costs the mean square, and each further level
        # saves twice its step times the amount by which a value passes the middle of that step.
        middles, steps = (levels[:, 1:] + levels[:, :-1]) / 2, np.diff(levels)
        positive, excess = middles > 0, np.empty_like(middles)
        excess[positive] = self._above.over(middles[positive])
        excess[~positive] = self._below.over(-middles[~positive])
        return np.maximum(self.mean_square - 2 * (steps * excess).sum(axis=1), 0)

    def _by_piece(self, scale: float, zero_point: float) -> float:
        start, stop = self._lower / scale, self._upper / scale
        ends = self._scheme.lowest_level - zero_point, self._scheme.qmax - zero_point
        first, last = np.clip(np.rint(start), *ends), np.clip(np.rint(stop), *ends)
        a, b, width = start - first, stop - last, stop - start
        # In steps, the squared distance to the nearest level integrates to 1/12 per level passed,
        # plus a cubic at each end. The cubic also covers values clipped to the outermost level.
        integral = (last - first) / 12 + (b * b * b - a * a * a) / 3
        mean = np.divide(integral, width, out=(a * a + b * b) / 2, where=width > _POINT_WIDTH)
        return float((mean * self._weights).sum() * scale * scale)


class _Excess:
    """The mean of `max(value - threshold, 0)` over rising, evenly filled pieces."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray, weights: np.ndarray) -> None:
        # An empty piece beyond every threshold ends the tables.
        self._upper, self._lower = upper, np.r_[lower, np.inf]
        self._mass, self._moment = (
            np.r_[np.cumsum(terms[::-1])[::-1], 0]
            for terms in (weights, weights * (lower + upper) / 2)
        )
        self._weights = np.r_[weights, 0]
        self._widths = np.r_[np.where(upper > lower, upper - lower, 1), 1]

    def over(self, thresholds: np.ndarray) -> np.ndarray:
        piece = np.searchsorted(self._upper, thresholds)
        # Whole pieces from this one on, less the negative share of the part below the threshold.
        inside = np.maximum(thresholds - self._lower[piece], 0)
        whole = self._moment[piece] - thresholds * self._mass[piece]
        return whole + self._weights[piece] * inside * (inside / self._widths[piece]) / 2
