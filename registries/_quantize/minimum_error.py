"""The search for the range whose quantization has the least mean squared error."""

import numpy as np

from .distribution import Distribution
from .scheme import Scheme
from .squared_error import SquaredError

# The shares of an extreme that a sweep tries: even steps where the best usually lies, and
# geometric ones for few bits and far outliers. Each one costs a look-up for every level.
_FINE_SWEEP = np.r_[np.linspace(1, 0.25, 31), np.geomspace(0.23, 2.0**-12, 25)]
_COARSE_SWEEP = np.r_[np.linspace(1, 0.25, 11), np.geomspace(0.17, 2.0**-10, 6)]
# The best of one end depends on the other, so the ends take turns, this often.
_SWEEP_ROUNDS = 2
# Rounding the zero point makes the error jagged, which stalls a search of one end at a time.
# So both ends then move together, on grids that reach this far to either side of the best.
# A tooth spans a tenth of the range after a GELU: a first reach of 0.1 missed one, by 4% in error.
_GRID_REACHES = (0.12, 0.04, 0.012, 0.004)
_FINE_GRIDS = [1 + np.linspace(-reach, reach, 9) for reach in _GRID_REACHES]
_COARSE_GRIDS = [1 + np.linspace(-reach, reach, 5) for reach in _GRID_REACHES]
# With more steps than this, candidates are dear and the error is smooth. On real activations at
# 8 bits, the coarse search takes half the time and adds about 1% to the worst error; at 4, 10%.
_MAX_STEPS_FOR_FINE = 64


def minimum_error_range(values: Distribution, scheme: Scheme) -> tuple[float, float]:
    """Return the best range found within the observed one. It is never worse than the whole."""
    is_fine = scheme.symmetric or scheme.steps <= _MAX_STEPS_FOR_FINE  # One end is cheap to search.
    sweep, grids = (_FINE_SWEEP, _FINE_GRIDS) if is_fine else (_COARSE_SWEEP, _COARSE_GRIDS)
    with np.errstate(under="ignore"):
        search = _Search(values, scheme)
        for _ in range(_SWEEP_ROUNDS if search.varies_low and search.varies_high else 1):
            if search.varies_high:
                search.try_shares(np.array([search.low_share]), sweep)
            if search.varies_low:
                search.try_shares(sweep, np.array([search.high_share]))
        for factors in grids:
            search.try_shares(search.low_share * factors, search.high_share * factors)
    if scheme.symmetric:
        limit = max(-values.low, values.high) * search.high_share
        return -limit, limit
    return values.low * search.low_share, values.high * search.high_share


class _Search:
    """Holds the best range so far, as shares of the observed minimum and maximum."""

    def __init__(self, values: Distribution, scheme: Scheme) -> None:
        self._low, self._high, self._symmetric = values.low, values.high, scheme.symmetric
        self._error = SquaredError(values, scheme)
        self.low_share = self.high_share = 1.0
        self._least_error = np.inf  # Each sweep begins with the whole range.
        # An end on the wrong side of zero has no say in the scale, and is left alone.
        self.varies_low = self._low < 0 and not self._symmetric
        self.varies_high = self._high > 0 or self._symmetric

    def try_shares(self, low_shares: np.ndarray, high_shares: np.ndarray) -> None:
        """Keep the best of every pairing."""
        low_shares = low_shares[low_shares <= 1] if self.varies_low else np.ones(1)
        high_shares = high_shares[high_shares <= 1] if self.varies_high else np.ones(1)
        rows, columns = np.divmod(np.arange(low_shares.size * high_shares.size), high_shares.size)
        lows, highs = low_shares[rows], high_shares[columns]
        errors = self._errors(lows, highs)
        best = errors.argmin()
        if errors[best] < self._least_error:
            self._least_error = errors[best]
            self.low_share, self.high_share = float(lows[best]), float(highs[best])

    def _errors(self, low_shares: np.ndarray, high_shares: np.ndarray) -> np.ndarray:
        highs = self._high * high_shares
        if self._symmetric:
            return self._error.of_ranges(self._low * high_shares, highs)
        lows = self._low * low_shares
        misses_every_value = (lows > self._high) | (highs < self._low)
        return np.where(misses_every_value, np.inf, self._error.of_ranges(lows, highs))
