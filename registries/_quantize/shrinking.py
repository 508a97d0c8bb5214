"""The search of each row of weights for the range that quantizes it with the least squared error.

The error has many local minima, so a descent would stall. Instead a grid of ranges is tried, and
then finer grids around the best. Numba is imported by the first search.
"""

import functools
import itertools
import math

import numpy as np

from .._kvsort import load, thread_limit
from .levels import Levels

# How many values to try for each end of a range, in the first grid and in each finer one. The
# key says whether ranges are symmetric, in which case both ends move as one.
# Each grid must fill whole vectors, and not exceed the kernel's `MAX_CANDIDATES`.
# Time grows with the candidates. With these, the error is within 1% of a search of hundreds.
_POINTS_FOR_SHORT_ROWS = {True: (24, 8), False: (4, 4, 4)}
_POINTS_FOR_LONG_ROWS = {True: (48, 16), False: (8, 4, 4, 4, 4)}
# Longer rows gain from deeper clipping, so their first grid spans more and needs more points.
_MAX_SHORT_ROW = 128
# Clipping a value by d adds d**2 to the error, so it cannot pay once d exceeds the square root of
# the row's whole rounding error, which averages sqrt(run / 12) steps. The first grid clips by up to
# this multiple of that. A larger one would make the grid coarser.
_REACH = 1.25
# No end is cut to less than this fraction. Only a few bits with far outliers would gain from that.
_LEAST_FRACTION = 2.0**-6
# Below this many values each, a second thread costs more to wake than it saves.
_MIN_VALUES_PER_THREAD = 2**13


def shrink_ranges(
    rows: np.ndarray, lows: np.ndarray, highs: np.ndarray, levels: Levels, threads: int | None
) -> None:
    """Shrink each row's range in place. Threads share the rows, whose results do not depend on it.

    `rows` are C-contiguous finite float32 or float64. Ranges are float64, and hold 0.
    """
    try_ranges = load("registries._quantize.trials").try_ranges
    workers = max(1, min(thread_limit(threads), rows.size // _MIN_VALUES_PER_THREAD))
    count, run = rows.shape
    try_ranges.in_parallel(workers, count, rows, run, lows, highs, *_schedule(run, levels), levels)


def grids(run: int, levels: Levels) -> list[np.ndarray]:
    """Return, for each round, the pairs of factors by which to try multiplying the two ends."""
    steps_to_an_end = 2 << levels.mantissa_bits if levels.mantissa_bits else levels.steps / 2
    # One step more, since signed types have a level below their symmetric range.
    reach = (_REACH * math.sqrt(run / 12) + 1) / steps_to_an_end
    plan = _POINTS_FOR_SHORT_ROWS if run <= _MAX_SHORT_ROW else _POINTS_FOR_LONG_ROWS
    first, *finer = plan[bool(levels.symmetric)]
    spacing = -math.log(max(1 - reach, _LEAST_FRACTION)) / (first - 1)
    rounds = [-spacing * np.arange(first)]
    for points in finer:
        spacing *= 2 / points
        rounds.append(spacing * (np.arange(points) - (points - 1) / 2))
    # Rounded to float32, which hides the last bit in which two machines' `exp` may differ.
    factors = [np.exp(logs).astype(np.float32).astype(np.float64) for logs in rounds]
    if levels.symmetric:
        return [np.column_stack([each, each]) for each in factors]
    return [np.array(list(itertools.product(each, each))) for each in factors]


@functools.lru_cache
def _schedule(run: int, levels: Levels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rounds, trials = grids(run, levels), load("registries._quantize.trials")
    assert all(len(x) % trials.LANES == 0 and len(x) <= trials.MAX_CANDIDATES for x in rounds)
    low_factors, high_factors = np.concatenate(rounds).T.astype(np.float32, "C")
    return low_factors, high_factors, np.cumsum([0, *map(len, rounds)], dtype=np.int64)
