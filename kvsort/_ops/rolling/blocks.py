"""Cutting series into blocks that overlap by a window, and sorting each block once."""

from typing import NamedTuple

import numpy as np

from kvsort._encoding.codes import are_nans, code_at, is_nan_at
from kvsort._encoding.nulls import Nullable, nullable_at
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.declare import driver, inline, kernel, unrolled
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.loads_and_stores import load
from kvsort._jit.dialect.moves import as_float, narrow_float_bits
from kvsort._jit.dialect.scalar import float_bits, least, most, quotient
from kvsort._jit.dialect.simd import LANES, lane_bits
from kvsort._jit.dialect.span import Span, Span64, allocate, as_items, bits_of, release, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import threads_for
from kvsort._ops.quantile.definition import Blending, Question, find_places
from kvsort._ops.quantile.precision import FLOAT64
from kvsort._ops.rolling.short import SHORT_RESULTS, Stretch, is_short, slide_short
from kvsort._ops.rolling.slides import (
    Block,
    Decoding,
    Statistic,
    Windows,
    scratch_words,
    slide_quantile,
    slide_rank,
    value_at,
    window_at,
)
from kvsort._sort.cached.output_range import output_range
from kvsort._sort.cached.parts import scratch_needed
from kvsort._sort.cached.rows import sort_row
from kvsort._sort.layout import Outputs, Rows, contiguous_row, rows_before

# A longer block sorts fewer keys twice, but thins the window's set, whose cursor then moves more.
WINDOWS_IN_BLOCK = 6
# By time, short windows and small groups share a block this long, to spread its fixed cost.
MIN_BLOCK_LENGTH = 256
# A hard limit: the sort in cache counts keys in 32 bits.
MAX_BLOCK_LENGTH = 2**31 - 64
assert MAX_BLOCK_LENGTH < 1 << 31
# A step costs about as much as sorting this many keys, which is what threads are counted by.
KEYS_PER_STEP = 2


class _Cutting(NamedTuple):
    step: int  # The results of a job. By count a job is one block, and by time it may be many.
    longest: int  # The most keys of a block, and the most results.


class _Work(NamedTuple):
    """Scratch for sorting a block."""

    copied: Span  # The keys that are present, if they cannot be sorted where they lie.
    in_order: Span
    origins: Span  # Where in the block each copied key is.
    positions: Span
    scratch: Span


@inline
def _has_missing(block: Nullable) -> bool:
    (keys, nulls, order), missing = block, 0
    for i in range(0, keys.size if order.nan_limit else 0, LANES):
        missing |= lane_bits(are_nans(load(keys, i), order))
    for i in range(0, nulls.size, LANES):
        missing |= lane_bits(load(nulls, i) != 0)
    return missing != 0


@inline
def _copy_present(
    whole: Nullable, first: int, stride: int, copied: Span, origins: Span, ranks: Span
) -> int:
    """Copy the keys that are not missing, and count them. Missing ones get the highest ranks."""
    (keys, nulls, order), count = whole, 0
    has_nan = order.nan_limit != 0  # All true bytes tie as NaNs do, but they are not missing.
    for i in range(ranks.size):
        at = first + i * stride
        copied[count], origins[count], ranks[i] = keys[at], i, ranks.size - 1 - (i - count)
        is_null = nulls[at] if is_present(nulls) else 0
        count += (is_null == 0) & (not (has_nan & is_nan_at(copied, count, order)))
    return count


@inline
def _rank_block(whole: Nullable, first: int, stride: int, work: _Work, ranks: Span) -> Span:
    """Write the rank of each key from `first` on. Returns those that are present, in order."""
    copied, in_order, origins, positions, scratch = work
    is_copied = stride > 1 or _has_missing(nullable_at(whole, first, ranks.size))
    if is_copied:
        keys = subspan(copied, 0, _copy_present(whole, first, stride, copied, origins, ranks))
    else:
        keys = subspan(whole.keys, first, ranks.size)
    outputs = Outputs(subspan(positions, 0, keys.size), subspan(in_order, 0, keys.size), 0)
    if keys.size:
        sort_row(keys, whole.order, output_range(outputs, 0), scratch)
    for rank in range(keys.size):  # The positions are a permutation, and so the ranks become one.
        ranks[origins[positions[rank]] if is_copied else positions[rank]] = rank
    return outputs.keys


@inline
def _mark_ties(in_order: Span, order: KeyOrder, ties: Span) -> None:
    first, previous = 0, code_at(in_order, 0, order)
    for rank in range(in_order.size):
        code = code_at(in_order, rank, order)
        first, previous = first if code == previous else rank, code
        ties[2 * rank], ties[2 * first + 1] = first, rank


@inline
def _slide_block(
    block: Block,
    in_order: Span,
    order: KeyOrder,
    statistic: Statistic,
    decoding: Decoding,
    scratch: Span64,
    results: Span64,
) -> None:
    if statistic.rank_method < 0:
        for rank in range(in_order.size):
            block.by_rank[rank] = float_bits(value_at(in_order, rank, decoding))
        size = quotient(results.size, statistic.lines)
        for line in range(statistic.lines):
            slide_quantile(block, statistic, line, scratch, subspan(results, line * size, size))
    else:
        if in_order.size:
            _mark_ties(in_order, order, as_items(block.by_rank, 32))
        slide_rank(block, statistic, scratch, results)


