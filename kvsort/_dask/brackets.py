"""What workers run to find the keys at some places of a row that lies in many chunks.

The codes are cut into *ranges*. A round counts the keys in each range, and draws a sample from the
ranges that are still wanted. The counts say which range holds each place, and the sample brackets
the place within that range, which gives the next round's ranges. A bracket's two ends get ranges of
one code, which are counted but never kept, so ties cannot make a round large. The last round keeps
every key that is left.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from kvsort._columns.column import numbers
from kvsort._encoding.codes import decode
from kvsort._encoding.nulls import without_nulls
from kvsort._encoding.packing import codes_of
from kvsort._encoding.rules import UNSIGNED, KeyOrder, quantile_order
from kvsort._ops.quantile.arguments import Request
from kvsort._ops.quantile.results import question_for, results_of, warn_of_nan_rows
from kvsort._ops.quantile.rows import Around, count_present, mark_missing_rows, places_for
from kvsort._ops.selection.brackets import MAX_BOUNDS, Brackets
from kvsort._ops.selection.sliver import Targets, keep_sliver
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import NO_POSITIONS, Outputs, rows_of_length
from kvsort._sort.sampling import margin_for

# A bracket reaches this many standard deviations each way, and so misses less than once in 10**16
# times. A miss would raise an error, and never give a wrong result.
DEVIATIONS = 8.8


class Ranges(NamedTuple):
    """Of one row. Range `i` has the codes above `bounds[i - 1]`, up to `bounds[i]`."""

    bounds: np.ndarray
    is_kept: np.ndarray
    present: int  # The row's keys that take part, or 0 if its result is missing.
    checksum: int  # Of the keys that the first round read.


class Tally(NamedTuple):
    """Of one row in one chunk."""

    counts: np.ndarray  # For each range. In the first round, the keys that are not NaN.
    sample: np.ndarray  # Codes, in any order.
    checksum: int


def _sorted(codes: np.ndarray) -> np.ndarray:
    in_order = np.empty_like(codes)
    sort_rows(codes, UNSIGNED, rows_of_length(codes.size), Outputs(NO_POSITIONS, in_order, 0), 1)
    return in_order


def _count_and_keep(
    keys: np.ndarray, order: KeyOrder, ranges: Ranges
) -> tuple[np.ndarray, np.ndarray]:
    """The count of keys in each range, and the codes of those in the kept ones."""
    bounds, is_kept, _, _ = ranges
    if bounds.size > MAX_BOUNDS:
        codes = _sorted(codes_of(keys, order))
        counts = np.diff(np.searchsorted(codes, bounds, "right"), prepend=0)
        return counts, codes[np.repeat(is_kept, counts)]
    kept = sum(1 << number for number in np.flatnonzero(is_kept).tolist())
    brackets, sliver = Brackets(bounds, kept, np.zeros(bounds.size, np.int64)), np.empty_like(keys)
    keep_sliver(
        0, keys.size, without_nulls(keys, order), brackets, Targets(sliver, sliver[:0], 0, False)
    )
    counts = -np.diff(brackets.above[:-1], prepend=keys.size, append=0)
    return counts, codes_of(sliver[: brackets.above[-1]], order)


def tally_block(
    length: int,
    rate: float,
    seed: tuple[int, ...],
    block: np.ndarray,
    each: list[Ranges] | None = None,
) -> list[Tally]:
    """For each of a block's rows, of that length. A kept key is drawn `rate` times on average."""
    keys = numbers(np.asarray(block).reshape(-1)).native()
    # Seeded, so that a task that runs again draws the same. With Poisson counts, the chunks' draws
    # together are independent ones from the whole row, whatever the chunks' lengths.
    order, random, tallies = quantile_order(keys.dtype), np.random.default_rng(seed), []

    def drawn(items: np.ndarray) -> np.ndarray:
        count = random.poisson(rate * items.size)
        return items if rate >= 1 else items[random.integers(0, max(items.size, 1), count)]

    for number, row in enumerate(keys.reshape(-1, length)):
        if each is None:
            counts = count_present(without_nulls(row, order), rows_of_length(length), 1, 1)
            sample = codes_of(drawn(row), order)
        else:
            counts, kept = _count_and_keep(row, order, each[number])
            sample = drawn(kept)
        tallies.append(Tally(counts, sample, xxhash.xxh3_64_intdigest(row.view(np.uint8).data)))
    return tallies


class _Located(NamedTuple):
    """What a round has found of a row. Each array has an item for each wanted place."""

    ranges: Ranges
    sample: np.ndarray  # Sorted.
    lows: np.ndarray  # The lowest and highest code of the place's range.
    highs: np.ndarray
    ranks: np.ndarray  # The place within that range, and the range's count.
    counts: np.ndarray
    starts: np.ndarray  # Where the range starts and ends in the sample.
    ends: np.ndarray


