"""The plain results of a calibrator."""

from typing import NamedTuple

import numpy as np


class Counts(NamedTuple):
    """What `Calibrator.counts` gives.

    Parameters
    ----------
    finite, nan, inf : int
        How many observed values were finite, NaN and infinite.

    Examples
    --------
    >>> sum(Counts(finite=5, nan=1, inf=0))
    6
    """

    finite: int
    nan: int
    inf: int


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


# Results get pickled too, and must name a path that every release has.
Counts.__module__ = Histogram.__module__ = "registries"
