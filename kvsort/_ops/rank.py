"""The ranks that statisticians give to keys and their ties."""

from typing import Any

import numpy as np

from kvsort._encoding.codes import is_nan_at
from kvsort._encoding.rules import KeyOrder
from kvsort._grouping.runs import mark_runs
from kvsort._jit.declare import driver, kernel
from kvsort._jit.dialect.absence import is_present
from kvsort._jit.dialect.arrays import empty
from kvsort._jit.dialect.moves import as_float
from kvsort._jit.dialect.scalar import float_bits
from kvsort._jit.dialect.span import Span
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import share_threads, threads_for
from kvsort._njit.keys import keys_of, one_array, rows_of, shaped
from kvsort._sort.dispatch import sort_rows
from kvsort._sort.layout import Outputs, Rows, contiguous_row, rows_before
from kvsort._sort.panels import contiguous_rows, copy_rows

METHODS = ("average", "min", "max", "dense", "ordinal")
_AVERAGE, _MIN, _MAX, _DENSE, _ORDINAL = range(len(METHODS))
_NAN = float("nan")
# Rows are ranked in batches, so that their sorted keys and positions never leave the cache. A batch
# costs some tens of microseconds under the GIL.
KEYS_RANKED_AT_ONCE = 1 << 17


@parallel
@kernel
def _assign_ranks(
    first_key: int,
    end_key: int,
    done: Outputs,
    order: KeyOrder,
    marks: Span,
    rows: Rows,
    method: int,
    pct: bool,
    ranks: Span,
) -> None:
    """The range counts keys."""
    positions, sorted_keys, _ = done
    has_nan = order.nan_limit != 0  # All true bytes tie as NaNs do, but they are not missing.
    for row in range(rows_before(first_key, rows), rows_before(end_key, rows)):
        start, size = contiguous_row(row, rows)
        stop, origin = start + size, 0 if is_present(rows.offsets) else start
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
                ranks[origin + positions[i]] = float_bits(value)
            first = end
        total = distinct if method == _DENSE else counted
        for i in range(start, stop if pct and total else start):
            ranks[i] = float_bits(as_float(ranks[i]) / total)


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
    pct: bool,
    ranks: np.ndarray,
    threads: int,
) -> None:
    step = _keys_in_batch(rows)
    for first in range(start * step, stop * step, step):
        batch, target = keys[first : first + step], ranks[first : first + step]
        done = Outputs(empty(batch.size, np.uint64), empty(batch.size, keys.dtype), 0)
        sort_rows(batch, order, rows, done, threads)
        marks, useful = mark_runs(((done.keys, order),), threads), threads_for(batch.size, threads)
        _assign_ranks.in_parallel(useful, batch.size, done, order, marks, rows, method, pct, target)


@driver
def rank_rows(
    keys: np.ndarray, order: KeyOrder, rows: Rows, method: int, pct: bool, threads: int
) -> np.ndarray:
    """Flat ranks, laid out as the keys are. `method` is an index into `METHODS`."""
    ranks = empty(keys.size, np.float64)
    if not keys.size:
        return ranks
    copied, lines = contiguous_rows(keys, rows, threads)
    batches = -(-keys.size // _keys_in_batch(rows))
    outer, inner = share_threads(batches, threads)
    _rank_batches.in_parallel(outer, batches, copied, order, lines, method, pct, ranks, inner)
    if rows.stride == 1:
        return ranks
    strided = empty(keys.size, np.float64)
    copy_rows(strided, rows, ranks, False, threads)
    return strided


@driver
def rank(
    keys: Any,
    axis: Any,
    method: int,
    pct: bool,
    descending: Any,
    ordering: Any,
    offsets: Any,
    by: Any,
    threads: Any,
) -> Any:
    checked = keys_of(keys, axis, descending, ordering, offsets, by, threads)
    bits, order = one_array(checked, True)
    ranks = rank_rows(bits, order, rows_of(checked), method, pct, checked.threads)
    return shaped(checked, ranks, checked.length)
