"""Fetching items of any size by position."""

import numpy as np

from kvsort._jit.declare import inline, kernel, routine, unrolled
from kvsort._jit.dialect.scalar import least, most, quotient, remainder
from kvsort._jit.dialect.span import CACHE_LINE, Bytes, Span, copy_item, on_stack, prefetch, subspan
from kvsort._jit.parallel import parallel
from kvsort._jit.thread_counts import MIN_KEYS_PER_THREAD, threads_for
from kvsort._sort.layout import Rows, rows_of_length

# Far enough ahead to cover a trip to memory, near enough that the line is still there when needed.
PREFETCH_DISTANCE = 32
# A linear pass prefetches this far ahead, since the hardware starts anew on each page.
READ_AHEAD_KEYS = 1024
# A source smaller than this fits the second-level cache, and is prefetched whole or not at all.
MIN_BYTES_TO_PREFETCH = 1 << 19
# Shorter rows do not pay for a call each, and are fetched this many items at a time instead.
MIN_LENGTH_FOR_A_CALL = 32
_BLOCK = 512


@inline
def prefetch_items(items: Bytes, first: int, count: int, size: int) -> None:
    """Prefetch a stretch of items of `size` bytes, which need not exist."""
    for at in range(first * size, (first + count) * size, CACHE_LINE):
        prefetch(items, at)


@inline
def _fetch(source: Bytes, indices: Span, size: int, target: Bytes) -> None:
    far = most(indices.size - PREFETCH_DISTANCE, 0) if source.size >= MIN_BYTES_TO_PREFETCH else 0
    for i in range(far):
        prefetch(source, indices[i + PREFETCH_DISTANCE] * size)
        copy_item(source, indices[i], target, i, size)
    for i in range(far, indices.size):
        copy_item(source, indices[i], target, i, size)


@unrolled
@routine
def fetch_items(source: Bytes, indices: Span, size: int, target: Bytes) -> None:
    """`target[i] = source[indices[i]]`, for items of `size` bytes. Usual sizes have a loop each."""
    if size == 4:
        _fetch(source, indices, 4, target)
    elif size == 8:
        _fetch(source, indices, 8, target)
    elif size == 1:
        _fetch(source, indices, 1, target)
    elif size == 2:
        _fetch(source, indices, 2, target)
    elif size == 12:
        _fetch(source, indices, 12, target)
    elif size == 16:
        _fetch(source, indices, 16, target)
    elif size == 24:
        _fetch(source, indices, 24, target)
    else:
        _fetch(source, indices, size, target)


@parallel
@kernel
def take(start: int, stop: int, source: Bytes, positions: Span, rows: Rows, target: Bytes) -> None:
    """As `np.take_along_axis`. Items are as large as `target`'s.

    `rows` lays out both the positions and the source. If there is one row, either may be shorter.
    """
    size, block_size = quotient(target.size, positions.size), rows.length * rows.stride
    block, place = start - remainder(start, block_size), remainder(start, rows.stride)
    if rows.stride == 1 and rows.length >= MIN_LENGTH_FOR_A_CALL:
        while start < stop:
            count = least(block + block_size, stop) - start
            row = subspan(source, block * size, least(block_size * size, source.size))
            moved = subspan(target, start * size, count * size)
            if count == block_size and row.size < MIN_BYTES_TO_PREFETCH:
                prefetch_items(row, 0, count, size)  # In order, it comes from memory far sooner.
            fetch_items(row, subspan(positions, start, count), size, moved)
            start, block = start + count, block + block_size
        return
    indices = on_stack(_BLOCK, 64)
    for first in range(start, stop, _BLOCK):
        count = least(_BLOCK, stop - first)
        for i in range(count):
            block += block_size if first + i == block + block_size else 0
            indices[i] = block + place + positions[first + i] * rows.stride
            place = place + 1 if place + 1 < rows.stride else 0
        fetch_items(
            source, subspan(indices, 0, count), size, subspan(target, first * size, count * size)
        )


def items_at(array: np.ndarray, positions: np.ndarray | slice, threads: int) -> np.ndarray:
    """`array[positions]`, for contiguous plain items at positions that all exist.

    NumPy would wait for each cache miss in turn.
    """
    if isinstance(positions, slice) or positions.size < MIN_KEYS_PER_THREAD:
        return array[positions]
    items, size = np.empty(positions.size, array.dtype), positions.size
    own, rows = np.ascontiguousarray(positions), rows_of_length(max(array.size, size))
    take.in_parallel(threads_for(size, threads), size, array, own, rows, items)
    return items
