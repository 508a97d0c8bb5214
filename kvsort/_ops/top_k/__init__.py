"""`top_k`."""

from typing import Any

import numpy as np
from numba import types

from kvsort._jit.compiler.callers import Kinds
from kvsort._jit.declare import compiled_as, driver
from kvsort._jit.dialect.arrays import bits_of_array, empty
from kvsort._jit.dialect.checks import check
from kvsort._keys.keys import Keys
from kvsort._keys.layout import check_k
from kvsort._njit.keys import (
    Given,
    as_vector,
    checked_index,
    encoded,
    keys_at,
    keys_in,
    keys_of,
    one_array,
    rows_of,
    shaped,
)
from kvsort._ops.results import TopK
from kvsort._ops.top_k.columns import select_encoded, without_encoding
from kvsort._ops.top_k.groups import first_by_lists
from kvsort._ops.top_k.rows import select_in_segments, select_rows
from kvsort._sort.layout import Outputs
from kvsort._sort.strategies import MIN_LENGTH_FOR_THRESHOLD

LARGEST = 0  # Among the `MODES`.


def _selected(keys: Keys, k: int, dtype: Any) -> tuple[np.ndarray, Outputs]:
    """The first `k` positions of each row, and the outputs that hold them."""
    found = (
        None
        if keys.is_plain or keys.length < MIN_LENGTH_FOR_THRESHOLD
        else without_encoding(keys, k)
    )
    if found is None:
        outputs = select_encoded(keys.encoded, keys.layout.rows, k, dtype, keys.threads)
    else:
        outputs = Outputs(found.astype(dtype, copy=False), found[:0], 0)
    return outputs.positions, outputs


@compiled_as(_selected)
@driver
def _selected_in_array(keys: Given, k: int, dtype: Any) -> tuple[np.ndarray, Outputs]:
    (bits, order), size = encoded(keys)[0], keys.size // max(keys.length, 1) * k
    positions = empty(size, dtype)
    outputs = Outputs(bits_of_array(positions), empty(size, bits.dtype), 0)
    select_rows(bits, order, rows_of(keys), k, outputs, 1)
    return positions, outputs


@driver
def first_keys(keys: Keys, k: int, index_dtype: Any) -> TopK:
    """The first `k` keys of each row's sort, and their positions."""
    check_k(k, keys.length)
    positions, outputs = _selected(keys, k, checked_index(index_dtype, keys.length))
    return TopK(keys_in(keys, outputs, k), shaped(keys, positions, k))


@driver
def top_k(
    keys: Any, k: int, axis: Any, mode: int, ordering: Any, index_dtype: Any, threads: Any
) -> TopK:
    checked = keys_of(keys, axis, mode == LARGEST, ordering, None, None, threads)
    return first_keys(checked, k, index_dtype)


def _first_by_labels(keys: Keys, k: int) -> np.ndarray:
    (bits, order), groups, threads = keys.as_one_array(), keys.groups, keys.threads
    if (found := first_by_lists(bits, order, groups.labels, groups.bound, k, threads)) is not None:
        return found
    places = select_in_segments(groups.gathered(bits, 0), order, groups.rows(bits.size), k, threads)
    return groups.positions()[places.view(np.int64)]


@driver
def top_k_of_groups(
    keys: Any,
    k: int,
    axis: Any,
    mode: int,
    ordering: Any,
    offsets: Any,
    by: Any,
    index_dtype: Any,
    threads: Any,
) -> TopK:
    """Up to `k` of the 1-D keys of each group in turn, or with no `by` of each segment."""
    check(k >= 0, "k must not be negative", ", but is {}", (k,))
    checked = keys_of(keys, axis, mode == LARGEST, ordering, offsets, by, threads)
    dtype, k = checked_index(index_dtype, checked.length), min(k, checked.length)
    if by is None:
        bits, order = one_array(checked, False)
        found = select_in_segments(bits, order, rows_of(checked), k, checked.threads).view(np.int64)
    else:
        found = _first_by_labels(checked, k)
    return TopK(keys_at(checked, found), as_vector(checked, found.astype(dtype)))


def form_for(kinds: Kinds) -> Any:
    return top_k if kinds["offsets"] == types.none else top_k_of_groups
