"""The distinct keys: where each first occurs, how often, and which of them each key is.

Keys of a small range are tallied. Other keys with many repeats are labelled with numbers, which
are then tallied, and so are several arrays whose ranges multiply to little. The rest are sorted.
"""

import numpy as np

from kvsort._encoding.packing import code_range, pack_columns
from kvsort._encoding.rules import UNSIGNED, KeyArrays, KeyOrder
from kvsort._grouping.hashing import renumber
from kvsort._grouping.runs import (
    describe_runs,
    first_of_runs,
    lengths_of_runs,
    mark_runs,
    sorted_runs,
)
from kvsort._grouping.scatter import positions_by_label
from kvsort._grouping.tally import Distinct, suits_tally, tally
from kvsort._jit.declare import driver
from kvsort._jit.dialect.absence import absent, is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.thread_counts import threads_for
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import Outputs, rows_of_length
from kvsort._sort.long.dispatch import repeated_keys
from kvsort._sort.long.repeats import count_repeats

# If the first few keys are too far apart for a tally, the range of all is not worth a pass.
_FEW = 256
# A shorter row is simply sorted.
MIN_LENGTH_TO_TALLY = 1 << 11


@driver
def _no_answer(keys: np.ndarray) -> Distinct:
    """A compiled driver has one type of result, so it gives up by returning no counts."""
    return Distinct(empty(0, keys.dtype), absent(np.int64), absent(np.int64))


@driver
def _by_sorting(
    keys: np.ndarray, order: KeyOrder, wants_counts: bool, inverse: np.ndarray, threads: int
) -> Distinct:
    done = Outputs(empty(keys.size, np.uint64), empty(keys.size, keys.dtype), 0)
    sort_rows(keys, order, rows_of_length(keys.size), done, threads)
    marks = mark_runs(((done.keys, order),), threads)
    return describe_runs(done, marks, wants_counts, inverse, threads)


@driver
def _front_of(items: np.ndarray, count: int) -> np.ndarray:
    """A view would keep all the memory, so it is copied unless it has most of that."""
    return items[:count] if 4 * count > 3 * items.size else items[:count].copy()


@driver
def _without_positions(
    keys: np.ndarray, order: KeyOrder, wants_counts: bool, threads: int
) -> Distinct:
    """Keys alone are quicker to count and to sort than to number. There is at least one."""
    counted = count_repeats(keys, order, False, threads)
    if is_present(counted.rest):
        distinct, starts = repeated_keys(counted, order, threads)
        lengths_of_runs(starts)
        return Distinct(distinct.copy(), absent(np.int64), starts[:-1].copy())
    found = _by_tally(keys, order, absent(np.uint64), threads)
    if found.counts.size:
        return found
    in_order, starts = empty(keys.size, keys.dtype), empty((keys.size + 1) * wants_counts, np.int64)
    sort_rows(
        keys, order, rows_of_length(keys.size), Outputs(absent(np.uint64), in_order, 0), threads
    )
    count = first_of_runs(in_order, order, starts)
    lengths_of_runs(starts[: count + 1])
    return Distinct(_front_of(in_order, count), absent(np.int64), _front_of(starts, count))


@driver
def _by_labels(keys: np.ndarray, order: KeyOrder, inverse: np.ndarray, threads: int) -> Distinct:
    rest, _, used, numbers = count_repeats(keys, order, True, threads)
    if not is_present(rest):
        return _no_answer(keys)
    lookup = empty(rest.size, np.uint32)
    _by_sorting(rest, order, False, lookup, threads)
    renumber.in_parallel(used.size, used.size, numbers, used, lookup, numbers)
    found = tally(numbers, UNSIGNED, 0, code_range(lookup, UNSIGNED, 1)[1], inverse, threads)
    return Distinct(keys[found.firsts], found.firsts, found.counts)


