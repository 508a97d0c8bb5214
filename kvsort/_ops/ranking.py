"""The ranks that statisticians give to keys and their ties."""

import numpy as np

from kvsort._encoding.codes import is_nan_at
from kvsort._encoding.rules import KeyOrder
from kvsort._jit.arrays import empty
from kvsort._jit.declare import driver, kernel, parallel
from kvsort._jit.scalar import float_bits
from kvsort._jit.span import Span
from kvsort._ops.runs import mark_runs
from kvsort._sort.dispatch import share_threads, sort_rows, threads_for
from kvsort._sort.layout import Outputs, Rows

METHODS = ("average", "min", "max", "dense", "ordinal")
_AVERAGE, _MIN, _MAX, _DENSE, _ORDINAL = range(len(METHODS))
_NAN = float("nan")
# Rows are ranked in batches, so that their sorted keys and positions never leave the cache. A batch
# costs some tens of microseconds under the GIL.
KEYS_RANKED_AT_ONCE = 1 << 17


@parallel
@kernel
def _assign_ranks(
    first_row: int,
    end_row: int,
    done: Outputs,
    order: KeyOrder,
    marks: Span,
    length: int,
    method: int,
    ranks: Span,
) -> None:
    positions, sorted_keys, _ = done
    has_nan = order.nan_limit != 0  # True is one class of many patterns, but is not missing.
    for row in range(first_row, end_row):
        start, stop = row * length, (row + 1) * length
        first, counted, distinct = start, 0, 0
        while first < stop:
            end = first + 1
            while end < stop and not marks[end] and method != _ORDINAL:
                end += 1
            value = _NAN
            if not (has_nan and is_nan_at(sorted_keys, first, order)):
                lowest, counted, distinct = counted + 1, counted + end - first, distinct + 1
                low = distinct if method == _DENSE else counted if method == _MAX else lowest
                value = 0.5 * (low + (counted if method == _AVERAGE else low))
            for i in range(first, end):
                ranks[start + positions[i]] = float_bits(value)
            first = end


@driver
def _keys_in_batch(rows: Rows) -> int:
    return max(KEYS_RANKED_AT_ONCE // rows.length, 1) * rows.length


@parallel
@driver
def _rank_batches(
    start: int,
    stop: int,
    keys: np.ndarray,
    order: KeyOrder,
    rows: Rows,
    method: int,
    ranks: np.ndarray,
    threads: int,
) -> None:
    step = _keys_in_batch(rows)
    for first in range(start * step, stop * step, step):
        batch, target = keys[first : first + step], ranks[first : first + step]
        done = Outputs(empty(batch.size, np.uint64), empty(batch.size, keys.dtype), 0)
        sort_rows(batch, order, rows, done, threads)
        marks, useful = mark_runs(((done.keys, order),), threads), threads_for(batch.size, threads)
        count = batch.size // rows.length
        _assign_ranks(useful, count, done, order, marks, rows.length, method, target)


@driver
def rank_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, method: int, threads: int
) -> np.ndarray:
    """Flat ranks of contiguous rows. `method` is an index into `METHODS`."""
    ranks = empty(keys.size, np.float64)
    if keys.size:
        batches = -(-keys.size // _keys_in_batch(rows))
        outer, inner = share_threads(batches, threads)
        _rank_batches(outer, batches, keys, order, rows, method, ranks, inner)
    return ranks
