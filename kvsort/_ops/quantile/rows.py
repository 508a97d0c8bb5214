"""Finding the keys around the quantiles of each row: the one driver for Python and `@njit`."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import are_nans, is_nan_at
from kvsort._encoding.nulls import Nullable, nullable_at
from kvsort._encoding.rules import UNSIGNED, KeyOrder
from kvsort._jit.declare import driver, inline, kernel
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import load
from kvsort._jit.dialect.moves import as_float
from kvsort._jit.dialect.scalar import bit_count, least, most, quotient
from kvsort._jit.dialect.simd import LANES, lane_bits
from kvsort._jit.dialect.span import Span, Span64, as_items, on_stack, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._keys.rounding import widen
from kvsort._ops.quantile.definition import (
    INVERTED,
    NAN,
    NEAREST,
    Blending,
    Question,
    blend_bits,
    find_places,
    neighbours,
)
from kvsort._ops.selection.places import Wanted, select_places
from kvsort._sort.cached.network import MAX_NETWORK_LENGTH
from kvsort._sort.cached.sheets import sort_sheets
from kvsort._sort.layout import Outputs, Rows, contiguous_row, rows_before
from kvsort._sort.strategies import MAX_QUICKSELECT_LENGTH
from kvsort._sort.take import READ_AHEAD_KEYS


class Around(NamedTuple):
    found: Span  # A line for each row: the keys at the places of `find_places`.
    shares: Span64  # A line for each row, or one for all.
    counts: Span64  # The keys of each row that take part, or 0 if its result is missing.


@inline
def count_missing(row: Nullable) -> int:
    (keys, nulls, order), count = row, 0
    if order.nan_limit:
        for i in range(0, keys.size, LANES):
            prefetch(keys, i + READ_AHEAD_KEYS)
            marks = lane_bits(are_nans(load(keys, i), order))
            marks |= lane_bits(load(nulls, i) != 0) if is_present(nulls) else 0
            count += bit_count(marks & ((1 << least(keys.size - i, LANES)) - 1))
        return count
    words = as_items(nulls, 64)  # The keys need not be read, and each null sets one bit.
    for i in range(words.size):
        count += bit_count(words[i])
    for i in range(8 * words.size, nulls.size):
        count += nulls[i]
    return count


@parallel
@kernel
def _count_in_rows(start: int, stop: int, whole: Nullable, rows: Rows, counts: Span64) -> None:
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        first, size = contiguous_row(row, rows)
        size = least(size, whole.keys.size - first)
        counts[row] = most(size - count_missing(nullable_at(whole, first, size)), 0)


@driver
def count_present(whole: Nullable, rows: Rows, row_count: int, threads: int) -> np.ndarray:
    """How many keys of each contiguous row are neither NaN nor null."""
    size, threads = whole.keys.size, threads_for(whole.keys.size, threads)
    if row_count == 1 and threads > 1:
        pieces, counts = (
            Rows(-(-size // threads), 1, absent(rows.offsets)),
            np.zeros(threads, np.int64),
        )
        _count_in_rows.in_parallel(threads, size, whole, pieces, counts)
        counts[0] = counts.sum()
        return counts[:1]
    counts = np.zeros(row_count, np.int64)
    if size:
        _count_in_rows.in_parallel(threads, size, whole, rows, counts)
    return counts


@kernel
def _settle_counts(rows: Rows, skips_nan: bool, not_null: Span64, counts: Span64) -> int:
    usual, are_alike = 0, not is_present(rows.offsets)
    for row in range(counts.size):
        size = not_null[row] if is_present(not_null) else contiguous_row(row, rows)[1]
        if not skips_nan and counts[row] < size:
            counts[row] = 0
        usual = usual if counts[usual] else row
        are_alike &= (counts[row] == 0) | (counts[row] == counts[usual])
    return usual if are_alike else -1


@driver
def count_taking_part(
    whole: Nullable, rows: Rows, row_count: int, skips_nan: bool, threads: int
) -> tuple[np.ndarray, int]:
    """Nulls are skipped. Unless NaNs are too, a row with one counts none.

    Also returns a row whose count can stand for all, or -1 if rows need places of their own.
    """
    counts, not_null = count_present(whole, rows, row_count, threads), absent(np.int64)
    skips_nan = skips_nan or whole.order.nan_limit == 0
    if is_present(whole.nulls) and not skips_nan:
        only_nulls = Nullable(whole.keys, whole.nulls, UNSIGNED)
        not_null = count_present(only_nulls, rows, row_count, threads)
    return counts, _settle_counts(rows, skips_nan, not_null, counts)


@kernel
def mark_missing_rows(order: KeyOrder, has_last: bool, counts: Span64, found: Span) -> None:
    """Put NaN in the lines of rows that count no keys. A line may end with its row's last key."""
    each = quotient(found.size, counts.size)
    for row in range(counts.size):
        if has_last and is_nan_at(found, (row + 1) * each - 1, order):
            counts[row] = 0
        for i in range(0 if counts[row] else each):
            found[row * each + i] = order.usual_nan


@driver
def places_for(counts: np.ndarray, question: Question, extra: int) -> tuple[np.ndarray, np.ndarray]:
    """The places and the shares of `find_places`, with `extra` room in each line of places."""
    size = question.q.size
    each = size * (1 if INVERTED <= question.method <= NEAREST else 2) + extra
    places, shares = empty((counts.size, each), np.uint64), empty(counts.size * size, np.float64)
    if counts.size:
        find_places(counts, question, places, shares)
    return places, shares


@kernel
def of_short_row(
    keys: Span, order: KeyOrder, question: Question, reading: int, how: Blending, skips_nan: bool
) -> float:
    """The first quantile of 1 to `MAX_NETWORK_LENGTH` keys, or NaN. It allocates nothing."""
    size, no_bytes = keys.size, absent(as_items(keys, 8))
    count = size - count_missing(Nullable(keys, no_bytes, order))
    if count < (1 if skips_nan else size):
        return NAN
    room, wide = on_stack(MAX_NETWORK_LENGTH, keys), on_stack(2, 64)
    outputs = Outputs(absent(wide), subspan(room, 0, size), 0)
    sort_sheets(0, size, keys, order, size, outputs, no_bytes, no_bytes)
    near, far, share = neighbours(count, as_float(question.q[0]), how.method, question.precision)
    room[0], room[1] = room[near], room[far]
    widen(as_items(subspan(room, 0, 2), 8), reading, wide)
    return blend_bits(wide[0], wide[1], share, reading, how)


@driver
def keys_around(
    whole: Nullable, rows: Rows, row_count: int, question: Question, skips_nan: bool, threads: int
) -> Around:
    """For contiguous rows in `quantile_order`, of which there is at least one."""
    keys, nulls, order = whole
    # A long row's last key comes with the others, in less time than a count of its NaNs takes.
    is_long = rows.length > MAX_QUICKSELECT_LENGTH and not is_present(rows.offsets)
    has_last = is_long and order.nan_limit != 0 and not skips_nan and not is_present(nulls)
    counted = Nullable(keys, nulls, UNSIGNED if has_last else order)
    counts, usual = count_taking_part(counted, rows, row_count, skips_nan, threads)
    places, shares = places_for(
        counts if usual < 0 else counts[usual : usual + 1], question, int(has_last)
    )
    if has_last:
        places[:, -1] = rows.length - 1
    found = empty(row_count * places.shape[1], keys.dtype)
    select_places(whole, rows, Wanted(places.ravel(), found, places.shape[1]), threads)
    mark_missing_rows(order, has_last, counts, found)
    return Around(found, shares, counts)
