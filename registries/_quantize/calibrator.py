"""Value ranges per name, for quantization."""

import dataclasses
import os
import reprlib
import warnings
from typing import Any, Self

import numpy as np

from .._checks import checked_percentile, integer_between, mask_for, real
from .._kvsort import as_array, choice, flag
from .distribution import Histogram
from .ranges import DEFAULT_PERCENTILE, METHODS, Range, choose_range, distribution, without_mask
from .report import SummaryTable, summary_row
from .scheme import Quantization, Scheme
from .stored_form import from_document, read_file, to_document, write_file
from .summaries import Summaries, plain_name
from .summary import Summary, as_exact_floats, summarize

_MAX_NAMES_SHOWN = 3
# Far more than the stored histogram can tell apart; the limit only stops a runaway allocation.
_MAX_PLOTTED_BINS = 2**20
_DEFAULT_BITS = 8


class _Unstated(str):
    """A default that reads as itself in `help()`, and can be told from the caller's choice."""


_MINMAX = _Unstated("minmax")


class Calibrator(Summaries):
    """Collects the range and a histogram of the values under each name. Threads can share one.

    The state depends only on which values were seen: not on their dtype, on batch sizes, order
    or threads, or on how the work was split among calibrators and merged.

    Parameters
    ----------
    histogram : bool
        False is faster, and keeps only ranges and counts.

    Examples
    --------
    >>> calibrator = Calibrator()
    >>> calibrator.observe("logits", [-1.0, 3.0])
    >>> "logits" in calibrator, calibrator.get_range("logits")
    (True, (-1.0, 3.0))
    """

    def __init__(self, histogram: bool = True) -> None:
        super().__init__(flag(histogram, "histogram"))

    def report_min_max(self, name: str, low: float, high: float) -> None:
        """Widen a range by two numbers. The name's histogram is given up.

        Parameters
        ----------
        name : str
        low, high : float
            Infinities are kept.

        Examples
        --------
        >>> calibrator = Calibrator()
        >>> calibrator.report_min_max("relu6", 0, 6)
        >>> calibrator.get_range("relu6")
        (0.0, 6.0)
        """
        name, low, high = plain_name(name), real(low, "low"), real(high, "high")
        if low > high:
            raise ValueError(f"low must not exceed high, but low is {low} and high is {high}")
        self._add({name: Summary(np.array(low), np.array(high), 0, 0, 0, None)})

    def observe(
        self,
        name: str,
        array: Any,
        channel_axis: int | None = None,
        *,
        threads: int | None = None,
        where: Any = None,
    ) -> None:
        """Add values to a name. NaN and infinities are counted apart, outside the range.

        Parameters
        ----------
        name : str
        array : array of bools, integers or floats
        channel_axis : int, optional
            Keep a range for each index along this axis, and no histogram.
        threads : int, optional
            The most threads to use.
        where : array of bools, or of 0 and 1, optional
            Broadcasts to `array`. Values where it is false are left out, as padding should be.

        Examples
        --------
        >>> calibrator = Calibrator()
        >>> calibrator.observe("x", [[1, 2], [99, 99]], where=[[True], [False]])
        >>> calibrator.get_min_max("x")
        (1.0, 2.0)
        """
        name, array = plain_name(name), as_array(array, "array")
        mask = None if where is None else mask_for(array, where)
        while True:
            # A batch need not be binned more finely than the histogram that it will join.
            with self._lock:
                shift = self._shift(name)
            batch = _summarized(array, mask, channel_axis, threads, shift)
            with self._lock:
                needed = self._shift(name)
                # Otherwise the name was cleared meanwhile, and the batch's bins are too coarse.
                if needed is None or (shift is not None and shift <= needed):
                    self._add({name: batch})
                    return

    def get_range(
        self,
        name: str,
        method: str = _MINMAX,
        *,
        percentile: float = DEFAULT_PERCENTILE,
        bits: int = _DEFAULT_BITS,
        symmetric: bool = False,
    ) -> Range:
        """Return the (low, high) to quantize to: floats, or arrays for a per-channel name.

        Parameters
        ----------
        name : str
        method : {"minmax", "percentile", "mse", "entropy"}
            The whole range; that between two percentiles; or the one whose quantization has the
            least mean squared error, or the least KL divergence.
        percentile : float
            For "percentile": `100 - percentile` percent is clipped from each tail.
        bits : int
            For "mse" and "entropy": the width of the quantized integers, from 2 to 32.
        symmetric : bool
            Make `low` equal `-high`.

        Examples
        --------
        >>> calibrator = Calibrator()
        >>> calibrator.observe("x", np.arange(101))
        >>> calibrator.get_range("x", "percentile", percentile=75)
        (25.0, 75.0)
        """
        bits = integer_between(bits, "bits", 2, 32)
        scheme = Scheme.of_bits(bits, flag(symmetric, "symmetric"))
        return self._range(name, method, scheme, percentile, bits)

    def quantization(
        self,
        name: str,
        dtype: Any = "int8",
        *,
        method: str = _MINMAX,
        percentile: float = DEFAULT_PERCENTILE,
        symmetric: bool = False,
    ) -> Quantization:
        """Return the scale and zero point, by ONNX Runtime's formulas, of a method's range.

        A range that reaches 1e30, as an attention mask's does, is a ValueError.

        Parameters
        ----------
        name : str
        dtype : str, or a NumPy or torch dtype
            int4, uint4, int8, uint8, int16, uint16, float8_e4m3fn or float8_e5m2.
        method, percentile, symmetric
            As in `get_range`. float8 is always symmetric.

        Examples
        --------
        >>> calibrator = Calibrator()
        >>> calibrator.observe("x", [-2, 28])
        >>> calibrator.quantization("x", "uint4")
        Quantization(scale=2.0, zero_point=1)
        """
        scheme = Scheme.of_dtype(dtype, symmetric)
        return scheme.quantization(
            *without_mask(name, self._range(name, method, scheme, percentile))
        )

    def summary(self, dtype: Any = "int8", *, method: str = "mse") -> SummaryTable:
        """Return a `SummaryRow` for each name: how well it will quantize, and what looks wrong.

        Parameters
        ----------
        dtype, method
            As in `quantization`. A name without a histogram gets its whole range.

        Examples
        --------
        >>> calibrator = Calibrator()
        >>> calibrator.observe("scores", [0.5, 2, -3.4e38])
        >>> calibrator.summary()[0].warnings[0]
        '-3.4e+38 looks like a mask, and would swamp the other values'
        """
        scheme, method = Scheme.of_dtype(dtype, False), choice(method, "method", METHODS)
        named = sorted(self._snapshot().items())
        return SummaryTable(summary_row(name, each, method, scheme) for name, each in named)

    def histogram(self, name: str, bins: int = 256) -> Histogram:
        """Estimate `np.histogram`, for plotting. The counts add up to that of the finite values.

        Parameters
        ----------
        name : str
        bins : int
            How many equal bins to cut the range into.

        Examples
        --------
        >>> calibrator = Calibrator()
        >>> calibrator.observe("x", [0, 1, 4])
        >>> calibrator.histogram("x", bins=2)
        Histogram(edges=array([0., 2., 4.]), counts=array([2, 1]))
        """
        bins = integer_between(bins, "bins", 1, _MAX_PLOTTED_BINS)
        return distribution(name, self._summary(name), "histogram()").equal_bins(bins)

    def merge(self, other: "Calibrator") -> None:
        """Add all that another calibrator has seen, exactly as if this one had seen it too.

        Parameters
        ----------
        other : Calibrator

        Examples
        --------
        >>> total, part = Calibrator(), Calibrator()
        >>> part.observe("x", [1, 2])
        >>> total.merge(part)
        >>> total
        <Calibrator: 2 values in 'x'>
        """
        if not isinstance(other, Calibrator):
            raise TypeError(f"other must be a Calibrator, not {type(other).__name__}")
        # One lock at a time, so that two calibrators merging each other cannot deadlock.
        self._add(other._snapshot())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state as versioned JSON. If that fails, an earlier file stays whole.

        An empty calibrator does not replace a file that holds anything: that is a ValueError.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Calibrator().save(f"{folder}/ranges.json")
        """
        write_file(path, self.__getstate__())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote in this release or an earlier one. No code in it runs.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Calibrator().save(f"{folder}/ranges.json")
        ...     Calibrator.load(f"{folder}/ranges.json")
        <Calibrator: empty>
        """
        keeps_histograms, summaries = read_file(path)
        calibrator = cls(histogram=keeps_histograms)
        calibrator._add(summaries)
        return calibrator

    def _range(
        self, name: str, method: str, scheme: Scheme, percentile: float, bits: int = _DEFAULT_BITS
    ) -> Range:
        choice(method, "method", METHODS)
        percentile = checked_percentile(percentile)
        chosen = choose_range(name, self._summary(name), method, scheme, percentile)
        if method is _MINMAX and percentile != DEFAULT_PERCENTILE:
            warnings.warn('percentile is ignored without method="percentile"', stacklevel=3)
        if method is _MINMAX and bits != _DEFAULT_BITS:
            warnings.warn('bits is ignored without method="mse" or "entropy"', stacklevel=3)
        return chosen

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


_DEFAULT = Calibrator()


def default_calibrator() -> Calibrator:
    """Return the one calibrator that the whole process shares.

    Examples
    --------
    >>> default_calibrator() is default_calibrator()
    True
    """
    return _DEFAULT


def given_or_new(calibrator: Calibrator | None) -> Calibrator:
    """Check the optional argument of a function that fills a calibrator."""
    if not isinstance(calibrator, Calibrator | None):
        raise TypeError(f"calibrator must be a Calibrator, not {type(calibrator).__name__}")
    return Calibrator() if calibrator is None else calibrator


def _summarized(
    array: np.ndarray,
    mask: np.ndarray | None,
    channel_axis: int | None,
    threads: int | None,
    shift: int | None,
) -> Summary:
    if mask is None or channel_axis is None:
        chosen = array if mask is None else array[mask]
        return summarize(chosen, channel_axis, shift=shift, threads=threads)
    # Channels need the array's shape, so what is left out passes as NaN, and is then uncounted.
    blanked = np.where(mask, as_exact_floats(array), np.nan)
    summary = summarize(blanked, channel_axis, shift=shift, threads=threads)
    return dataclasses.replace(summary, nan=summary.nan - (mask.size - int(mask.sum())))
