"""The search for the range whose quantization loses the least information.

The values are counted in fine bins. For each candidate range, the reference is those counts with
the clipped values added to the outermost bins. It is compared with what the levels can express:
each level's count, spread evenly over its occupied bins.
"""

import numpy as np

from .distribution import Distribution
from .scheme import Scheme

# More bins see more of a distribution's shape, but also more of its sampling noise.
_MIN_BINS = 2048
_MIN_BINS_PER_LEVEL = 8
# The stored histogram has no detail that more levels than this would lose, so nothing is clipped.
_MAX_LEVELS = 2**12
# Each candidate costs a pass over the bins. These lie 2 to 4% apart.
_CANDIDATES = 128
# Far outliers would crowd all else into a few bins, where no loss shows. So the bins end at this
# multiple of the magnitude that all but this percentage of each tail stays within.
_MAX_REACH = 8
_TAIL_PERCENT = 0.1
# Candidates that clip more are not tried: with most values in one bin, any divergence looks small.
_MAX_FRACTION_CLIPPED = 0.1
# Stands in for the count of an empty bin, where the divergence would be infinite. A smaller one
# makes clipping lone outliers cost more.
_EMPTY_COUNT = 1e-4


def least_divergence_range(values: Distribution, scheme: Scheme) -> tuple[float, float]:
    """Return the observed range cut at the magnitude that gives the least KL divergence."""
    limit = max(-values.low, values.high)
    if values.low < values.high and (scheme.is_float or scheme.steps < _MAX_LEVELS):
        tail = _TAIL_PERCENT * (1 - values.zeros / values.total)
        bulk = max(-values.percentile(tail), values.percentile(100 - tail))
        limit = min(limit, _MAX_REACH * bulk) or limit
        with np.errstate(under="ignore"):
            fractions, divergences = _divergences(values, scheme, limit)
        limit *= float(fractions[divergences.argmin()])  # A tie goes to the widest range.
    return max(values.low, -limit), min(values.high, limit)


def _divergences(
    values: Distribution, scheme: Scheme, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return falling fractions of `limit`, and the divergence of cutting the range at each."""
    levels = scheme.levels()
    half = max(_MIN_BINS, _MIN_BINS_PER_LEVEL * levels.size) // 2
    edges = np.arange(-half, half + 1) / half  # In units of `limit`, as is all that follows.
    # Zeros are always exact, and after a ReLU their one bin would outweigh the others.
    total = values.total - values.zeros
    below = values.count_below(edges * limit) - values.zeros * (edges * limit > 0)
    below[-1] = total - values.count_outside(-np.inf, limit)
    counts, centres = np.diff(below).astype(np.float64), (edges[1:] + edges[:-1]) / 2
    reaches = np.unique(np.geomspace(levels.size // 2, half, _CANDIDATES).round().astype(int))[::-1]
    fractions = reaches / half
    scales, zero_points = scheme.scale_and_zero_point(
        np.maximum(max(values.low, -limit) / limit, -fractions),
        np.minimum(min(values.high, limit) / limit, fractions),
    )
    middles = (levels[1:] + levels[:-1]) / 2
    divergences = np.full(reaches.size, np.inf)
    for number, reach in enumerate(reaches):
        kept = slice(half - reach, half + reach)
        clipped = below[kept.start], total - below[kept.stop]
        if sum(clipped) <= _MAX_FRACTION_CLIPPED * total:
            nearest = np.searchsorted(middles, centres[kept] / scales[number] + zero_points[number])
            divergences[number] = _divergence(counts[kept], clipped, nearest)
    return fractions, divergences


def _divergence(counts: np.ndarray, clipped: tuple[int, int], nearest: np.ndarray) -> float:
    """`nearest` numbers the level of each bin, and `clipped` counts what lies beyond each end."""
    reference = counts.copy()
    reference[[0, -1]] += clipped
    occupied = reference > 0
    reference, nearest = reference[occupied], nearest[occupied]
    spread = np.bincount(nearest, counts[occupied])[nearest] / np.bincount(nearest)[nearest]
    spread = np.maximum(spread, _EMPTY_COUNT)
    p, q = reference / reference.sum(), spread / spread.sum()
    return float((p * np.log(p / q)).sum())
