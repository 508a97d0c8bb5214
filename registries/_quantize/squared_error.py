"""The mean squared error of quantizing a distribution, for many ranges at once."""

import math

import numpy as np

from .distribution import Distribution
from .scheme import Scheme

# Summing level by level takes a search for each, and subtracts from the mean square, which loses
# two bits of precision for each bit of the type. With more steps than this, a pass over the
# histogram is both quicker and more exact.
_MAX_STEPS_BY_LEVEL = 2**10
# A piece narrower than this fraction of a step is taken as a point: the integral over it would be
# a difference of nearly equal numbers.
_POINT_WIDTH = 1e-3
# The density of a piece narrower than this could overflow, and its width adds nothing to the error.
_LEAST_WIDTH = 2.0**-500


class SquaredError:
    """Works in a unit near the largest magnitude, so that squares and cubes cannot overflow."""

    def __init__(self, values: Distribution, scheme: Scheme) -> None:
        self._exponent = -math.frexp(max(-values.low, values.high))[1]  # Scaling by it is exact.
        self._lower = np.ldexp(values.lower, self._exponent)
        self._upper = np.ldexp(values.upper, self._exponent)
        self._weights = values.counts / values.total
        self._scheme = scheme
        squares = (self._lower**2 + self._lower * self._upper + self._upper**2) / 3
        self.mean_square = float((self._weights * squares).sum())
        self._excess = _Excess(self._lower, self._upper, self._weights)
        self._by_levels = scheme.is_float or scheme.steps <= _MAX_STEPS_BY_LEVEL
        if self._by_levels:
            levels = scheme.levels()
            self._middles, self._steps = (levels[1:] + levels[:-1]) / 2, np.diff(levels)

    def of_ranges(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """Return the error of each range, in the unit of `mean_square`."""
        scales, zero_points = self._scheme.scale_and_zero_point(
            np.ldexp(lows, self._exponent), np.ldexp(highs, self._exponent)
        )
        if not self._by_levels:
            return np.array(list(map(self._by_piece, scales, zero_points)))
        # Zero is a level. Rounding to it alone costs the mean square, and each further level
        # saves twice its step times the amount by which a value passes the middle of that step.
        excess = self._excess.beyond((self._middles - zero_points[:, None]) * scales[:, None])
        return np.maximum(self.mean_square - 2 * scales * (excess * self._steps).sum(axis=1), 0)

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
    """The mean amount by which values pass a threshold, going away from zero."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray, weights: np.ndarray) -> None:
        """The pieces rise, and each is evenly filled."""
        self._upper, count = upper, upper.size
        # An empty piece beyond every threshold ends these two tables.
        self._lower, self._half_density = np.append(lower, np.inf), np.zeros(count + 1)
        wide = upper - lower > _LEAST_WIDTH
        np.divide(weights / 2, upper - lower, out=self._half_density[:-1], where=wide)
        # The sums over a piece and all after it; then, negated, over all before it. Each starts
        # from its own tail, whose small terms the bulk would otherwise round away.
        terms = np.stack([weights, weights * (lower + upper) / 2])
        self._mass, self._moment = sums = np.zeros((2, 2 * (count + 1)))
        np.cumsum(terms[:, ::-1], axis=1, out=sums[:, count - 1 :: -1])
        np.cumsum(-terms, axis=1, out=sums[:, count + 2 :])

    def beyond(self, thresholds: np.ndarray) -> np.ndarray:
        piece = np.searchsorted(self._upper, thresholds)
        side = piece + (thresholds < 0) * self._lower.size
        # Whole pieces, and a correction for the part of this one that lies below the threshold.
        inside = np.maximum(thresholds - self._lower.take(piece), 0)
        whole = self._moment.take(side) - thresholds * self._mass.take(side)
        return whole + self._half_density.take(piece) * inside * inside
