"""Value ranges per name, for quantization."""

import dataclasses
import math
import os
import reprlib
from typing import Any, NamedTuple, Self

import numpy as np

from ._calibrator_format import from_document, read_file, to_document, write_file
from ._checks import integer_between
from ._distribution import Distribution
from ._guarded import Guarded
from ._kvsort import Summary, as_array, choice, flag, summarize
from ._minimum_error import minimum_error_range
from ._quantization import quantized_dtype, scale_and_zero_point

_METHODS = ("minmax", "percentile", "mse")
_MAX_NAMES_SHOWN = 3
# Far more than the stored histogram can tell apart; the limit only stops a runaway allocation.
_MAX_PLOTTED_BINS = 2**20
# Bins count in int64.
_MAX_COUNT = 2**63 - 1


class Counts(NamedTuple):
    """How many observed values were finite, NaN and infinite."""

    finite: int
    nan: int
    inf: int


class Quantization(NamedTuple):
    """`value ~ scale * (integer - zero_point)`. Both are arrays for a per-channel name."""

    scale: Any
    zero_point: Any


class Histogram(NamedTuple):
    """`counts[i]` values lie from `edges[i]` to `edges[i + 1]`."""

    edges: np.ndarray
    counts: np.ndarray


# Results get pickled too, and must name a path that every release has.
Counts.__module__ = Quantization.__module__ = Histogram.__module__ = "registries"


class Calibrator(Guarded):
    """Collects the range, and unless `histogram=False` a histogram, of the values under each name.

    The state depends only on which values were seen: not on their dtype, on batch sizes, order
    or threads, or on how the work was split among calibrators and merged.
    """

    __module__ = "registries"  # Pickles name the public path, so private files are free to move.

    def __init__(self, histogram: bool = True) -> None:
        super().__init__()
        self._keeps_histograms = flag(histogram, "histogram")
        # Summaries are immutable, so readers hold the lock only to fetch one.
        self._summaries: dict[str, Summary] = {}

    def report_min_max(self, name: str, low: float, high: float) -> None:
        """Widen the range of `name`. Infinities are kept. The name's histogram is given up."""
        name, low, high = _plain_name(name), _real(low, "low"), _real(high, "high")
        if low > high:
            raise ValueError(f"low must not exceed high, but low is {low} and high is {high}")
        self._add({name: Summary(np.array(low), np.array(high), 0, 0, 0, None)})

    def observe(
        self, name: str, array: Any, channel_axis: int | None = None, *, threads: int | None = None
    ) -> None:
        """Add the values of `array` to `name`, with a range per index of `channel_axis` if given.

        NaN and infinities are counted apart, outside the range. `threads` is an upper bound.
        """
        name, array = _plain_name(name), as_array(array, "array")
        while True:
            # A batch need not be binned more finely than the histogram that it will join.
            with self._lock:
                shift = self._shift(name)
            batch = summarize(array, channel_axis, shift=shift, threads=threads)
            with self._lock:
                needed = self._shift(name)
                # Otherwise the name was cleared meanwhile, and the batch's bins are too coarse.
                if needed is None or (shift is not None and shift <= needed):
                    self._add({name: batch})
                    return

    def get_min_max(self, name: str) -> tuple[Any, Any] | None:
        """Return (low, high), or None while there is no range. An unseen channel has NaNs."""
        name = _plain_name(name)
        with self._lock:
            summary = self._summaries.get(name)
        if summary is None or not (seen := summary.low <= summary.high).any():
            return None
        return _result(np.where(seen, summary.low, np.nan), np.where(seen, summary.high, np.nan))

    def counts(self, name: str) -> Counts:
        """Return how many finite, NaN and infinite values were observed, over all channels."""
        summary = self._summary(name)
        return Counts(summary.finite, summary.nan, summary.inf)

    def get_range(
        self,
        name: str,
        method: str = "minmax",
        *,
        percentile: float = 99.99,
        bits: int = 8,
        symmetric: bool = False,
    ) -> tuple[Any, Any]:
        """Return the (low, high) to quantize to; with `symmetric`, low is -high.

        "minmax" is the whole range. "percentile" estimates
        `np.percentile(values, [100 - percentile, percentile])`. "mse" searches for the range
        with the least mean squared error after quantization to `bits` bits.
        """
        method, percentile = choice(method, "method", _METHODS), _real(percentile, "percentile")
        if not 50 <= percentile <= 100:
            raise ValueError(f"percentile must be from 50 to 100, such as 99.99, not {percentile}")
        bits, symmetric = integer_between(bits, "bits", 2, 32), flag(symmetric, "symmetric")
        summary = self._finite_summary(name)
        low: Any = summary.low
        high: Any = summary.high
        if method != "minmax":
            values = _distribution(name, summary, f"method={method!r}")
            if method == "mse":
                low, high = minimum_error_range(values, bits, symmetric)
            else:
                low, high = values.percentile(100 - percentile), values.percentile(percentile)
        if symmetric:
            high = np.maximum(-low, high)
            low = -high
        return _result(low, high)

    def quantization(
        self,
        name: str,
        dtype: Any = "int8",
        *,
        method: str = "minmax",
        percentile: float = 99.99,
        symmetric: bool = False,
    ) -> Quantization:
        """Return ONNX Runtime's scale and zero point for the range that `get_range` gives."""
        target = quantized_dtype(dtype, flag(symmetric, "symmetric"))
        limits = np.iinfo(target)
        low, high = self.get_range(
            name, method, percentile=percentile, bits=limits.bits, symmetric=symmetric
        )
        scale, zero_point = scale_and_zero_point(low, high, limits.min, limits.max, symmetric)
        if scale.ndim == 0:
            return Quantization(float(scale), int(zero_point))
        return Quantization(scale, zero_point.astype(target))

    def histogram(self, name: str, bins: int = 256) -> Histogram:
        """Return (edges, counts) of `bins` equal bins over the range of `name`, for plotting.

        The counts estimate those of `np.histogram`, and add up to the number of finite values.
        """
        bins = integer_between(bins, "bins", 1, _MAX_PLOTTED_BINS)
        values = _distribution(name, self._finite_summary(name), "histogram()")
        return Histogram(*values.equal_bins(bins))

    def names(self) -> list[str]:
        """Return the names, sorted, so that the order of arrival does not show."""
        return sorted(self._snapshot())

    def clear_data(self, name: str) -> None:
        """Forget `name`. An unknown name is ignored."""
        name = _plain_name(name)
        with self._lock:
            self._summaries.pop(name, None)

    def clear(self) -> None:
        """Forget every name."""
        with self._lock:
            self._summaries.clear()

    def merge(self, other: "Calibrator") -> None:
        """Add all that `other` has seen, exactly as if this calibrator had seen it too."""
        if not isinstance(other, Calibrator):
            raise TypeError(f"other must be a Calibrator, not {type(other).__name__}")
        # One lock at a time, so that two calibrators merging each other cannot deadlock.
        self._add(other._snapshot())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state as versioned JSON. If that fails, an earlier file stays whole."""
        write_file(path, self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote in this release or an earlier one. No code in it runs."""
        keeps_histograms, summaries = read_file(path)
        calibrator = cls(histogram=keeps_histograms)
        calibrator._add(summaries)
        return calibrator

    def __repr__(self) -> str:
        summaries = self._snapshot()
        title = "Calibrator" if self._keeps_histograms else "Calibrator (ranges only)"
        if not summaries:
            return f"<{title}: empty>"
        shown = [reprlib.repr(name) for name in sorted(summaries)[:_MAX_NAMES_SHOWN]]
        if len(summaries) > len(shown):
            shown[-1] += f" and {len(summaries) - len(shown)} more"
        seen = sum(summary.finite + summary.nan + summary.inf for summary in summaries.values())
        return f"<{title}: {seen:,} {'value' if seen == 1 else 'values'} in {', '.join(shown)}>"

    def __getstate__(self) -> dict[str, Any]:
        return to_document(self._keeps_histograms, self._snapshot())

    def __setstate__(self, state: dict[str, Any]) -> None:
        keeps_histograms, summaries = from_document(state, "the pickled Calibrator")
        Calibrator.__init__(self, keeps_histograms)
        self._add(summaries)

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
        name = _plain_name(name)
        with self._lock:
            return self._summaries[name]

    def _finite_summary(self, name: str) -> Summary:
        summary = self._summary(name)
        unusable = np.flatnonzero(~(np.isfinite(summary.low) & np.isfinite(summary.high)))
        if unusable.size or not summary.low.size:
            where = f" in channel {unusable[0]}" if summary.low.ndim and unusable.size else ""
            cause = "an infinite bound was reported"
            if not (summary.low <= summary.high).all() or not summary.low.size:
                cause = "no finite value was observed"
            raise ValueError(f"name {name!r} has no finite range{where}: {cause}")
        return summary


