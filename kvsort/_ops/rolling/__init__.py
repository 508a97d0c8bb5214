"""The moving windows from Python."""

import functools
from typing import Any

import numpy as np

from kvsort._columns.column import Numbers, numbers
from kvsort._columns.encode import mark_missing
from kvsort._containers import unnested
from kvsort._encoding.nulls import NO_NULLS, Nullable
from kvsort._encoding.rules import KeyOrder, key_order, quantile_order
from kvsort._grouping.distinct import labelled
from kvsort._keys.by import Grouping
from kvsort._keys.keys import Keys, as_real
from kvsort._keys.options import CACHED_CALLS, choice, flag, integer
from kvsort._ops.quantile.arguments import Request
from kvsort._ops.quantile.results import blending_for, question_for, reading_of
from kvsort._ops.rolling.blocks import MAX_BLOCK_LENGTH, quantile_statistic, rank_statistic, slide
from kvsort._ops.rolling.slides import RANK_METHODS, Decoding, Statistic
from kvsort._sort.layout import NO_POSITIONS, longest_segment

TOO_LONG = f"window must be under {MAX_BLOCK_LENGTH:,} on a series as long as this"
_FLOAT64 = np.dtype(np.float64)


def result_dtype(dtype: np.dtype) -> np.dtype:
    """Of a moving median or quantile."""
    return np.dtype(np.float32 if dtype == np.float32 else np.float64)


@functools.cache
def decoding_of(dtype: np.dtype) -> Decoding:
    if dtype.itemsize > 2:
        return Decoding(reading_of(dtype)[0], np.empty(0))
    every = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        return Decoding(
            0, (every != 0 if dtype.kind == "b" else every.view(dtype)).astype(np.float64)
        )


def _real_numbers(keys: Keys) -> Numbers:
    column = as_real(given := keys.columns[0])
    if not isinstance(column, Numbers) or column.meaning or column.values.dtype.kind in "mM":
        raise TypeError(f"a must be real numbers or bools, not {given.items(NO_POSITIONS).dtype}")
    return column


class Series:
    """The checked arguments that all the moving windows share."""

    def __init__(
        self,
        a: object,
        window: Any,
        axis: Any,
        min_count: Any,
        center: Any,
        by: object,
        threads: Any,
    ) -> None:
        if (window := integer(window, "window")) < 1:
            raise ValueError(f"window must be at least 1, not {window}")
        min_count = window if min_count is None else integer(min_count, "min_count")
        if not 1 <= min_count <= window:
            raise ValueError(f"min_count must be from 1 to window, {window}, not {min_count}")
        integer(axis, "axis")
        self._keys = keys = Keys(
            unnested(a, "a"), axis, False, "numpy", None, threads, name="a", compound=False
        )
        self.real = _real_numbers(keys)
        size = self.real.size
        self._groups = None if by is None else Grouping.of_keys(by, keys)
        self._rows = keys.layout.rows if self._groups is None else self._groups.rows(size)
        length = self._rows.length if self._groups is None else longest_segment(self._rows.offsets)
        # Cut to the longest series, a window of any size costs no more than that series.
        after = (window - 1) // 2 if flag(center, "center") else 0
        self._ends = min(window - 1 - after, length), min(after, length)
        self.most_keys, self.min_count = min(window, length), min(min_count, length + 1)
        if sum(self._ends) >= MAX_BLOCK_LENGTH:
            raise ValueError(TOO_LONG)

    def _arranged(self, flat: np.ndarray) -> np.ndarray:
        layout = self._keys.layout
        return (
            flat
            if self._groups is None
            else self._groups.gathered(layout.shaped(flat), layout.axis)
        )

    def in_order(self) -> tuple[Numbers, np.ndarray | None]:
        """Numbers that compare as the keys do and, unless they are the keys, where each first is.

        Decimals that differ can round to one float, and categories have an order of their own.
        """
        if isinstance(self._keys.columns[0], Numbers):
            return self.real, None
        labels, distinct = labelled(self._keys.encoded, self._keys.threads)
        return numbers(labels, mark_missing(self._keys.encoded)), distinct.firsts

    def slid(self, keys: Numbers, order: KeyOrder, statistic: Statistic, dtype: Any) -> np.ndarray:
        values, layout = keys.native(), self._keys.layout
        nulls = NO_NULLS if keys.nulls is None else self._arranged(keys.nulls)
        whole, out = Nullable(self._arranged(values), nulls, order), np.empty(values.size, dtype)
        decoding = decoding_of(values.dtype)
        slide(whole, self._rows, self._ends, statistic, decoding, out, self._keys.threads)
        if self._groups is None:
            return layout.shaped(out)
        return self._groups.restored(out, layout.shape, layout.axis)

    def like_given(self, results: np.ndarray) -> Any:
        return self._keys.floats(results)


def moving_quantiles(series: Series, request: Request) -> Any:
    if request.q.ndim:
        raise TypeError(f"q must be one number, not an array of shape {request.q.shape}")
    keys, firsts = series.in_order() if request.picks_a_key() else (series.real, None)
    native = keys.values.dtype.newbyteorder("=")
    blending = blending_for(result_dtype(native), request.method, None)[0]
    question = question_for(request, series.most_keys)
    statistic = quantile_statistic(question, blending, series.most_keys, series.min_count)
    results = series.slid(keys, quantile_order(native), statistic, result_dtype(native))
    if firsts is not None:
        real = series.real.native()
        values = np.append(real[firsts], np.nan).astype(result_dtype(real.dtype))
        results = values[np.nan_to_num(results, nan=-1).astype(np.intp)]
    return series.like_given(results)


@functools.lru_cache(CACHED_CALLS)
def _ranking(method: str, min_count: int) -> Statistic:
    return rank_statistic(RANK_METHODS.index(method), min_count)


def moving_ranks(series: Series, method: Any, descending: Any) -> Any:
    statistic = _ranking(choice(method, "method", RANK_METHODS), series.min_count)
    keys = series.in_order()[0]
    order = key_order(keys.values.dtype.newbyteorder("="), flag(descending, "descending"), "numpy")
    return series.like_given(series.slid(keys, order, statistic, _FLOAT64))
