"""The first `k` keys of columns. A long one of text, or with nulls, is never encoded whole."""

import math

import numpy as np
from numpy import empty, int64

from kvsort._columns.column import Column, Numbers
from kvsort._columns.encode import Direction, encode
from kvsort._columns.text import Text
from kvsort._encoding.nulls import Nullable
from kvsort._encoding.rules import KeyArrays, key_order
from kvsort._jit.dialect.absence import absent
from kvsort._jit.thread_counts import threads_for
from kvsort._keys.keys import Keys
from kvsort._ops.top_k.rows import select_by_threshold, select_rows
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import Outputs, Rows, rows_of_length
from kvsort._sort.sampling import margin_for
from kvsort._sort.strategies import suits_threshold
from kvsort._text.comparing import compare_with

# With fewer strings for each one wanted, a threshold leaves most of them to be sorted anyway.
MIN_STRINGS_PER_WANTED = 3
MIN_STRINGS_FOR_THRESHOLD = 1 << 12
# A threshold lies this many standard deviations beyond the `k`-th string's place in a sample. A few
# calls in a thousand then find too few strings before it, and sort them all.
DEVIATIONS = 3.0
# The sample is this many roots of the length. For a small `k`, about as many strings then pass the
# threshold, which makes the two sorts cheapest together.
ROOTS_SAMPLED = 2
_INT64 = np.dtype(int64)


def select_encoded(arrays: KeyArrays, rows: Rows, k: int, dtype: np.dtype, threads: int) -> Outputs:
    """The keys among the outputs mean something only if there is one array."""
    bits, order = arrays[0]
    size = bits.size // (rows.length or 1) * k
    outputs = Outputs(empty(size, dtype), empty(size, bits.dtype), 0)
    if len(arrays) == 1:
        select_rows(bits, order, rows, k, outputs, threads)
    elif size:
        ranking = empty(bits.size, dtype)
        sort_columns(arrays, rows, Outputs(ranking, absent(bits), 0), threads)
        outputs.positions[:] = ranking.reshape(-1, rows.length, rows.stride)[:, :k].ravel()
    return outputs


def _first_of_column(column: Column, k: int, direction: Direction, threads: int) -> np.ndarray:
    rows = rows_of_length(column.size)
    return select_encoded(encode(column, direction, threads), rows, k, _INT64, threads).positions


def _first_strings(text: Text, k: int, direction: Direction, threads: int) -> np.ndarray | None:
    """Only the strings that are no worse than one from a sample are sorted, if there are `k`."""
    sample, share = text.sample(ROOTS_SAMPLED * math.isqrt(text.size)), k / text.size
    last = int(share * sample.size + margin_for(share, sample.size, DEVIATIONS))
    kth = _first_of_column(sample, min(last + 1, sample.size), direction, 1)[-1:]
    if sample.nulls is not None and sample.nulls[kth[0]]:
        return None
    signs, useful = empty(text.size, np.int8), threads_for(text.size, threads)
    compare_with.in_parallel(useful, text.size, text.strings, sample.extents(kth), text.unit, signs)
    text.check()
    better = 1 if direction.descending else -1
    if text.nulls is not None:
        np.putmask(signs, text.nulls, -better)
    candidates = np.flatnonzero(signs == better)
    if candidates.size < k:  # The earliest ties follow all of those.
        candidates = np.append(candidates, np.flatnonzero(signs == 0)[:k])
    if candidates.size < k:
        return None
    return candidates[_first_of_column(text.take(candidates), k, direction, threads)]


def _first_present(
    column: Numbers, k: int, direction: Direction, threads: int
) -> np.ndarray | None:
    assert column.nulls is not None
    keys, rows = column.native(), rows_of_length(column.size)
    outputs = Outputs(empty(k, int64), empty(k, keys.dtype), 0)
    whole = Nullable(keys, column.nulls, key_order(keys.dtype, *direction[:2]))
    select_by_threshold(whole, rows, k, outputs, threads_for(keys.size, threads))
    # A null was taken for the last key that there can be, and may have won a tie with a real one.
    return None if column.nulls[outputs.positions].any() else outputs.positions


def without_encoding(keys: Keys, k: int) -> np.ndarray | None:
    """The first `k` positions, if the keys are one row whose nulls, if any, come last."""
    column, direction, length = keys.columns[0], keys.directions[0], keys.layout.rows.length
    nulls_are_first = column.nulls is not None and direction[:2] == (True, "total")
    if len(keys.directions) > 1 or column.size != length or nulls_are_first or not k:
        return None
    fewest_strings = max(k * MIN_STRINGS_PER_WANTED, MIN_STRINGS_FOR_THRESHOLD)
    if isinstance(column, Text) and length >= fewest_strings:
        return _first_strings(column, k, direction, keys.threads)
    if isinstance(column, Numbers) and column.nulls is not None and suits_threshold(length, k):
        return _first_present(column, k, direction, keys.threads)
    return None
