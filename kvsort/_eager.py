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


def _flat_positions(positions: np.ndarray, rows: Rows) -> np.ndarray:
    if not positions.size:
        return positions
    blocks = positions.reshape(-1, rows.length, rows.stride)
    starts = np.arange(positions.size).reshape(blocks.shape)[:, :1]
    return (starts + rows.stride * blocks).ravel()


def sorted_arrays(
    keys: Keys, values: Sequence[np.ndarray], positions: np.ndarray = NO_POSITIONS
) -> list[np.ndarray]:
    """The sorted keys, and then the values moved with them. Fills flat `positions`, if given."""
    bits, layout = keys.columns[0][0], keys.layout
    if keys.is_own_column():
        sorted_keys = np.empty(bits.size, bits.dtype)
        results, sources = [sorted_keys], []
    else:
        sorted_keys, results, sources = bits[:0], [], keys.arrays.copy()
    for array in values:
        sources.append(layout.flat(array, len(keys.shape)))
    payloads: list[tuple[np.ndarray, np.ndarray]] = []
    objects: list[tuple[np.ndarray, np.ndarray]] = []
    for source in sources:
        results.append(np.empty(source.shape, source.dtype))
        # References must be counted, which needs NumPy and the GIL.
        (objects if source.dtype.hasobject else payloads).append((source, results[-1]))
    if objects and not positions.size:
        positions = np.empty(bits.size, np.int64)
    outputs = Outputs(positions, sorted_keys, 0)
    if sources:
        sort_pairs(keys.columns, layout.rows, outputs, payloads, keys.threads)
    else:
        sort_columns(keys.columns, layout.rows, outputs, keys.threads)
    for source, target in objects:
        target[...] = source.take(_flat_positions(positions, layout.rows), 0)
    return results if len(layout.shape) == 1 else list(map(layout.shaped, results))


def first_keys(keys: Keys, k: int, index_dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first `k` keys of each row's sort, and their positions."""
    ((bits, order),), rows = keys.columns, keys.layout.rows
    check_k(k, rows.length)
    size, layout = bits.size // (rows.length or 1) * k, keys.layout.with_length(k)
    positions = np.empty(size, index_type(index_dtype, rows.length))
    values = np.empty(size, bits.dtype)
    select_rows(bits, order, rows, k, Outputs(positions, values, 0), keys.threads)
    if not keys.is_own_column():
        values = values.byteswap().view(keys.arrays[0].dtype)
    return layout.shaped(values), layout.shaped(positions)
