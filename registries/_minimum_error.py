"""The search for the range whose quantization has the least mean squared error."""

import math

import numpy as np

from ._distribution import Distribution
from ._quantization import scale_and_zero_point

# The shares of an extreme that a sweep tries: even steps where the best usually lies, and
# geometric ones for few bits and far outliers. Each one costs a pass over the histogram.
_SWEEP = np.r_[np.linspace(1, 0.25, 31), np.geomspace(0.23, 2.0**-12, 25)]
# The best of one end depends on the other, so the ends take turns, this often.
_SWEEP_ROUNDS = 2
# Rounding the zero point makes the error jagged, which stalls a search of one end at a time.
# So both ends then move together, on grids that reach this far to either side of the best.
_GRID_REACHES = (0.12, 0.04, 0.012, 0.004)
_GRID_POINTS = 9
# A piece narrower than this share of a step is taken as a point: the integral over it would be
# a difference of nearly equal numbers.
_POINT_WIDTH = 1e-3


def minimum_error_range(values: Distribution, bits: int, symmetric: bool) -> tuple[float, float]:
    """Return the best range found within the observed one. It is never worse than the whole."""
    with np.errstate(under="ignore"):
        search = _Search(values, bits, symmetric)
        for _ in range(1 if symmetric else _SWEEP_ROUNDS):
            search.try_shares(np.array([search.low_share]), _SWEEP)
            search.try_shares(_SWEEP, np.array([search.high_share]))
        for reach in _GRID_REACHES:
            factors = 1 + np.linspace(-reach, reach, _GRID_POINTS)
            search.try_shares(search.low_share * factors, search.high_share * factors)
    low, high = values.low * search.low_share, values.high * search.high_share
    if symmetric:
        limit = max(-values.low, values.high) * search.high_share
        return -limit, limit
    return min(max(low, values.low), values.high), max(min(high, values.high), values.low)


class _Search:
    """Holds the best range so far, as shares of the observed minimum and maximum."""

    def __init__(self, values: Distribution, bits: int, symmetric: bool) -> None:
        # Scaled to about 1 by a power of two, which is exact, so that cubes cannot overflow.
        exponent = -math.frexp(max(-values.low, values.high))[1]
        self._lower, self._upper = np.ldexp([values.lower, values.upper], exponent)
        self._low, self._high = math.ldexp(values.low, exponent), math.ldexp(values.high, exponent)
        self._weights = values.counts / values.total
        self._symmetric = symmetric
        self._qmax = 2 ** (bits - 1) - 1
        self._qmin = -self._qmax if symmetric else -self._qmax - 1
        self.low_share = self.high_share = 1.0
        self._least_error = self._error(1.0, 1.0)

    def try_shares(self, low_shares: np.ndarray, high_shares: np.ndarray) -> None:
        """Keep the best of every pairing, leaving alone an end that has no say in the scale."""
        vary_low = self._low < 0 and not self._symmetric
        vary_high = self._high > 0 or self._symmetric
        for low_share in low_shares[low_shares <= 1].tolist() if vary_low else [1.0]:
            for high_share in high_shares[high_shares <= 1].tolist() if vary_high else [1.0]:
                error = self._error(low_share, high_share)
                if error < self._least_error:
                    self._least_error = error
                    self.low_share, self.high_share = low_share, high_share

    def _error(self, low_share: float, high_share: float) -> float:
        low = self._low * (high_share if self._symmetric else low_share)
        high = self._high * high_share
        if not self._symmetric and (low > self._high or high < self._low):
            return math.inf  # It would miss the observed range altogether.
        scale, zero_point = scale_and_zero_point(low, high, self._qmin, self._qmax, self._symmetric)
        start, stop = self._lower / scale, self._upper / scale
        levels = self._qmin - zero_point, self._qmax - zero_point
        first, last = np.clip(np.rint(start), *levels), np.clip(np.rint(stop), *levels)
        a, b, width = start - first, stop - last, stop - start
        # In steps, the squared distance to the nearest level integrates to 1/12 per level passed,
        # plus a cubic at each end. The cubic also covers values clipped to the outermost level.
        integral = (last - first) / 12 + (b * b * b - a * a * a) / 3
        mean = np.divide(integral, width, out=(a * a + b * b) / 2, where=width > _POINT_WIDTH)
        return float((mean * self._weights).sum() * scale * scale)
