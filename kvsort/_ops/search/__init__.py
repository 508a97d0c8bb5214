"""`searchsorted`, of any keys."""

from typing import Any

import numpy as np

from kvsort._columns.arrays import column_of
from kvsort._columns.column import Column
from kvsort._columns.encode import Direction
from kvsort._containers import as_array, refuse_units
from kvsort._containers._indexes import check_indexes
from kvsort._jit.dialect.absence import is_present
from kvsort._keys.forms import is_several, named
from kvsort._keys.keys import check_same_shapes, read_keys
from kvsort._keys.options import directions, flag, thread_limit
from kvsort._keys.queries import read_queries
from kvsort._ops.search.numbers import BAD_SORTER
from kvsort._ops.search.ranges import places_of
from kvsort._sort.layout import NO_POSITIONS

# These take less time than finding how many CPUs there are would save.
FEW_QUERIES = 4096


def _read_sorter(sorter: Any, length: int) -> np.ndarray:
    """Only the indices that a search meets are checked, so that it stays logarithmic."""
    if sorter is None:
        return NO_POSITIONS
    given = as_array(sorter, "sorter")
    if given.ndim != 1 or (given.dtype.kind not in "iu" and given.size):
        raise TypeError(
            f"sorter must only contain integers, in 1-D, not {given.dtype} {given.shape}"
        )
    if given.size != length:
        raise ValueError(f"sorter must be as long as sorted_keys, {length}, not {given.size}")
    return np.ascontiguousarray(given, np.int32 if given.dtype == np.int32 else np.int64)


def _read_pairs(sorted_keys: Any, queries: Any) -> tuple[list[np.ndarray | Column], list[Column]]:
    """An array of keys is left as it is, since a search may need to read only a little of it."""
    ours, theirs = {"sorted_keys": sorted_keys}, {"queries": queries}
    if is_several(sorted_keys):
        if not isinstance(queries, tuple) or len(queries) != len(sorted_keys):
            raise TypeError(f"queries must be a tuple of {len(sorted_keys)}, as sorted_keys is")
        ours, theirs = named(sorted_keys, "sorted_keys"), named(queries, "queries")
    for side in ours, theirs:
        check_indexes(side)
    for name, each in ours.items():
        refuse_units(each, name)
    keys = [read_keys(each, name) for name, each in ours.items()]
    pairs = zip(theirs.items(), keys, strict=True)
    asked = [column_of(read_queries(each, name, among), name) for (name, each), among in pairs]
    check_same_shapes(keys, "sorted_keys")
    if len(keys[0].shape) != 1:
        raise ValueError(f"sorted_keys must be 1-D, not of shape {keys[0].shape}")
    check_same_shapes(asked, "queries")
    return keys, asked


def search(
    sorted_keys: Any,
    queries: Any,
    right: bool,
    sorter: Any,
    descending: Any,
    ordering: str | None,
    threads: Any,
) -> Any:
    keys, asked = _read_pairs(sorted_keys, queries)
    is_compound = is_several(sorted_keys)
    downs = directions(descending, len(keys)) if is_compound else [flag(descending, "descending")]
    each = [Direction(down, ordering or "numpy", either_end=ordering is None) for down in downs]
    positions = _read_sorter(sorter, keys[0].size)
    limit = 1 if threads is None and asked[0].size < FEW_QUERIES else thread_limit(threads)
    places = places_of(list(zip(keys, asked, each, strict=True)), positions, right, limit)
    if is_present(positions) and (places < 0).any():
        raise ValueError(BAD_SORTER)
    return places.reshape(asked[0].shape)[()]
