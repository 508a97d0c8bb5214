"""What `Calibrator.summary` gives: how well each name will quantize, and what looks wrong."""

import math
from typing import NamedTuple

import numpy as np

from .distribution import Distribution
from .ranges import STAND_IN_FOR_INFINITY, choose_range, distribution, missing_range
from .scheme import LEAST_SCALE, Scheme
from .squared_error import SquaredError
from .summary import Summary

# Smaller masks (-1e4, -65504, -1e9) are told from real outliers by their size, and by the factor
# that parts them from the next magnitude down. Lesser limits would flag the outliers of large
# transformers, which reach a few thousand.
_LEAST_MASK = 5e3
_LEAST_GAP_BELOW_MASK = 100
# Softmax and GELU leave many values near zero, harmlessly, so only nearly all of them is a sign.
_MAX_FRACTION_ROUNDED_TO_ZERO = 0.9


class SummaryRow(NamedTuple):
    """One name's line in `Calibrator.summary`. A figure that cannot be known is NaN.

    Parameters
    ----------
    name : str
    finite, nan, inf : int
        How many such values were observed.
    low, high : float
        The range that the method chooses; for a per-channel name, that of all channels.
    clipped : float
        The fraction of the finite values outside that range, from 0 to 1.
    snr_db : float
        Their mean square over that of the quantization error, in decibels.
    warnings : tuple of str

    Examples
    --------
    >>> calibrator = Calibrator()
    >>> calibrator.observe("x", [-1, 1, np.nan])
    >>> calibrator.summary()[0].warnings
    ('1 NaN',)
    """

    name: str
    finite: int
    nan: int
    inf: int
    low: float
    high: float
    clipped: float
    snr_db: float
    warnings: tuple[str, ...]


class SummaryTable(list[SummaryRow]):
    """A list of `SummaryRow`s that prints as a table. `pandas.DataFrame` takes it as it is.

    Parameters
    ----------
    iterable : iterable of SummaryRow

    Examples
    --------
    >>> calibrator = Calibrator()
    >>> calibrator.observe("x", np.linspace(-1, 1, 1000))
    >>> calibrator.summary(method="minmax")
    name  finite  nan  inf  low  high  clipped  snr_db  warnings
    x      1,000    0    0   -1     1   0.000%    48.1
    """

    def __repr__(self) -> str:
        lines = [SummaryRow._fields, *map(_cells, self)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), notes]).rstrip()
            for name, *figures, notes in lines
        )


def _cells(row: SummaryRow) -> tuple[str, ...]:
    counts = (f"{count:,}" for count in (row.finite, row.nan, row.inf))
    formats = {"low": ".4g", "high": ".4g", "clipped": ".3%", "snr_db": ".1f"}
    figures = ((getattr(row, field), style) for field, style in formats.items())
    shown = ("-" if math.isnan(figure) else format(figure, style) for figure, style in figures)
    # A name may come from a model's file, and must not add a line or steer the terminal.
    name = row.name if row.name.isprintable() else repr(row.name)
    return name, *counts, *shown, "; ".join(row.warnings)


def summary_row(name: str, summary: Summary, method: str, scheme: Scheme) -> SummaryRow:
    """Never raises: what would stop `get_range` becomes a warning."""
    counts, warnings = (summary.finite, summary.nan, summary.inf), hazards(name, summary)
    if problem := missing_range(summary):
        return SummaryRow(name, *counts, *(math.nan,) * 4, (*warnings, problem))
    if summary.bins is None:
        if method != "minmax":
            warnings.append("no histogram, so this is the whole range")
        lows, highs = choose_range(name, summary, "minmax", scheme)
        low, high, clipped, snr_db = float(np.min(lows)), float(np.max(highs)), 0.0, math.nan
    else:
        values = distribution(name, summary, "summary()")
        low, high = map(float, choose_range(name, summary, method, scheme))
        clipped = values.count_outside(low, high) / values.total
        snr_db = _signal_to_noise(values, scheme, low, high)
        fraction = _fraction_rounded_to_zero(values, scheme, low, high)
        if fraction > _MAX_FRACTION_ROUNDED_TO_ZERO:
            warnings.append(f"{fraction:.0%} of the non-zero values round to 0")
    if _is_too_narrow(scheme, low, high):
        warnings.append("the range is too narrow for a float32 scale, so the scale is 1")
    return SummaryRow(name, *counts, low, high, clipped, snr_db, tuple(warnings))


def hazards(name: str, summary: Summary) -> list[str]:
    """Describe the values that no range can serve together with the rest."""
    found = [f"{summary.nan:,} NaN"] if summary.nan else []
    if summary.inf:
        found.append(f"{summary.inf:,} infinite")
    if not missing_range(summary):
        extreme = max(summary.low.min(), summary.high.max(), key=abs)
        if abs(extreme) >= STAND_IN_FOR_INFINITY or (
            summary.bins is not None and _has_gap(distribution(name, summary, "summary()"))
        ):
            found.append(f"{extreme:.3g} looks like a mask, and would swamp the other values")
    return found


def _has_gap(values: Distribution) -> bool:
    magnitudes = np.sort(np.abs(values.lower[values.lower != 0]))
    lesser, greater = magnitudes[:-1], magnitudes[1:]
    return bool(((greater >= _LEAST_MASK) & (greater / _LEAST_GAP_BELOW_MASK >= lesser)).any())


def _is_too_narrow(scheme: Scheme, low: float, high: float) -> bool:
    return max(high, 0) - min(low, 0) < LEAST_SCALE * scheme.steps


def _signal_to_noise(values: Distribution, scheme: Scheme, low: float, high: float) -> float:
    if values.zeros == values.total:
        return math.nan
    if _is_too_narrow(scheme, low, high):
        return 0.0  # All of the signal is lost.
    with np.errstate(under="ignore", divide="ignore", over="ignore"):
        error = SquaredError(values, scheme)
        noise = error.of_ranges(np.array([low]), np.array([high]))[0]
        return float(10 * np.log10(error.mean_square / noise))


def _fraction_rounded_to_zero(
    values: Distribution, scheme: Scheme, low: float, high: float
) -> float:
    reach = float(scheme.scale_and_zero_point(low, high)[0]) * np.diff(scheme.levels()).min() / 2
    non_zero = values.total - values.zeros
    return 1 - values.count_outside(-reach, reach) / non_zero if non_zero else 0.0
