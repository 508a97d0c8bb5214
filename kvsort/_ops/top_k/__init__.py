"""`top_k`."""

from typing import Any

import numpy as np
from numpy import int64

from kvsort._encoding.rules import KeyOrder
from kvsort._keys.by import Grouping
from kvsort._keys.keys import Keys
from kvsort._keys.options import check_k, index_type
from kvsort._ops.sort import flat_positions
from kvsort._ops.top_k.columns import select_encoded, without_encoding
from kvsort._ops.top_k.groups import first_by_lists
from kvsort._ops.top_k.rows import select_in_segments

_INT64 = np.dtype(int64)


def first_keys(keys: Keys, k: int, index_dtype: Any) -> tuple[Any, np.ndarray]:
    """The first `k` keys of each row's sort, and their positions."""
    layout = keys.layout
    rows = layout.rows
    check_k(k, rows.length)
    dtype = _INT64 if index_dtype is int64 else index_type(index_dtype, rows.length)
    if wrap := keys.wrap():
        positions, values, _ = select_encoded(keys.encoded, rows, k, dtype, keys.threads)
        results = [wrap(values)]
    else:
        found = without_encoding(keys, k)
        if found is None:
            found = select_encoded(keys.encoded, rows, k, dtype, keys.threads).positions
        positions = found.astype(dtype, copy=False)
        results = keys.take(flat_positions(positions, rows, k))
    if len(layout.shape) > 1:
        positions, *results = map(layout.with_length(k).shaped, (positions, *results))
    return keys.like_given(results), positions


def _first_by_labels(
    bits: np.ndarray, order: KeyOrder, groups: Grouping, k: int, threads: int
) -> np.ndarray:
    if (found := first_by_lists(bits, order, groups.labels, groups.bound, k, threads)) is not None:
        return found
    places = select_in_segments(groups.gathered(bits, 0), order, groups.rows(bits.size), k, threads)
    return groups.positions()[places.view(int64)]


def first_of_groups(keys: Keys, k: int, by: object, index_dtype: Any) -> tuple[Any, np.ndarray]:
    """Up to `k` keys of each group in turn, or with no `by` of each segment."""
    if k < 0:
        raise ValueError(f"k must not be negative, but is {k}")
    keys.require_vector("keys")
    rows, threads = keys.layout.rows, keys.threads
    dtype, k = index_type(index_dtype, rows.length), min(k, rows.length)
    groups = None if by is None else Grouping.of_keys(by, keys)
    bits, order = keys.as_one_array()
    if groups is None:
        found = select_in_segments(bits, order, rows, k, threads).view(int64)
    else:
        found = _first_by_labels(bits, order, groups, k, threads)
    return keys.like_given(keys.take(found)), found.astype(dtype, copy=False)
