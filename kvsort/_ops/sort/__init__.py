"""The sorts from Python: allocating their results, and giving those the keys' shape."""

from typing import Any

import numpy as np
from numpy import empty, int64, ndarray

from kvsort._columns.column import ALL
from kvsort._keys.keys import Keys, read_values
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
    keys: Keys, values: dict[str, Any], positions: np.ndarray = NO_POSITIONS
) -> list[Any]:
    """The sorted keys, and then the values moved with them. Fills flat `positions`, if given."""
    layout, wrap = keys.layout, keys.wrap()
    sources: list[Any] = [read_values(given, name, keys.shape) for name, given in values.items()]
    sources = [(None if a is None else layout.flat(a, len(keys.shape)), o) for a, o in sources]
    if not wrap:
        each = enumerate(keys.origins())
        sources[:0] = [(None if o else keys.items_of(at, ALL).ravel(), o) for at, o in each]
    columns, rows = keys.encoded, layout.rows
    bits = columns[0][0]
    payloads: list[Any] = []
    objects: list[Any] = []
    targets: list[Any] = [
        None if flat is None else _target_for(flat, payloads, objects) for flat, _ in sources
    ]
    if (objects or any(flat is None for flat, _ in sources)) and not positions.size:
        positions = empty(bits.size, _INT64)
    sorted_keys = empty(bits.size, bits.dtype) if wrap else NO_KEYS[bits.itemsize]
    outputs = _new(Outputs, (positions, sorted_keys, 0))
    if payloads:
        sort_pairs(columns, rows, outputs, payloads, keys.threads)
    else:
        sort_columns(columns, rows, outputs, keys.threads)
    for source, target in objects:  # References must be counted, which needs NumPy and the GIL.
        target[...] = source.take(flat_positions(positions, rows, rows.length), 0)
    results = [wrap(layout.shaped(sorted_keys))] if wrap else []
    for target, (_, origin) in zip(targets, sources, strict=True):
        if origin is None:
            results.append(layout.shaped(target))
        else:
            results.append(origin.take(positions) if target is None else origin.wrap(target))
    return results
