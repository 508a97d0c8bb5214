"""The search for the range whose quantization has the least mean squared error."""

import numpy as np

from .distribution import Distribution
from .scheme import Scheme
from .squared_error import SquaredError

# A sweep tries these fractions of the observed minimum or maximum: even steps where the best
# usually lies, and geometric ones for few bits and far outliers. Each costs a look-up per level.
_FINE_SWEEP = np.r_[np.linspace(1, 0.25, 31), np.geomspace(0.23, 2.0**-12, 25)]
_COARSE_SWEEP = np.r_[np.linspace(1, 0.25, 11), np.geomspace(0.17, 2.0**-10, 6)]
# The best of one end depends on the other, so the ends take turns, this often.
_SWEEP_ROUNDS = 2
# Rounding the zero point makes the error jagged, which stalls a search of one end at a time.
# So both ends then move together, on grids that reach this far to either side of the best.
# After a GELU, local minima lie a tenth of the range apart: a first reach of 0.1 missed the best
# one, which cost 4% in error.
_GRID_REACHES = (0.12, 0.04, 0.012, 0.004)
_FINE_GRIDS = [1 + np.linspace(-reach, reach, 9) for reach in _GRID_REACHES]
_COARSE_GRIDS = [1 + np.linspace(-reach, reach, 5) for reach in _GRID_REACHES]
# With more steps than this, candidates are costly and the error is smooth. On real activations at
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
                search.try_fractions(np.array([search.low_fraction]), sweep)
            if search.varies_low:
                search.try_fractions(sweep, np.array([search.high_fraction]))
        for factors in grids:
            search.try_fractions(search.low_fraction * factors, search.high_fraction * factors)
    if scheme.symmetric:
        limit = max(-values.low, values.high) * search.high_fraction
        return -limit, limit
    return values.low * search.low_fraction, values.high * search.high_fraction


class _Search:
    """Holds the best range so far, as fractions of the observed minimum and maximum."""

    def __init__(self, values: Distribution, scheme: Scheme) -> None:
        self._low, self._high, self._symmetric = values.low, values.high, scheme.symmetric
        self._error = SquaredError(values, scheme)
        self.low_fraction = self.high_fraction = 1.0
        self._least_error = np.inf  # Each sweep begins with the whole range.
        # An end on the wrong side of zero has no say in the scale, and is left alone.
        self.varies_low = self._low < 0 and not self._symmetric
        self.varies_high = self._high > 0 or self._symmetric

    def try_fractions(self, low_fractions: np.ndarray, high_fractions: np.ndarray) -> None:
        """Keep the best of every pairing."""
        low_fractions = low_fractions[low_fractions <= 1] if self.varies_low else np.ones(1)
        high_fractions = high_fractions[high_fractions <= 1] if self.varies_high else np.ones(1)
        rows, columns = np.divmod(
            np.arange(low_fractions.size * high_fractions.size), high_fractions.size
        )
        lows, highs = low_fractions[rows], high_fractions[columns]
        errors = self._errors(lows, highs)
        best = errors.argmin()
        if errors[best] < self._least_error:
            self._least_error = errors[best]
            self.low_fraction, self.high_fraction = float(lows[best]), float(highs[best])

    def _errors(self, low_fractions: np.ndarray, high_fractions: np.ndarray) -> np.ndarray:
        highs = self._high * high_fractions
        if self._symmetric:
            return self._error.of_ranges(self._low * high_fractions, highs)
        lows = self._low * low_fractions
        misses_every_value = (lows > self._high) | (highs < self._low)
        return np.where(misses_every_value, np.inf, self._error.of_ranges(lows, highs))
