"""A calibrator's state: a summary for each name, which threads add to."""

import dataclasses
from typing import NamedTuple

import numpy as np

from .._guarded import Guarded
from .ranges import Range, as_range
from .summary import Summary

# Bins count in int64.
_MAX_COUNT = 2**63 - 1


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


class Summaries(Guarded):
    """The base of `Calibrator`. Summaries are immutable, so readers lock only to fetch one."""

    def __init__(self, keeps_histograms: bool) -> None:
        super().__init__()
        self._keeps_histograms = keeps_histograms
        self._summaries: dict[str, Summary] = {}

    def get_min_max(self, name: str) -> Range | None:
        """Return (low, high), or None while there is no range. An unseen channel has NaNs.

        Parameters
        ----------
        name : str

        Examples
        --------
        >>> print(Calibrator().get_min_max("never observed"))
        None
        """
        name = plain_name(name)
        with self._lock:
            summary = self._summaries.get(name)
        if summary is None or not (seen := summary.low <= summary.high).any():
            return None
        return as_range(np.where(seen, summary.low, np.nan), np.where(seen, summary.high, np.nan))

    def counts(self, name: str) -> Counts:
        """Return how many finite, NaN and infinite values were observed, over all channels.

        Parameters
        ----------
        name : str

        Examples
        --------
        >>> calibrator = Calibrator()
        >>> calibrator.observe("x", [1, 2, np.nan])
        >>> calibrator.counts("x")
        Counts(finite=2, nan=1, inf=0)
        """
        summary = self._summary(name)
        return Counts(summary.finite, summary.nan, summary.inf)

    def names(self) -> list[str]:
        """Return the names, sorted, so that the order of arrival does not show.

        Examples
        --------
        >>> Calibrator().names()
        []
        """
        return sorted(self._snapshot())

    def clear_data(self, name: str) -> None:
        """Forget one name.

        Parameters
        ----------
        name : str
            An unknown one is ignored.

        Examples
        --------
        >>> default_calibrator().clear_data("logits")
        """
        name = plain_name(name)
        with self._lock:
            self._summaries.pop(name, None)

    def clear(self) -> None:
        """Forget every name.

        Examples
        --------
        >>> default_calibrator().clear()
        """
        with self._lock:
            self._summaries.clear()

    def __contains__(self, name: object) -> bool:
        with self._lock:
            return isinstance(name, str) and name in self._summaries

    def _add(self, additions: dict[str, Summary]) -> None:
        """Merge in all of `additions`, or none if one is refused."""
        with self._lock:
            merged = {}
            for name, summary in additions.items():
                if not self._keeps_histograms:
                    summary = dataclasses.replace(summary, bins=None)
                known = self._summaries.get(name)
                merged[name] = summary if known is None else _merged(name, known, summary)
            self._summaries.update(merged)

    def _shift(self, name: str) -> int | None:
        """How coarse the histogram of `name` is, or None if it keeps none. Needs the lock."""
        known = self._summaries.get(name)
        if known is None:
            return 0 if self._keeps_histograms else None
        return None if known.bins is None else known.bins.shift

    def _snapshot(self) -> dict[str, Summary]:
        with self._lock:
            return dict(self._summaries)

    def _summary(self, name: str) -> Summary:
        name = plain_name(name)
        with self._lock:
            return self._summaries[name]


def plain_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be a str, not {type(name).__name__}")
    return str.__str__(name)  # Without its subclass, which a pickle would depend on.


def _merged(name: str, known: Summary, new: Summary) -> Summary:
    if known.low.shape != new.low.shape:
        raise ValueError(
            f"name {name!r} has {_channels(known)}, but the new data has {_channels(new)}; "
            "use another name, or clear_data first"
        )
    if max(known.finite + new.finite, known.nan + new.nan, known.inf + new.inf) > _MAX_COUNT:
        raise ValueError(f"name {name!r} would count more than {_MAX_COUNT} values")
    return known.merged(new)


def _channels(summary: Summary) -> str:
    return f"{summary.low.size} channels" if summary.low.ndim else "one range and no channels"