def _locate(
    request: Request,
    length: int,
    dtype: np.dtype,
    tallies: tuple[Tally, ...],
    ranges: Ranges | None,
) -> _Located:
    counts, checksum = (
        np.sum([each.counts for each in tallies], 0),
        sum(t.checksum for t in tallies),
    )
    if ranges is None:
        present, top = int(counts[0]), 256**dtype.itemsize - 1
        # NaNs have the highest code, and are left out of the one range that there is so far.
        bounds = np.array([top - (quantile_order(dtype).nan_limit != 0)], np.uint64)
        present = present if request.skips_nan or present == length else 0
        ranges = Ranges(bounds, np.ones(1, np.bool_), present, checksum)
    elif checksum != ranges.checksum:
        raise ValueError("a gave other values when it was computed again: .persist() it first")
    count = np.array([ranges.present])
    places = places_for(count, question_for(request, length), 0)[0].view(np.int64)[
        0, : None if count else 0
    ]
    totals, sample = counts.cumsum(), _sorted(np.concatenate([each.sample for each in tallies]))
    numbers = np.searchsorted(totals, places, "right")
    lows, highs = (
        np.append(np.uint64(0), ranges.bounds[:-1] + np.uint64(1))[numbers],
        ranges.bounds[numbers],
    )
    if not (ranges.is_kept[numbers] | (lows == highs)).all():
        raise RuntimeError(
            "a sample of a was too unusual to bracket its quantiles: rechunk it and try again"
        )
    ends = np.searchsorted(sample, lows), np.searchsorted(sample, highs, "right")
    return _Located(
        ranges, sample, lows, highs, places - (totals - counts)[numbers], counts[numbers], *ends
    )


def _narrowed(found: _Located, top: int) -> Ranges:
    """As `choose_brackets`, but each within its own range, and for any number of places."""
    brackets: list[list[int]] = []
    for low, high, rank, count, start, end in sorted(
        zip(*(each.tolist() for each in found[2:]), strict=True)
    ):
        share, size = (rank + 0.5) / count, end - start
        middle, margin = start + share * size, margin_for(share, size, DEVIATIONS) + 1
        first, last = math.floor(middle - margin), math.floor(middle + margin)
        low = int(found.sample[first]) if first >= start else low
        high = int(found.sample[last]) if last < end else high
        if brackets and low < brackets[-1][1]:
            brackets[-1] = [min(low, brackets[-1][0]), max(high, brackets[-1][1])]
        else:
            brackets.append([low, high])
    edges = {top} | {edge - step for bracket in brackets for edge in bracket for step in (0, 1)}
    bounds = np.array(sorted(edges - {-1}), np.uint64)
    insides = {high - 1 for low, high in brackets if high - low > 1}
    return found.ranges._replace(
        bounds=bounds, is_kept=np.array([b in insides for b in bounds.tolist()])
    )


def _each_row(
    request: Request,
    length: int,
    dtype: np.dtype,
    tallies: list[list[Tally]],
    each: list[Ranges] | None,
) -> Iterator[_Located]:
    for number, own in enumerate(zip(*tallies, strict=True)):
        yield _locate(request, length, dtype, own, each[number] if each else None)


def next_ranges(
    request: Request,
    length: int,
    dtype: np.dtype,
    tallies: list[list[Tally]],
    each: list[Ranges] | None = None,
) -> list[Ranges]:
    """From the tallies of all the blocks along the rows."""
    top = 256**dtype.itemsize - 1
    return [_narrowed(found, top) for found in _each_row(request, length, dtype, tallies, each)]


def finish(
    request: Request,
    length: int,
    dtype: np.dtype,
    tallies: list[list[Tally]],
    each: list[Ranges] | None = None,
) -> list[np.ndarray]:
    """From a round that kept every key to the results, with a line for each `q`."""
    rows, order = list(_each_row(request, length, dtype, tallies, each)), quantile_order(dtype)
    counts = np.array([found.ranges.present for found in rows])
    codes, shares = places_for(counts, question_for(request, length), 0)
    for line, found in zip(codes, rows, strict=True):
        if found.ranges.present:
            is_open = found.lows < found.highs
            line[:] = found.lows
            line[is_open] = found.sample[(found.starts + found.ranks)[is_open]]
    keys = np.empty(codes.size, dtype)
    decode(codes, order, keys)
    mark_missing_rows(order, False, counts, keys)
    warn_of_nan_rows(counts.tolist().count(0) if request.skips_nan else 0, 1)
    return [results_of(Around(keys, shares, counts), request, 1)]