@driver
def _by_tally(keys: np.ndarray, order: KeyOrder, inverse: np.ndarray, threads: int) -> Distinct:
    if keys.size >= MIN_LENGTH_TO_TALLY and suits_tally(
        keys.size, code_range(keys[:_FEW], order, 1)[1]
    ):
        low, bits = code_range(keys, order, threads_for(keys.size, threads))
        if suits_tally(keys.size, bits):
            return tally(keys, order, low, bits, inverse, threads)
    return _no_answer(keys)


@driver
def _without_sorting(
    keys: np.ndarray, order: KeyOrder, inverse: np.ndarray, threads: int
) -> Distinct:
    found = _by_tally(keys, order, inverse, threads)
    return found if found.counts.size else _by_labels(keys, order, inverse, threads)


@driver
def distinct_keys(
    keys: np.ndarray, order: KeyOrder, wanted: tuple[bool, bool], inverse: np.ndarray, threads: int
) -> Distinct:
    """`wanted` asks for the firsts and the counts. It fills `inverse`, if that is present.

    Of keys that tie, the first stands for all.
    """
    if keys.size and not (wanted[0] or is_present(inverse)):
        return _without_positions(keys, order, wanted[1], threads)
    if keys.size < MIN_LENGTH_TO_TALLY:
        return _by_sorting(keys, order, wanted[1], inverse, threads)
    found = _without_sorting(keys, order, inverse, threads)
    return found if found.counts.size else _by_sorting(keys, order, wanted[1], inverse, threads)


@driver
def _packed(arrays: KeyArrays, threads: int) -> np.ndarray:
    """One 64-bit key for each row, or an empty array if the arrays' ranges need more bits."""
    packed = empty(arrays[0][0].size, np.uint64)
    end, _ = pack_columns(arrays, 0, 64, packed, threads_for(packed.size, threads))
    return packed if end == len(arrays) else absent(np.uint64)


def distinct_rows(
    arrays: KeyArrays, wanted: tuple[bool, bool], inverse: np.ndarray, threads: int
) -> Distinct:
    """As `distinct_keys`. With several arrays, the result's `keys` mean nothing."""
    keys, order = arrays[0]
    if len(arrays) == 1 or not keys.size:
        return distinct_keys(keys, order, wanted, inverse, threads)
    if (packed := _packed(arrays, threads)).size:
        return distinct_keys(packed, UNSIGNED, wanted, inverse, threads)
    done = Outputs(empty(keys.size, np.uint64), packed, 0)
    marks = sorted_runs(arrays, done.positions, threads)
    return describe_runs(done, marks, wanted[1], inverse, threads)


def label_dtype(count: int) -> type[np.unsignedinteger]:
    """For numbers up to `count`, with one more to stand for a null."""
    return np.uint32 if count < 2**32 - 2 else np.uint64


def labelled(arrays: KeyArrays, threads: int) -> tuple[np.ndarray, Distinct]:
    """Each row's number among the distinct ones in order, and all about those."""
    labels = empty(arrays[0][0].size, label_dtype(arrays[0][0].size))
    return labels, distinct_rows(arrays, (True, True), labels, threads)


@driver
def _group_keys(
    keys: np.ndarray, order: KeyOrder, positions: np.ndarray, threads: int
) -> np.ndarray:
    labels = empty(keys.size, np.uint32)
    counts = _without_sorting(keys, order, labels, threads).counts
    if counts.size:
        return positions_by_label(labels, counts.size, positions, threads)
    return np.flatnonzero(sorted_runs(((keys, order),), positions, threads))


@driver
def group_rows(arrays: KeyArrays, positions: np.ndarray, threads: int) -> np.ndarray:
    """Fill `positions` with the stable argsort. Returns where each group starts, and the end."""
    if len(arrays) == 1:
        return _group_keys(arrays[0][0], arrays[0][1], positions, threads)
    if positions.size:
        packed = _packed(arrays, threads)
        if packed.size:
            return _group_keys(packed, UNSIGNED, positions, threads)
    return np.flatnonzero(sorted_runs(arrays, positions, threads))
