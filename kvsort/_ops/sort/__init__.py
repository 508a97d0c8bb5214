"""The sorts from Python: allocating their results, and giving those the keys' shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import empty, int64, ndarray

from kvsort._keys.keys import Keys
from kvsort._keys.options import index_type
from kvsort._sort.compound import sort_columns
from kvsort._sort.layout import NO_KEYS, NO_POSITIONS, Outputs, Rows
from kvsort._sort.pairs import sort_pairs

_INT64 = np.dtype(int64)
_new = tuple.__new__  # A named tuple's own constructor is a noticeable part of a small call.


def sorted_positions(keys: Keys, index_dtype: Any) -> np.ndarray:
    columns, layout = keys.encoded, keys.layout
    bits, rows = columns[0][0], layout.rows
    dtype = _INT64 if index_dtype is int64 else index_type(index_dtype, rows.length)
    positions = empty(bits.size, dtype)
    outputs = _new(Outputs, (positions, NO_KEYS[bits.itemsize], 0))
    sort_columns(columns, rows, outputs, keys.threads)
    return positions if len(keys.shape) == 1 else layout.shaped(positions)


def flat_positions(positions: np.ndarray, rows: Rows, k: int) -> np.ndarray:
    """From `k` positions in each row to positions in the flat array."""
    if not positions.size:
        return positions
    blocks = positions.reshape(-1, k, rows.stride)
    starts = np.arange(len(blocks))[:, None, None] * rows.length * rows.stride
    return (starts + np.arange(rows.stride) + rows.stride * blocks.astype(np.int64)).ravel()


def _target_for(source: np.ndarray, payloads: list[Any], objects: list[Any]) -> np.ndarray:
    """Allocate it, and add the pair to `payloads`, or to `objects` if its items are references."""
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
    columns, layout = keys.encoded, keys.layout
    bits, rows, ndim = columns[0][0], layout.rows, len(keys.shape)
    payloads: list[Any] = []
    objects: list[Any] = []
    if keys.is_plain:
        sorted_keys = empty(bits.size, bits.dtype)
        results = [sorted_keys]
    else:
        sorted_keys, results = NO_KEYS[bits.itemsize], []
        for array in keys.items():
            results.append(_target_for(array.ravel(), payloads, objects))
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
        target[...] = source.take(flat_positions(positions, rows, rows.length), 0)
    return results if len(layout.shape) == 1 else [*map(layout.shaped, results)]
