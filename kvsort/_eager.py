"""The operations that have lazy forms too, on arrays in memory: allocate, run, and shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kvsort._args.keys import Keys
from kvsort._args.options import check_k, index_type
from kvsort._ops.top_k import select_rows
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import NO_POSITIONS, Outputs, Rows
from kvsort._sort.pairs import sort_pairs


def sorted_positions(keys: Keys, index_dtype: Any) -> np.ndarray:
    bits, layout = keys.columns[0][0], keys.layout
    positions = np.empty(bits.size, index_type(index_dtype, layout.rows.length))
    sort_columns(keys.columns, layout.rows, Outputs(positions, bits[:0], 0), keys.threads)
    return layout.shaped(positions)


def _flat_positions(positions: np.ndarray, rows: Rows, k: int) -> np.ndarray:
    """From `k` positions in each row to positions in the flat array."""
    if not positions.size:
        return positions
    blocks = positions.reshape(-1, k, rows.stride)
    starts = np.arange(len(blocks))[:, None, None] * rows.length * rows.stride
    return (starts + np.arange(rows.stride) + rows.stride * blocks.astype(np.int64)).ravel()


def _empty_like(source: np.ndarray, payloads: list[Any], objects: list[Any]) -> np.ndarray:
    """A target for `source`. Both join the payloads, or else the arrays of references."""
    if type(source) is not np.ndarray:
        parts = np.ma.getdata(source), np.ma.getmaskarray(source)
        data, mask = (_empty_like(np.ascontiguousarray(p), payloads, objects) for p in parts)
        return np.ma.MaskedArray(data, mask, keep_mask=False)
    target = np.empty(source.shape, source.dtype)
    (objects if source.dtype.hasobject else payloads).append((source, target))
    return target


def sorted_arrays(
    keys: Keys, values: Sequence[np.ndarray], positions: np.ndarray = NO_POSITIONS
) -> list[np.ndarray]:
    """The sorted keys, and then the values moved with them. Fills flat `positions`, if given."""
    bits, layout = keys.columns[0][0], keys.layout
    payloads: list[Any] = []
    objects: list[Any] = []
    if keys.is_own_column():
        sorted_keys = np.empty(bits.size, bits.dtype)
        results = [sorted_keys]
    else:
        sorted_keys, results = bits[:0], [_empty_like(a, payloads, objects) for a in keys.arrays]
    for array in values:
        results.append(_empty_like(layout.flat(array, len(keys.shape)), payloads, objects))
    if objects and not positions.size:
        positions = np.empty(bits.size, np.int64)
    outputs = Outputs(positions, sorted_keys, 0)
    if payloads:
        sort_pairs(keys.columns, layout.rows, outputs, payloads, keys.threads)
    else:
        sort_columns(keys.columns, layout.rows, outputs, keys.threads)
    for source, target in objects:  # References must be counted, which needs NumPy and the GIL.
        target[...] = source.take(_flat_positions(positions, layout.rows, layout.rows.length), 0)
    return results if len(layout.shape) == 1 else list(map(layout.shaped, results))


def first_keys(keys: Keys, k: int, index_dtype: Any) -> tuple[Any, np.ndarray]:
    """The first `k` keys of each row's sort, and their positions."""
    (bits, order), rows = keys.columns[0], keys.layout.rows
    check_k(k, rows.length)
    size, layout = bits.size // (rows.length or 1) * k, keys.layout.with_length(k)
    positions = np.empty(size, index_type(index_dtype, rows.length))
    values = np.empty(size, bits.dtype)
    if len(keys.columns) == 1:
        select_rows(bits, order, rows, k, Outputs(positions, values, 0), keys.threads)
    elif size:
        ranking = np.empty(bits.size, positions.dtype)
        sort_columns(keys.columns, rows, Outputs(ranking, values[:0], 0), keys.threads)
        positions = ranking.reshape(-1, rows.length, rows.stride)[:, :k].flatten()
    if keys.is_own_column():
        return keys.like_given([layout.shaped(values)]), layout.shaped(positions)
    sources = _flat_positions(positions, rows, k)
    return keys.like_given([layout.shaped(a[sources]) for a in keys.arrays]), layout.shaped(
        positions
    )
