"""The operations that have lazy forms too, on arrays in memory: allocate, run, and shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import empty, int64, ndarray

from kvsort._keys.keys import Keys
from kvsort._keys.options import check_k, index_type
from kvsort._ops.top_k import select_rows
from kvsort._sort.compound import sort_columns
from kvsort._sort.dispatch import threads_for
from kvsort._sort.layout import NO_OFFSETS, NO_POSITIONS, Outputs, Rows
from kvsort._sort.pairs import sort_pairs
from kvsort._sort.take import take

# A call on a hundred keys feels a slice, and a named tuple's own constructor.
_NO_KEYS = {size: empty(0, f"u{size}") for size in (1, 2, 4, 8)}
_INT64 = np.dtype(int64)
_new = tuple.__new__


def sorted_positions(keys: Keys, index_dtype: Any) -> np.ndarray:
    columns, layout = keys.columns, keys.layout
    bits, rows = columns[0][0], layout.rows
    dtype = _INT64 if index_dtype is int64 else index_type(index_dtype, rows.length)
    positions = empty(bits.size, dtype)
    outputs = _new(Outputs, (positions, _NO_KEYS[bits.itemsize], 0))
    sort_columns(columns, rows, outputs, keys.threads)
    return positions if len(keys.shape) == 1 else layout.shaped(positions)


def _flat_positions(positions: np.ndarray, rows: Rows, k: int) -> np.ndarray:
    """From `k` positions in each row to positions in the flat array."""
    if not positions.size:
        return positions
    blocks = positions.reshape(-1, k, rows.stride)
    starts = np.arange(len(blocks))[:, None, None] * rows.length * rows.stride
    return (starts + np.arange(rows.stride) + rows.stride * blocks.astype(np.int64)).ravel()


def _target_for(source: np.ndarray, payloads: list[Any], objects: list[Any]) -> np.ndarray:
    """Both join the payloads, or else the arrays of references."""
    if type(source) is not ndarray:
        parts = np.ma.getdata(source), np.ma.getmaskarray(source)
        data, mask = (_target_for(np.ascontiguousarray(p), payloads, objects) for p in parts)
        return np.ma.MaskedArray(data, mask, keep_mask=False)
    dtype = source.dtype
    target = empty(source.shape, dtype)
    (objects if dtype.hasobject else payloads).append((source, target))
    return target


def sorted_arrays(
    keys: Keys, values: Sequence[np.ndarray], positions: np.ndarray = NO_POSITIONS
) -> list[np.ndarray]:
    """The sorted keys, and then the values moved with them. Fills flat `positions`, if given."""
    columns, layout = keys.columns, keys.layout
    bits, rows, ndim = columns[0][0], layout.rows, len(keys.shape)
    payloads: list[Any] = []
    objects: list[Any] = []
    if keys.is_own_column():
        sorted_keys = empty(bits.size, bits.dtype)
        results = [sorted_keys]
    else:
        sorted_keys, results = _NO_KEYS[bits.itemsize], []
        for array in keys.arrays:
            results.append(_target_for(array, payloads, objects))
    for array in values:
        flat = array.ravel() if array.ndim == 1 == ndim else layout.flat(array, ndim)
        results.append(_target_for(flat, payloads, objects))
    if objects and not positions.size:
        positions = empty(bits.size, _INT64)
    outputs = _new(Outputs, (positions, sorted_keys, 0))
    if payloads:
        sort_pairs(columns, rows, outputs, payloads, keys.threads)
    else:
        sort_columns(columns, rows, outputs, keys.threads)
    for source, target in objects:  # References must be counted, which needs NumPy and the GIL.
        target[...] = source.take(_flat_positions(positions, rows, rows.length), 0)
    return results if len(layout.shape) == 1 else [*map(layout.shaped, results)]


def first_keys(keys: Keys, k: int, index_dtype: Any) -> tuple[Any, np.ndarray]:
    """The first `k` keys of each row's sort, and their positions."""
    (bits, order), layout = keys.columns[0], keys.layout
    rows = layout.rows
    check_k(k, rows.length)
    size = bits.size // (rows.length or 1) * k
    dtype = _INT64 if index_dtype is int64 else index_type(index_dtype, rows.length)
    positions, values = empty(size, dtype), empty(size, bits.dtype)
    if len(keys.columns) == 1:
        select_rows(bits, order, rows, k, _new(Outputs, (positions, values, 0)), keys.threads)
    elif size:
        ranking = empty(bits.size, positions.dtype)
        sort_columns(keys.columns, rows, Outputs(ranking, values[:0], 0), keys.threads)
        positions = ranking.reshape(-1, rows.length, rows.stride)[:, :k].flatten()
    if keys.is_own_column():
        results = [values]
    else:
        sources = _flat_positions(positions, rows, k)
        results = [array[sources] for array in keys.arrays]
    if len(layout.shape) > 1:
        positions, *results = map(layout.with_length(k).shaped, (positions, *results))
    return keys.like_given(results), positions


def items_at(array: np.ndarray, positions: np.ndarray, threads: int) -> np.ndarray:
    """`array[positions]`, for a flat array. NumPy would wait for each cache miss in turn."""
    is_plain = type(array) is ndarray and array.flags.c_contiguous and not array.dtype.hasobject
    if not is_plain or not array.itemsize * positions.size:
        return array[positions]
    items, size = empty(positions.size, array.dtype), positions.size
    take(threads_for(size, threads), size, array, positions, Rows(array.size, 1, NO_OFFSETS), items)
    return items