@inline
def _write_results(results: Span64, lines: int, first: int, stride: int, out: Span) -> None:
    size, gap = quotient(results.size, lines), quotient(out.size, lines)
    for line in range(lines):
        for j in range(size):
            bits = results[line * size + j]
            bits = bits if bits_of(out) == 64 else narrow_float_bits(as_float(bits))
            out[line * gap + first + j * stride] = bits


@inline
def _end_of_block(windows: Windows, first: int, stop: int, longest: int) -> int:
    """By time, a block's length follows that of its first window, which is what it sorts again."""
    (_, _, starts, ends), end = windows, first + 1
    if not is_present(starts):
        return stop
    limit = least(most(WINDOWS_IN_BLOCK * (ends[first] - starts[first]), MIN_BLOCK_LENGTH), longest)
    while end < least(stop, first + limit) and ends[end] - starts[first] <= limit:
        end += 1
    return end


@parallel
@unrolled
@kernel
def _slide_blocks(
    start: int,
    stop: int,
    whole: Nullable,
    rows: Rows,
    given: Windows,
    cutting: _Cutting,
    statistic: Statistic,
    decoding: Decoding,
    out: Span,
) -> None:
    """The range counts keys: job by job, and in each the side-by-side series in turn.

    A call takes the jobs whose first key is in its range.
    """
    (step, longest), stride, lines = cutting, rows.stride, statistic.lines
    own = allocate(2 * longest, whole.keys)
    indices = allocate(3 * longest + scratch_needed(longest), 32)
    words = allocate(longest + scratch_words(longest) + lines * longest, 64)
    work = _Work(
        subspan(own, 0, longest),
        subspan(own, longest, longest),
        subspan(indices, 0, longest),
        subspan(indices, longest, longest),
        subspan(indices, 3 * longest, scratch_needed(longest)),
    )
    by_rank, scratch = subspan(words, 0, longest), subspan(words, longest, scratch_words(longest))
    bundles = Rows(rows.length * stride, 1, rows.offsets)  # Each is `stride` series side by side.
    for bundle in range(most(rows_before(start + 1, bundles) - 1, 0), rows_before(stop, bundles)):
        origin, size = contiguous_row(bundle, bundles)
        length = quotient(size, stride)
        # In a short series, a long window costs no more than one that just covers it.
        before, after = least(given.before, length - 1), least(given.after, length - 1)
        windows = Windows(before, after, given.starts, given.ends)
        are_short = not is_present(given.starts) and is_short(statistic.rank_method, before + after)
        skipped = quotient(most(start - origin, 0), step * stride) * step
        for job in range(
            skipped, least(length, quotient(stop - origin + stride - 1, stride)), step
        ):
            count, counted = least(step, length - job), origin + job * stride
            first_series = quotient(most(start - counted, 0) + count - 1, count)
            end_series = least(quotient(stop - counted + count - 1, count), stride)
            for series in range(origin + first_series, origin + end_series):
                first = job
                while first < job + count:
                    end = _end_of_block(windows, first, job + count, longest)
                    low = window_at(windows, first, length)[0]
                    held = window_at(windows, end - 1, length)[1] - low
                    results = subspan(words, longest + scratch.size, lines * (end - first))
                    at, ranks = series + low * stride, subspan(indices, 2 * longest, held)
                    if are_short:
                        stretch = Stretch(whole, at, stride, held, before - (first - low))
                        slide_short(stretch, before + after, statistic, decoding, results)
                    else:
                        in_order = _rank_block(whole, at, stride, work, ranks)
                        block = Block(ranks, in_order.size, by_rank, windows, low, first)
                        _slide_block(
                            block, in_order, whole.order, statistic, decoding, scratch, results
                        )
                    _write_results(results, lines, series + first * stride, stride, out)
                    first = end
    release(words)
    release(indices)
    release(own)


@driver
def quantile_statistic(
    question: Question, blending: Blending, most_keys: int, min_count: int
) -> Statistic:
    counts, lines = np.arange(most_keys + 1), question.q.size
    places, shares = (
        empty(2 * lines * counts.size, np.int64),
        empty(lines * counts.size, np.float64),
    )
    find_places(counts, question, places, shares)
    return Statistic(min_count, -1, False, lines, places, shares, blending)


@driver
def rank_statistic(method: int, pct: bool, min_count: int) -> Statistic:
    unused = Blending(0, FLOAT64, FLOAT64)
    return Statistic(min_count, method, pct, 1, absent(np.int64), absent(np.float64), unused)


@driver
def slide(
    whole: Nullable,
    rows: Rows,
    windows: Windows,
    widest: int,
    statistic: Statistic,
    decoding: Decoding,
    out: np.ndarray,
    threads: int,
) -> None:
    """Fill each line of `out`, laid out as the keys are. No window has over `widest` places.

    That is at most `MAX_BLOCK_LENGTH`, and so are those of a window by count that is not cut off.
    """
    if not out.size:
        return
    size, overlap = whole.keys.size, windows.before + windows.after
    threads = threads_for(out.size * KEYS_PER_STEP, threads)
    step = -(-size // threads)
    if is_present(windows.starts):
        longest = min(max(WINDOWS_IN_BLOCK * widest, MIN_BLOCK_LENGTH), MAX_BLOCK_LENGTH)
    else:
        longest = min((WINDOWS_IN_BLOCK * overlap + 63) // 64 * 64, MAX_BLOCK_LENGTH)
        if is_short(statistic.rank_method, overlap):
            longest = SHORT_RESULTS + overlap
        step = min(step, longest - overlap)
    cutting = _Cutting(step, min(longest, rows.length))
    _slide_blocks.in_parallel(
        threads, size, whole, rows, windows, cutting, statistic, decoding, out
    )
