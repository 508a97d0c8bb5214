"""What a histogram says about the values behind it: percentiles, and counts for plotting."""

import math
from typing import NamedTuple

import numpy as np

from .summary import Bins


class Histogram(NamedTuple):
    """What `Calibrator.histogram` gives.

    Parameters
    ----------
    edges : array of float64
    counts : array of int64
        `counts[i]` values lie from `edges[i]` to `edges[i + 1]`.

    Examples
    --------
    >>> calibrator = Calibrator()
    >>> calibrator.observe("x", [0, 4])
    >>> calibrator.histogram("x", bins=2).edges
    array([0., 2., 4.])
    """

    edges: np.ndarray
    counts: np.ndarray


class Distribution:
    """Rising, disjoint pieces: `counts[i]` values spread evenly from `lower[i]` to `upper[i]`.

    The zeros, the minimum and the maximum are known exactly, and are pieces without width.
    """

    def __init__(self, bins: Bins, low: float, high: float, total: int) -> None:
        self.low, self.high, self.total = low, high, total
        counts = bins.counts
        self.zeros, position = total - int(counts.sum()), np.searchsorted(bins.numbers, 0)
        extremes = int(total > 1)

        def spliced(binned: np.ndarray, first: float, middle: float, last: float) -> np.ndarray:
            return np.concatenate(([first], binned[:position], [middle], binned[position:], [last]))

        lower, upper = (spliced(bound.clip(low, high), low, 0.0, high) for bound in bins.bounds())
        counts = spliced(counts, extremes, self.zeros, extremes)
        # The minimum and the maximum leave the pieces that counted them.
        first, last = np.flatnonzero(counts[1:-1])[[0, -1]] + 1
        counts[first] -= extremes
        counts[last] -= extremes
        occupied = counts > 0
        self.lower, self.upper, self.counts = lower[occupied], upper[occupied], counts[occupied]
        self._before = np.cumsum(self.counts) - self.counts

    def percentile(self, percent: float) -> float:
        """Estimate `np.percentile`, which interpolates between two order statistics."""
        position = (self.total - 1) * (percent / 100)
        rank = math.floor(position)
        below, above, fraction = self._ranked(rank), self._ranked(rank + 1), position - rank
        return min(max(below * (1 - fraction) + above * fraction, below), above)

    def _ranked(self, rank: int) -> float:
        rank = min(rank, self.total - 1)
        piece = np.searchsorted(self._before, rank, side="right") - 1
        lower, upper = float(self.lower[piece]), float(self.upper[piece])
        fraction = (rank - int(self._before[piece]) + 0.5) / int(self.counts[piece])
        return lower + (upper - lower) * fraction

    def equal_bins(self, count: int) -> Histogram:
        """Estimate the edges and counts of `np.histogram(values, count)`."""
        margin = 0.5 if self.low == self.high else 0.0
        start, stop = self.low - margin, self.high + margin
        # Halved where the width of the range overflows.
        factor = 2 if math.isinf(stop - start) else 1
        edges = factor * np.linspace(start / factor, stop / factor, count + 1)
        # A subnormal step is rounded so coarsely that its multiples can pass the end.
        edges = np.minimum(edges, stop)
        below = self.count_below(edges[1:-1])
        return Histogram(edges, np.diff(np.r_[0, below, self.total]))

    def count_below(self, limits: np.ndarray) -> np.ndarray:
        """Estimate how many values are less than each of `limits`."""
        piece = np.minimum(np.searchsorted(self.upper, limits), self.counts.size - 1)
        lower, upper = self.lower[piece], self.upper[piece]
        covered = (np.clip(limits, lower, upper) - lower) / np.where(
            upper > lower, upper - lower, 1
        )
        below = self._before[piece] + np.rint(covered * self.counts[piece]).astype(np.int64)
        return np.where(limits > self.high, self.total, below)

    def count_outside(self, low: float, high: float) -> int:
        """Estimate how many values are less than `low` or greater than `high`."""
        below, up_to = self.count_below(np.array([low, math.nextafter(high, math.inf)]))
        return int(below + (self.total - up_to))
