"""Weighted quantiles: the first key at which the running share of the weights reaches `q`.

The share is summed in sorted order, which fixes how it rounds. Selection sums in another order, so
its answer is used only where no rounding could change it.
"""

import math

import numpy as np

from kvsort._encoding.codes import code_at, code_of
from kvsort._encoding.nulls import without_nulls
from kvsort._encoding.rules import KeyOrder, key_order
from kvsort._jit.declare import inline, kernel
from kvsort._jit.dialect.absence import absent
from kvsort._jit.dialect.loads_and_stores import load_whole
from kvsort._jit.dialect.moves import as_float
from kvsort._jit.dialect.scalar import below, chunk_range, float_bits
from kvsort._jit.dialect.simd import LANES, Vector, lane, select
from kvsort._jit.dialect.span import Span, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._ops.selection.brackets import Brackets, bracket_between
from kvsort._ops.selection.places import DEVIATIONS, sample_stretch
from kvsort._ops.selection.sliver import Targets, keep_sliver
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import (
    NO_POSITIONS,
    Outputs,
    Rows,
    contiguous_row,
    rows_before,
    rows_of_length,
)
from kvsort._sort.pairs import sort_pairs
from kvsort._sort.sampling import margin_for, sample_positions
from kvsort._sort.strategies import MAX_QUICKSELECT_LENGTH, MAX_WEIGHTED_SELECTED


class WeightlessRow(Exception):
    """The number of a row whose weights have no positive, finite sum."""


@parallel
@kernel
def _weigh(
    start: int, stop: int, weights: Span, rows: Rows, counts: Span, q: Span, places: Span
) -> None:
    """Where the running share of each row's first `counts` weights reaches each `q`.

    The weights, float64 in their keys' sorted order, are overwritten. A row whose total is not
    positive and finite gets -1.
    """
    for row in range(rows_before(start, rows), rows_before(stop, rows)):
        line, total = subspan(weights, contiguous_row(row, rows)[0], counts[row]), 0.0
        for i in range(line.size):
            total += as_float(line[i])
            line[i] = float_bits(total)
        for number in range(q.size if line.size else 0):
            low, high = 0, line.size - 1
            while low < high:
                middle = (low + high) >> 1
                reached = as_float(line[middle])
                if reached > 0 and reached / total >= as_float(q[number]):
                    high = middle
                else:
                    low = middle + 1
            places[row * q.size + number] = low if 0 < total < np.inf else -1


@inline
def _sum_of(floats: Vector) -> float:
    total = 0.0
    for i in range(LANES >> 1):
        total += as_float(lane(floats, i)) + as_float(lane(floats, i + (LANES >> 1)))
    return total


@parallel
@kernel
def _weigh_below(
    first: int, end: int, keys: Span, order: KeyOrder, weights: Span, code: int, sums: Span
) -> None:
    """Each chunk sums all its weights, and those of its keys below the code, side by side."""
    for chunk in range(first, end):
        start, stop = chunk_range(chunk, sums.size >> 1, keys.size)
        whole, lower, tail = 0.0, 0.0, stop - ((stop - start) & (LANES - 1))
        for i in range(start, tail, LANES):
            some = load_whole(weights, i)
            whole += _sum_of(some)
            lower += _sum_of(select(code_of(load_whole(keys, i), order) < code, some, 0))
        for i in range(tail, stop):
            whole += as_float(weights[i])
            lower += as_float(weights[i]) if below(code_at(keys, i, order), code) else 0.0
        sums[2 * chunk], sums[2 * chunk + 1] = float_bits(whole), float_bits(lower)


