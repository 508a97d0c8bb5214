"""The engine's operations on checked columns."""

import math

import numpy as np

from kvsort._args.keys import NOTHING, UNSIGNED_OF_SIZE, Column, Layout, bits
from kvsort._host.threads import run_tasks
from kvsort._ops.ranking import METHODS, assign_ranks, mark_changes
from kvsort._ops.top_k import select_rows
from kvsort._sort.compound import START, add_column, sort_packed
from kvsort._sort.dispatch import MIN_JOBS_PER_THREAD, sort_rows, threads_for
from kvsort._sort.layout import take
from kvsort._sort.long.dispatch import threads_in_row
from kvsort._sort.long.plan import carry, plan_partition, sort_keys_apart
from kvsort._sort.long.presorted import UNORDERED, trend
from kvsort._sort.search import search

# Values of up to 8 bytes can follow their keys through the partition, in two passes that stream.
# Fetching them by position is one pass, and quicker while they fit in cache or are nearly in order.
MIN_LENGTH_TO_CARRY = 1 << 19
# Rows are ranked in batches, so that their sorted keys and positions never leave the cache. A batch
# costs some tens of microseconds under the GIL.
KEYS_RANKED_AT_ONCE = 1 << 17


def sort(
    columns: list[Column],
    layout: Layout,
    index_dtype: np.dtype | None,
    threads: int,
    *,
    with_keys: bool,
) -> tuple[np.ndarray, list[Column]]:
    """Flat positions unless `index_dtype` is None, and the sorted columns if `with_keys`."""
    size, rows = columns[0].bits.size, (layout.length, layout.stride, layout.offsets)
    if len(columns) == 1:
        (column,) = columns
        positions = NOTHING if index_dtype is None else np.empty(size, index_dtype)
        keys = np.empty(size if with_keys else 0, column.bits.dtype)
        sort_rows(column.bits, column.order, *rows, positions, keys, threads)
        return positions, [column._replace(bits=keys)] * with_keys
    positions = np.empty(size, np.int64 if index_dtype is None else index_dtype)
    if size:
        packed, progress = np.empty(size, np.uint64), START
        for column in reversed(columns):
            progress = add_column(*column[:2], progress, packed, *rows, positions, threads)
        sort_packed(progress, packed, *rows, positions, threads)
        del packed
    return positions, [
        column._replace(bits=arrange(column.bits, positions, layout, threads))
        for column in columns * with_keys
    ]


def _can_carry(payloads: list[np.ndarray], count: int) -> bool:
    narrow = (not p.dtype.hasobject and p.nbytes // count in UNSIGNED_OF_SIZE for p in payloads)
    return bool(payloads) and all(narrow)


def sort_pairs(
    columns: list[Column], payloads: list[np.ndarray], layout: Layout, threads: int
) -> tuple[list[Column], list[np.ndarray]]:
    """Sorted columns, and the payloads moved with them, in their given shapes."""
    keys, order, _ = columns[0]
    one_long_row = keys.size == layout.length >= MIN_LENGTH_TO_CARRY and not layout.offsets.size
    single = one_long_row and len(columns) == 1
    if single and _can_carry(payloads, keys.size) and trend(keys, order) == UNORDERED:
        threads = threads_in_row(keys.size, threads)
        plan, sorted_keys = plan_partition(keys, order, threads), np.empty_like(keys)
        moves = sort_keys_apart(plan, keys, order, sorted_keys, threads)
        results = [np.empty(payload.shape, payload.dtype) for payload in payloads]
        for payload, result in zip(payloads, results, strict=True):
            unit = UNSIGNED_OF_SIZE[payload.nbytes // keys.size]
            carry(plan, moves, _units(payload, unit), 0, _units(result, unit), threads)
        return [columns[0]._replace(bits=sorted_keys)], results
    index_dtype = np.dtype(np.int64) if payloads else None
    positions, columns = sort(columns, layout, index_dtype, threads, with_keys=True)
    return columns, [arrange(payload, positions, layout, threads) for payload in payloads]


def _units(array: np.ndarray, unit: np.dtype) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(unit)


def arrange(values: np.ndarray, positions: np.ndarray, layout: Layout, threads: int) -> np.ndarray:
    """A copy of `values` in the order of `positions`, with one equal share of them for each."""
    if not values.nbytes:
        return values.copy()
    if values.dtype.hasobject:  # References must be counted, which needs NumPy and the GIL.
        starts = np.arange(positions.size).reshape(-1, layout.length, layout.stride)[:, :1]
        sources = starts + layout.stride * positions.reshape(-1, layout.length, layout.stride)
        return values.reshape(positions.size, -1).take(sources.ravel(), 0).reshape(values.shape)
    item_bytes = values.nbytes // positions.size
    unit = UNSIGNED_OF_SIZE[math.gcd(item_bytes, 8)]
    result = np.empty(values.shape, values.dtype)
    source, target = _units(values, unit), _units(result, unit)
    units = item_bytes // unit.itemsize
    threads = threads_for(source.size, threads)
    take(threads, positions.size, source, positions, layout.length, layout.stride, units, target)
    return result


def top_k(
    column: Column, layout: Layout, k: int, index_dtype: np.dtype, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    shape = (*layout.shape[: layout.axis], k, *layout.shape[layout.axis + 1 :])
    positions, values = np.empty(shape, index_dtype), np.empty(math.prod(shape), column.bits.dtype)
    select_rows(*column[:2], layout.length, layout.stride, k, bits(positions), values, threads)
    return column.restore(values, shape), positions


def changes(sorted_columns: list[Column], threads: int) -> np.ndarray:
    """Mark the first key, each that does not tie with the one before, and the end."""
    size = sorted_columns[0].bits.size
    marks = np.zeros(size + 1, np.bool_)
    marks[0] = marks[size] = True
    for column in sorted_columns if size else ():
        mark_changes(threads_for(size, threads), size - 1, column.bits, column.order, marks)
    return marks


def rank(column: Column, length: int, method: str, threads: int) -> np.ndarray:
    """Flat ranks of contiguous rows."""
    ranks = np.empty(column.bits.size, np.float64)
    if not ranks.size:
        return ranks
    step = max(KEYS_RANKED_AT_ONCE // length, 1) * length
    batches = -(-ranks.size // step)
    outer, inner = (threads, 1) if batches >= MIN_JOBS_PER_THREAD * threads else (1, threads)
    has_nan = column.dtype.kind != "b"  # True is one class of many patterns, but is not missing.

    def rank_batch(batch: int) -> None:
        where = slice(batch * step, (batch + 1) * step)
        keys = column.bits[where]
        positions, done = np.empty(keys.size, np.int64), column._replace(bits=np.empty_like(keys))
        sort_rows(keys, column.order, length, 1, NOTHING, positions, done.bits, inner)
        marks, rows, number = changes([done], inner), keys.size // length, METHODS.index(method)
        useful = threads_for(keys.size, inner)
        assign_ranks(
            useful, rows, *done[:2], has_nan, marks, positions, length, number, ranks[where]
        )

    run_tasks(rank_batch, batches, outer)
    return ranks


def searchsorted(keys: Column, queries: Column, right: bool, threads: int) -> np.ndarray:
    places = np.empty(queries.bits.size, np.intp)
    threads = threads_for(places.size, threads)
    search(threads, places.size, keys.bits, keys.order, queries.bits, right, places)
    return places