_DEFAULT = Calibrator()


def default_calibrator() -> Calibrator:
    """Return the one calibrator that the whole process shares."""
    return _DEFAULT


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


def _distribution(name: str, summary: Summary, purpose: str) -> Distribution:
    if summary.bins is None:
        cause = "it was given to report_min_max or observed with Calibrator(histogram=False)"
        raise ValueError(
            f"{purpose} needs a complete histogram, and name {name!r} has none: "
            f"{'it is per-channel' if summary.low.ndim else cause}; method='minmax' works without"
        )
    return Distribution(summary.bins, float(summary.low), float(summary.high), summary.finite)


def _result(low: Any, high: Any) -> tuple[Any, Any]:
    # Adding zero copies arrays, and turns -0.0 into 0.0.
    return (low + 0.0, high + 0.0) if np.ndim(low) else (float(low) + 0.0, float(high) + 0.0)


def _plain_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be a str, not {type(name).__name__}")
    return str.__str__(name)  # Without its subclass, which a pickle would depend on.


def _real(value: Any, name: str) -> float:
    """Return a Python, NumPy or torch scalar as a float that is neither NaN nor -0.0."""
    if not isinstance(value, int | float):
        array = as_array(value, name)
        if array.ndim or not np.can_cast(array.dtype, np.float64, "same_kind"):
            raise TypeError(f"{name} must be one real number, not {reprlib.repr(value)}")
        value = array.astype(np.float64)
    try:
        number = float(value)
    except OverflowError:
        raise ValueError(f"{name} must fit float64, not {value.bit_length()} bits") from None
    if math.isnan(number):
        raise ValueError(f"{name} must be a number, not NaN")
    return number + 0.0
