"""From what a calibrator keeps of one name to the range that a method chooses."""

from typing import Any

import numpy as np

from .distribution import Distribution
from .entropy import least_divergence_range
from .minimum_error import minimum_error_range
from .scheme import Scheme
from .summary import Summary

METHODS = ("minmax", "percentile", "mse", "entropy")
DEFAULT_PERCENTILE = 99.99
# No activation comes near this. A value beyond it stands for infinity, as float32's least does.
STAND_IN_FOR_INFINITY = 1e30

Range = tuple[float, float] | tuple[np.ndarray, np.ndarray]


def choose_range(
    name: str, summary: Summary, method: str, scheme: Scheme, percentile: float = DEFAULT_PERCENTILE
) -> Range:
    """Return the range to quantize to, or raise a ValueError that says why `name` has none."""
    low: Any = summary.low
    high: Any = summary.high
    if method == "minmax":
        _require_finite_range(name, summary)
    else:
        values = distribution(name, summary, f"method={method!r}")
        if method == "percentile":
            low, high = values.percentile(100 - percentile), values.percentile(percentile)
        else:
            search = minimum_error_range if method == "mse" else least_divergence_range
            low, high = search(values, scheme)
    if scheme.symmetric:
        high = np.maximum(-low, high)
        low = -high
    return as_range(low, high)


def without_mask(name: str, ends: Range) -> Range:
    """Return a range that is to become a scale, or raise a ValueError if a mask has set it."""
    extreme = max(np.min(ends[0]), np.max(ends[1]), key=abs)
    if abs(extreme) >= STAND_IN_FOR_INFINITY:
        raise ValueError(
            f"the range of {name!r} reaches {extreme:.3g}, which looks like an attention mask, and "
            "its scale would round every other value to 0: leave the tensor in float, or leave the "
            "masked values out with the `where` of Calibrator.observe"
        )
    return ends


def as_range(low: Any, high: Any) -> Range:
    # Adding zero copies arrays, and turns -0.0 into 0.0.
    return (low + 0.0, high + 0.0) if np.ndim(low) else (float(low) + 0.0, float(high) + 0.0)


def distribution(name: str, summary: Summary, purpose: str) -> Distribution:
    """Return the histogram of `name`, or raise a ValueError that says `purpose` needs one."""
    _require_finite_range(name, summary)
    if summary.bins is None:
        cause = "it was given to report_min_max or observed with Calibrator(histogram=False)"
        raise ValueError(
            f"{purpose} needs a complete histogram, and name {name!r} has none: "
            f"{'it is per-channel' if summary.low.ndim else cause}; method='minmax' works without"
        )
    return Distribution(summary.bins, float(summary.low), float(summary.high), summary.finite)


def missing_range(summary: Summary) -> str | None:
    """Say why there is no finite range, if there is none."""
    unusable = np.flatnonzero(~(np.isfinite(summary.low) & np.isfinite(summary.high)))
    if summary.low.size and not unusable.size:
        return None
    where = f" in channel {unusable[0]}" if summary.low.ndim and unusable.size else ""
    cause = "an infinite bound was reported"
    if not (summary.low <= summary.high).all() or not summary.low.size:
        cause = "no finite value was observed"
    return f"no finite range{where}: {cause}"


def _require_finite_range(name: str, summary: Summary) -> None:
    if problem := missing_range(summary):
        raise ValueError(f"name {name!r} has {problem}")