def _in_order(
    keys: np.ndarray, order: KeyOrder, weights: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    done = Outputs(np.empty(keys.size, np.int64), np.empty_like(keys), 0)
    sort_rows(keys, order, rows_of_length(keys.size), done, threads)
    return done.keys, weights[done.positions]


def _select_weighted(
    keys: np.ndarray, order: KeyOrder, weights: np.ndarray, q: np.ndarray, threads: int
) -> np.ndarray | None:
    """For one long row with no NaN. None if a bracket misses, or rounding could decide."""
    size, threads = keys.size // sample_stretch(keys.size, 4), threads_for(keys.size, threads)
    at = sample_positions(keys.size, size)
    sample, shares = _in_order(keys[at], order, weights[at], 1)
    if not 0 < shares.sum() < math.inf:
        return None
    shares /= shares.sum()
    # Uneven weights make the sample worth fewer keys. The heavy ones may lie anywhere, so each
    # bracket has the widest margin, which is the median's.
    worth, running = 1 / (shares * shares).sum(), shares.cumsum()
    reach, bounds = margin_for(0.5, worth, DEVIATIONS) / worth, np.empty(3, np.uint64)
    found, sums, doubt = np.empty(q.size, keys.dtype), np.empty(2 * threads), keys.size * 2.0**-51
    for number, share in enumerate(q.tolist()):
        first, last = (int((running < each).sum()) for each in (share - reach, share + reach))
        count, kept = bracket_between(sample, order, first - 1, last, bounds)
        brackets = Brackets(bounds[:count], kept, np.zeros(count, np.uint64))
        at = np.empty(2 * (last - first + 2) * (keys.size // size), np.int64)
        targets = Targets(at, absent(at), 0, True)
        keep_sliver.in_parallel(threads, keys.size, without_nulls(keys, order), brackets, targets)
        if not 0 < brackets.above[-1] <= at.size:
            return None
        lowest = 0 if kept & 1 else (bounds[:1] + 1).view(np.int64).item()
        _weigh_below.in_parallel(threads, threads, keys, order, weights, lowest, sums)
        at = at[: brackets.above[-1]]
        inside, own = _in_order(keys[at], order, weights[at], threads)
        reached = np.append(sums[1::2].sum(), own).cumsum() / sums[::2].sum()
        before, after = (reached < share - doubt).sum(), (reached <= share + doubt).sum()
        if not 0 < before <= after <= inside.size:
            return None
        # Keys that tie are in no particular order here, so which of the zeros it is stays unknown.
        doubtful = inside[before - 1 : after]
        tied = inside[inside == doubtful[0]].view(f"u{keys.itemsize}")
        if (doubtful != doubtful[0]).any() or (tied != tied[0]).any():
            return None
        found[number] = inside[after - 1]
    return found


def weighted_keys(
    keys: np.ndarray,
    rows: Rows,
    weights: np.ndarray,
    counts: np.ndarray,
    q: np.ndarray,
    threads: int,
) -> np.ndarray:
    """A line for each contiguous row: the keys at which its running weight reaches each `q`.

    Only the first `counts` keys of a row's sort take part. With none, the row's line means nothing.
    """
    order, reached = key_order(keys.dtype, False, "numpy"), q.astype(np.float64)
    if q.dtype.kind == "f" and q.itemsize < 8:  # A share that rounds to `q` has reached it.
        reached = (reached + np.nextafter(q, q.dtype.type(0))) / 2
    if (
        counts.size == 1
        and counts[0] == keys.size > MAX_QUICKSELECT_LENGTH
        and q.size <= MAX_WEIGHTED_SELECTED
    ):
        with np.errstate(all="ignore"):
            found = _select_weighted(keys, order, weights, reached, threads)
        if found is not None:
            return found[None]
    in_order, moved = np.empty_like(keys), np.empty_like(weights)
    sort_pairs(
        ((keys, order),), rows, Outputs(NO_POSITIONS, in_order, 0), [(weights, moved)], threads
    )
    places, useful = np.zeros((counts.size, q.size), np.int64), threads_for(keys.size, threads)
    _weigh.in_parallel(useful, keys.size, moved, rows, counts, reached, places)
    if (places < 0).any():
        raise WeightlessRow(int(np.argmax((places < 0).any(1))))
    has_offsets = rows.offsets.size
    starts = (
        rows.offsets[:-1].view(np.int64) if has_offsets else np.arange(counts.size) * rows.length
    )
    return in_order.take(starts[:, None] + places, mode="clip")
